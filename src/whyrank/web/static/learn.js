// The Learn tab: training, and how far it has come.

import { download, get, newestOnly, post } from "./api.js";
import { setUpBm25 } from "./bm25.js";
import { bound, numberControl } from "./controls.js";
import { curve } from "./curve.js";
import { badge, byId, counted, fill, fixed, h, inputById, problem } from "./dom.js";
import { chunkControl } from "./settings.js";
import { setUpSimilarities } from "./similarities.js";
import { onChange, settings, state, update, whenChanged } from "./state.js";
import { vectorTables } from "./vectors.js";

const WATCH_MS = 200;
const lane = newestOnly();
let running = false;
let watching;

/** The Cases tab, with the model as it is now against `keyword`. */
function showMisses(k) {
  const measured = { ...settings(), k: String(k), where: [], budget: "", collapse: "", analyzer: "", title_weight: "" };
  update({ ...measured, method: "learned", baseline: JSON.stringify({ ...measured, method: "keyword" }), tab: "cases", show: "", case: "", ask: "" });
}

function recallView(recall) {
  if (!recall) return h("p.quiet", "Label some cases and press Reset, to see recall here as the model learns.");
  const row = (name) => h("div.recall", { "data-method": name },
    h("code", name), h("span.bars", h("span", { style: { width: `${100 * recall[name]}%` } })), h("strong", fixed(recall[name], 3)));
  const caution = recall.split === "test" ? "These are test cases, and watching them here makes them development data." : "You choose when to stop by these figures, so they are no test.";
  return [h("h3", `${recall.measure} on ${counted(recall.cases, "case")} `, badge("development data", "warm")), row("learned"), row("keyword"),
    h("p.quiet", caution, " ", h("button.link", { "data-key": "misses", onclick: () => showMisses(recall.k) }, "See what it misses, and why"))];
}

function show(status, overview) {
  const { updates, most_updates: most, losses, pairs } = status;
  running = status.running;
  fill(byId("learn-problem"));
  byId("learner").hidden = false;
  byId("training-about").textContent = `${counted(status.tokens, "token")} × ${status.dim} = ${counted(status.parameters, "parameter")}, ` +
    `taught by ${pairs ? counted(pairs, "labelled pair") : "the documents alone"}, in batches of ${status.batch} updates.`;
  byId("train").textContent = running ? "Pause" : "Train";
  for (const id of ["train", "step"]) byId(id).setAttribute("aria-disabled", String(updates >= most));
  if (byId("rate") !== document.activeElement) inputById("rate").value = status.rate;
  byId("training-status").textContent = `Update ${updates} of ${most} · loss ${fixed(losses.at(-1))}`;
  Object.assign(byId("training-progress"), { max: most, value: updates });
  if (status.problem) fill(byId("training-problem"), problem(new Error(status.problem)));
  fill(byId("recall"), recallView(status.recall));
  byId("recall-k").querySelector("input").placeholder = status.recall?.k ?? "";
  fill(byId("curve"), curve(losses.map((loss, done) => [done, loss]),
    { axis: "updates", right: most, label: `Loss: ${fixed(losses[0])} at the start, ${fixed(losses.at(-1))} after ${updates} updates` }));
  if (!byId("probe-queries").children.length) fill(byId("probe-queries"), status.examples.map((value) => h("option", { value })));
  inputById("probe").placeholder = status.examples[0] ?? "A query";
  fill(byId("vectors"), vectorTables(status.vectors, overview));
  if (running && state.tab === "learn") watching = setTimeout(refresh, WATCH_MS, overview);
}

function refresh(overview) {
  clearTimeout(watching);
  lane((signal) => get("lab/learning", { q: state.probe, k: state.recallK, chunk: state.chunk }, signal),
    (status) => show(status, overview), (error) => fill(byId("learn-problem"), problem(error)));
}

export function setUpLearning(overview) {
  const failed = (error) => fill(byId("training-problem"), problem(error));
  const order = (action) => {
    fill(byId("training-problem"));
    const rate = ["pause", "reset"].includes(action) ? null : Number(inputById("rate").value);
    post("lab/learning", { action, rate }).then(() => refresh(overview), failed);
  };
  byId("train").addEventListener("click", () => order(running ? "pause" : "train"));
  byId("step").addEventListener("click", () => order("step"));
  byId("reset").addEventListener("click", () => order("reset"));
  byId("rate").addEventListener("change", () => order(null));
  byId("export").addEventListener("click", () => download("lab/model", "lab.model").catch(failed));
  byId("parameters").addEventListener("click", () => download("lab/parameters", "parameters.json").catch(failed));
  bound(byId("probe"), "probe");
  fill(byId("recall-k"), numberControl("Recall at k =", "recallK", { max: overview.most_k }), overview.local && chunkControl(overview));
  const prepare = whenChanged(() => [setUpBm25(), setUpSimilarities()]);
  onChange(() => {
    if (state.tab !== "learn") return;
    prepare();
    refresh(overview);
  });
}
