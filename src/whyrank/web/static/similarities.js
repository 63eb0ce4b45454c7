// Dot product, cosine and distance on three notices.

import { get, newestOnly } from "./api.js";
import { badge, byId, fill, fixed, h, problem, svg, table } from "./dom.js";

const NAMES = { dot: "Dot product", cosine: "Cosine", distance: "Distance" };
const LETTERS = "ABC";
const [UNIT, MARGIN, ACROSS, UP] = [52, 22, 5, 4];

function plane({ query, notices }) {
  const at = ([x, y]) => [MARGIN + UNIT * x, MARGIN + UNIT * (UP - y)];
  const line = (from, to, attributes) => svg("path", { d: `M${at(from)}L${at(to)}`, ...attributes });
  const arrow = (vector, label, colour) => svg("g", { style: { color: colour } },
    line([0, 0], vector, { class: "arrow" }),
    svg("circle", { cx: at(vector)[0], cy: at(vector)[1], r: 4.5 }),
    svg("text", { x: at(vector)[0], y: at(vector)[1] + (vector[1] > vector[0] * 0.7 ? -10 : 19), class: "name", "text-anchor": "middle" }, label));
  const steps = (count) => Array.from({ length: count + 1 }, (_, step) => step);
  const viewBox = `0 0 ${2 * MARGIN + UNIT * ACROSS} ${2 * MARGIN + UNIT * UP}`;
  return svg("svg", { viewBox, class: "plot", role: "img", "aria-label": "The query and the three notices as arrows in a plane" },
    steps(ACROSS).map((x) => line([x, 0], [x, UP], { class: "grid" })),
    steps(UP).map((y) => line([0, y], [ACROSS, y], { class: "grid" })),
    arrow(query, "query", "var(--ink)"),
    notices.map(({ vector }, place) => arrow(vector, LETTERS[place], `var(--term-${place})`)));
}

function scoresView({ question, query, notices, scores, best }) {
  const score = (name, place) => {
    const shown = fixed(name === "distance" ? -scores[name][place] : scores[name][place], 3);
    return best[name].includes(place) ? badge([h("span.unseen", "best "), shown], notices[place].outdated ? "bad" : "chosen") : shown;
  };
  const row = ({ text, outdated, vector }, place) =>
    [[`${LETTERS[place]}. ${text} `, h("span.quiet", `(${vector.join(", ")}) `), outdated && badge("outdated", "bad")], ...Object.keys(NAMES).map((name) => score(name, place))];
  const misled = Object.keys(NAMES).filter((name) => best[name].some((place) => notices[place].outdated));
  return [
    h("p", h("q", question), ` has the vector (${query.join(", ")}).`),
    table("Similarities", ["Notice", ...Object.values(NAMES)], notices.map(row)),
    misled.length > 0 && h("p.notice", `By ${misled.map((name) => NAMES[name].toLowerCase()).join(" and ")}, the outdated notice is best. No similarity knows what is current: that takes a policy.`),
  ];
}

export function setUpSimilarities() {
  const [picture, scores, lane] = [h("div"), h("div.stack"), newestOnly()];
  const show = (compared) => {
    fill(picture, plane(compared));
    fill(scores, scoresView(compared));
  };
  const load = () => lane((signal) => get("lab/similarities", { x: x.value, y: y.value }, signal), show, (error) => fill(scores, problem(error)));
  const [x, y] = [[2, ACROSS], [1, UP]].map(([value, max]) => h("input", { type: "range", min: 0, max, step: 0.1, value, oninput: load }));
  fill(byId("similarities"), picture, h("div.stack", scores,
    h("div.controls", h("label", "Query x", x), h("label", "Query y", y)),
    h("p.quiet", "Each column's best is marked. These vectors are chosen for the example. The dot product rewards length, the cosine sees only direction, and the least distance goes to the nearest point.")));
  load();
}
