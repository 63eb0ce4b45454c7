// A line plot that starts at zero on both axes.

import { svg } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [44, 16, 12, 38];
const STEPS = 5;

/** The least of 1, 2, 2.5 and 5 times a power of ten that is at least `value`. */
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= value);
}

/** `points` are pairs of x and y, and `now` is the one to mark. `right` and `top` are the least that the axes reach. */
export function curve(points, { axis, label, now = points.at(-1), right = points.at(-1)[0], top = 1e-3, width = 460, height = 260 }) {
  const step = roundStep(Math.max(top, ...points.map((point) => point[1])) / STEPS);
  const x = (value) => LEFT + ((width - LEFT - RIGHT) * value) / right;
  const y = (value) => height - BOTTOM - ((height - TOP - BOTTOM) * value) / (STEPS * step);
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "plot", role: "img", "aria-label": label },
    Array.from({ length: STEPS + 1 }, (_, tick) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(tick * step), y2: y(tick * step), class: "grid" }),
      svg("text", { x: LEFT - 8, y: y(tick * step) + 4, "text-anchor": "end" }, Number((tick * step).toPrecision(3))),
      svg("text", { x: x((tick * right) / STEPS), y: height - BOTTOM + 17, "text-anchor": "middle" }, (tick * right) / STEPS),
    ]),
    svg("text", { x: x(right / 2), y: height - 3, "text-anchor": "middle" }, axis),
    svg("polyline", { class: "curve", points: points.map((point) => `${x(point[0])},${y(point[1])}`).join(" ") }),
    svg("circle", { class: "now", cx: x(now[0]), cy: y(now[1]), r: 4 }));
}
