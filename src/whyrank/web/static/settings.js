// The settings that the tabs share: a bar with the usual ones, and a panel with the stages and the rest.

import { choiceControl, numberControl, onTyping, policyControl, SETTING_MS, switchControl } from "./controls.js";
import { byId, fill, h, onSubmit } from "./dom.js";
import { argumentOf, methodOf, named, short, stagesOf, withArgument } from "./pipeline.js";
import { onChange, sameSettings, servedSettings, settings, state, type, update, whenChanged } from "./state.js";

const CHUNKINGS = ["document", "passage", "passage:60", "sentence", "words:20+5", "words:50+10", "words:100+20", "words:200", "chars:500"];
const NAMES = { budget: "budget", collapse: "collapse", chunk: "chunks", analyzer: "analyzer", title_weight: "title weight" };

/** Settings in a few words, such as `bm25, k 10, chunks sentence`. */
export const described = ({ method = "", k = "", where = [], ...rest }) =>
  [named(method), k && `k ${k}`, ...where, ...Object.keys(NAMES).filter((name) => rest[name]).map((name) => spelt(name, rest[name]))].filter(Boolean).join(", ");

const spelt = (name, value) => (name === "collapse" ? "copies collapsed" : `${NAMES[name]} ${value}`);

const asIndexed = (own, others) => [["", `${own} (as indexed)`], ...others.filter((other) => other !== own).map((other) => [other, other])];

export const chunkControl = (overview) => choiceControl("Chunks", "chunk", () => asIndexed(overview.chunk, CHUNKINGS));

/** The stages of the method `state[name]`, each with its numbers. The server's table says what each stage takes. */
function stagesControl(overview, label, name) {
  const stages = () => stagesOf(state[name]);
  const role = (stage) => overview.stages[stage.name]?.role;
  const numberInput = (place, argument, usual) => {
    const input = h("input", { type: "number", step: "any", placeholder: usual, "data-place": place, name: argument });
    onTyping(input, (value) => type(name, methodOf(stages().with(place, withArgument(stages()[place], argument, value)))), SETTING_MS);
    return h("label", argument, input);
  };
  const remove = (place) => {
    update({ [name]: methodOf(stages().toSpliced(place, 1)) });
    adder.focus();
  };
  const stageView = (stage, place) => h("li.stage", { role: "group", "aria-label": stage.name },
    h("code", stage.name),
    Object.entries(overview.stages[stage.name]?.numbers ?? {}).map(([argument, usual]) => numberInput(place, argument, usual)),
    role(stage) && role(stage) !== "retriever" && h("button.link", { "aria-label": `Remove ${stage.name}`, onclick: () => remove(place) }, "×"));
  const add = () => {
    const [added] = stagesOf(adder.value);
    const place = role(added) === "rewriter" ? stages().findIndex((stage) => role(stage) !== "rewriter") : stages().length;
    adder.value = "";
    update({ [name]: methodOf(stages().toSpliced(place, 0, added)) });
  };
  const offered = (wanted, heading) => h("optgroup", { label: heading },
    overview.additions.filter((text) => role(stagesOf(text)[0]) === wanted).map((text) => h("option", { value: text }, short(text))));
  const adder = h("select", { "aria-label": `Add a stage to ${label}`, onchange: add },
    h("option", { value: "" }, "Add a stage"), offered("rewriter", "Rewrite the query"), offered("reranker", "Rerank the hits"));
  const text = h("input.written", { "aria-label": `${label} as text`, spellcheck: "false", autocomplete: "off" });
  const form = h("form", text);
  onSubmit(form, () => text.value.trim() && update({ [name]: text.value.trim() }));
  const list = h("ol.stages");
  const editor = h("div.editor", { role: "group", "aria-label": `Stages of ${label}` }, h("span.quiet", label), form, h("div.group", list, adder));
  const rebuild = whenChanged(() => fill(list, stages().map(stageView)));
  const show = whenChanged(() => {
    rebuild(stages().map((stage) => [stage.name, role(stage)]));
    text.value = state[name];
    for (const input of list.querySelectorAll("input")) {
      const value = argumentOf(stages()[input.dataset.place], input.name);
      if (input !== document.activeElement || Number(input.value) !== Number(value)) input.value = value;
    }
  });
  onChange(() => {
    editor.hidden = !state[name] || (name === "versus" && state.tab !== "search");
    show(state[name], overview.versions.stages);
  });
  return editor;
}

export function setUpSettings(overview) {
  const methods = () => overview.methods.map((spec) => [spec, named(spec)]);
  const versus = choiceControl("Compare with", "versus", () => [["", "nothing"], ...methods()], { shown: short });
  const panel = byId("settings-panel");
  const toggle = () => {
    panel.hidden = !panel.hidden;
    opener.setAttribute("aria-expanded", String(!panel.hidden));
  };
  const opener = h("button.opener", { "aria-expanded": "false", "aria-controls": panel.id, onclick: toggle }, "Stages and settings");
  const titleWeight = numberControl("Title weight", "title_weight", { min: 0 });
  const changed = h("span.group");
  const reset = h("button.link", { onclick: () => update(servedSettings()) }, "Reset all");
  fill(byId("settings-bar"),
    choiceControl("Method", "method", methods, { shown: short }), versus,
    numberControl("k", "k", { max: overview.most_k }), policyControl(overview), changed, opener);
  fill(panel,
    stagesControl(overview, "Method", "method"), stagesControl(overview, "Compare with", "versus"),
    h("div.controls",
      numberControl("Budget", "budget", { placeholder: "words" }), switchControl("Collapse copies", "collapse"),
      overview.local && [
        chunkControl(overview), choiceControl("Analyzer", "analyzer", () => asIndexed(overview.analyzer, overview.analyzers)),
        titleWeight,
      ], reset));
  const chip = (name) => h("button.chip", { "aria-label": `Clear ${spelt(name, state[name])}`, onclick: () => update({ [name]: "" }) }, spelt(name, state[name]), h("small", "×"));
  const showChanged = whenChanged(() => fill(changed, Object.keys(NAMES).filter((name) => state[name]).map(chip)));
  onChange(() => {
    byId("settings").hidden = !["search", "cases", "improve"].includes(state.tab);
    versus.hidden = state.tab !== "search";
    titleWeight.querySelector("input").placeholder = overview.title_weight;
    reset.hidden = sameSettings(settings(), servedSettings());
    showChanged(settings());
  });
}
