// BM25's three parts, small enough to redo by hand. The server computes them with the code that scores.

import { get, newestOnly } from "./api.js";
import { curve } from "./curve.js";
import { byId, fill, fixed, h, problem } from "./dom.js";

const PARTS = {
  rarity: { title: "Rarity", lesson: "The fewer chunks hold a term, the more it weighs. There are 10 chunks.", axis: "chunks that hold the term (df)" },
  saturation: { title: "Saturation", lesson: "Each repeat adds less. With k1 = 0, repeats add nothing.", axis: "times in the chunk (tf)" },
  length: { title: "Length penalty", lesson: "A longer chunk earns less. With b = 0, length does not count. The average is 20.", axis: "length of the chunk" },
};
const SLIDERS = {
  df: { label: "df", min: 1, max: 10, step: 1, value: 1 },
  tf: { label: "tf", min: 1, max: 10, step: 1, value: 2 },
  k1: { label: "k1", min: 0, max: 3, step: 0.1, value: 1.2 },
  length: { label: "length", min: 10, max: 100, step: 5, value: 40 },
  b: { label: "b", min: 0, max: 1, step: 0.05, value: 0.75 },
};
const SLIDERS_OF = { rarity: ["df"], saturation: ["tf", "k1"], length: ["length", "b"] };

export function setUpBm25() {
  const [lane, inputs, total] = [newestOnly(), {}, h("p.working", { id: "bm25-score" })];
  const figures = Object.fromEntries(Object.keys(PARTS).map((name) => [name, h("div.stack")]));
  const show = (checks) => {
    for (const [name, { title, axis }] of Object.entries(PARTS)) {
      const { points, at, value, working } = checks[name];
      fill(figures[name], curve(points, { axis, now: [at, value], label: `${title} by ${axis}`, width: 300, height: 170, top: name === "saturation" ? 4 : 2.5 }),
        h("p.working", `${working} = `, h("strong", fixed(value, 6))));
    }
    fill(total, `Together, one term scores ${checks.score.working} = `, h("strong", fixed(checks.score.value, 6)));
  };
  const load = () => {
    const values = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));
    for (const input of Object.values(inputs)) input.nextSibling.textContent = input.value;
    lane((signal) => get("lab/bm25", values, signal), show, (error) => fill(total, problem(error)));
  };
  const slider = (name) => {
    const { label, ...range } = SLIDERS[name];
    inputs[name] = h("input", { type: "range", "aria-label": label, ...range, oninput: load });
    return h("label.slider", label, inputs[name], h("output"));
  };
  fill(byId("bm25"),
    h("div.triple", Object.entries(PARTS).map(([name, { title, lesson }]) =>
      h("section.stack", { "data-check": name }, h("h3", title), h("p.quiet", lesson), figures[name], SLIDERS_OF[name].map(slider)))),
    total);
  load();
}
