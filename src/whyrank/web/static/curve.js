// The loss curve.

import { fixed, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [460, 260, 44, 16, 12, 38];
const TICKS = [0, 1, 2, 3, 4, 5];

/** The least of 1, 2, 2.5 and 5 times a power of ten that is at least `value`. */
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= value);
}

export function curve(losses, most) {
  const step = roundStep(Math.max(...losses, 1e-3) / 5);
  const x = (update) => LEFT + ((WIDTH - LEFT - RIGHT) * update) / most;
  const y = (loss) => HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * loss) / (5 * step);
  const last = losses.length - 1;
  const label = `Loss: ${fixed(losses[0])} at the start, ${fixed(losses[last])} after ${last} updates`;
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "plot", role: "img", "aria-label": label },
    TICKS.map((tick) => [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick * step), y2: y(tick * step), class: "grid" }),
      svg("text", { x: LEFT - 8, y: y(tick * step) + 4, "text-anchor": "end" }, Number((tick * step).toPrecision(3))),
      svg("text", { x: x((tick * most) / 5), y: HEIGHT - BOTTOM + 17, "text-anchor": "middle" }, (tick * most) / 5),
    ]),
    svg("text", { x: x(most / 2), y: HEIGHT - 3, "text-anchor": "middle" }, "updates"),
    svg("polyline", { class: "loss", points: losses.map((loss, update) => `${x(update)},${y(loss)}`).join(" ") }),
    svg("circle", { class: "now", cx: x(last), cy: y(losses[last]), r: 4 }));
}
