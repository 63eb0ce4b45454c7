// The Cases tab: the settings, the means and the list of cases.

import { get, newestOnly } from "./api.js";
import { caseView, outcomeBadges } from "./case.js";
import { choiceControl, methodControl, numberControl, policyControl, specOf } from "./controls.js";
import { announce, badge, byId, counted, fill, fixed, h, inputById, onSubmit, problem } from "./dom.js";
import { onChange, state, update, whenChanged } from "./state.js";

const CHUNKINGS = ["document", "passage", "passage:60", "sentence", "words:20+5", "words:50+10", "words:100+20", "words:200", "chars:500"];
const OUTCOMES = ["found", "missed", "unanswerable", "unlabelled"];
const [listLane, caseLane] = [newestOnly(byId("case-means")), newestOnly(byId("case"))];

let rows = null;
let before = new Map(); // The last means, by the measure's name without its cutoff.
let edits = 0; // Counts the times that the cases may have changed.

const setup = () => ({ method: specOf(state.method, state.tune), where: state.where, chunk: state.chunk, k: state.k, budget: state.budget });
const passes = (row) => !state.show || row.outcome === state.show || row.causes.includes(state.show);
const family = (name) => name.split("@")[0];

/** The open case: that of the URL, or else the first in the list. */
function chosen() {
  if (state.ask) return { q: state.ask };
  const id = state.case || (rows?.find(passes) ?? rows?.[0])?.id;
  return id ? { case: id } : null;
}

function tile({ name, mean, cases }) {
  const words = family(name) === "Words";
  const shown = (value) => fixed(value, words ? 1 : 3);
  const was = before.get(family(name)) ?? mean;
  const moved = mean !== null && shown(was) !== shown(mean);
  return h("div.card.tile", { "data-measure": family(name) },
    h("span.quiet", words ? "Words read" : name),
    h("span", h("strong", shown(mean)), " ", moved && badge(`was ${shown(was)}`, mean > was !== words ? "good" : "warm")),
    h("span.quiet", `over ${counted(cases, "case")}`));
}

function showSummary(summary) {
  fill(byId("case-means"), h("div.tiles", summary.measures.map(tile)), summary.warnings.map((line) => h("p.notice", line)));
  before = new Map(summary.measures.map(({ name, mean }) => [family(name), mean]));
  rows = summary.cases;
  update({});
}

function showList() {
  const count = (name) => rows.filter((row) => row.outcome === name || row.causes.includes(name)).length;
  const names = [...new Set([...OUTCOMES, ...rows.flatMap((row) => row.causes)])].filter((name) => count(name) || name === state.show);
  const filter = (name, label) =>
    h("button.chip", { "aria-pressed": String(state.show === name), "data-key": `show ${name}`, onclick: () => update({ show: name }) }, label);
  fill(byId("case-filter"), rows.length > 0 && [filter("", `all ${rows.length}`), names.map((name) => filter(name, `${name} ${count(name)}`))]);
  const open = (row) => {
    update({ case: row.id, ask: "" }, { step: true });
    if (matchMedia("(max-width: 52rem)").matches) byId("case").scrollIntoView();
  };
  const current = chosen();
  const isOpen = (row) => row.id === current?.case || row.query === current?.q?.trim();
  fill(byId("case-list"), rows.filter(passes).map((row) =>
    h("li", h("button", { "aria-current": isOpen(row) && "true", "data-key": `case ${row.id}`, onclick: () => open(row) },
      h("span", { dir: "auto" }, row.query),
      h("span.group", outcomeBadges(row), h("span.quiet", counted(row.words, "word")))))));
}

function loadCase(overview) {
  const [asked, settings] = [chosen(), setup()];
  const saved = (message) => {
    announce(message);
    edits += 1;
    update(asked.case ? asked : {}); // The case stays open even if the new label moves it out of the filter.
  };
  const hint = overview.labels_file
    ? `Ask a new question, and mark the hits that answer it. Labels are saved to ${overview.labels_file}.`
    : "There are no cases. To measure some, or to label new ones, start the server with --cases FILE.";
  const show = (detail) => fill(byId("case"), detail ? caseView(detail, { overview, asked, settings, saved }) : rows && h("p.empty", hint));
  caseLane(async (signal) => asked && get("lab/case", { ...settings, ...asked }, signal), show, (error) => fill(byId("case"), problem(error)));
}

export function setUpCases(overview) {
  const chunkings = [["", `${overview.chunk} (as indexed)`], ...CHUNKINGS.filter((spec) => spec !== overview.chunk).map((spec) => [spec, spec])];
  fill(byId("case-controls"),
    methodControl(overview, "Method", "method", "tune"),
    overview.local && choiceControl("Chunks", "chunk", chunkings),
    numberControl("k", "k", { max: overview.most_k }),
    numberControl("Budget", "budget", { placeholder: "words" }),
    policyControl(overview, "case-rules"));
  byId("new-case").hidden = !overview.labels_file;
  onSubmit(byId("new-case"), () => {
    update({ ask: inputById("new-case-query").value.trim(), case: "" }, { step: true });
    inputById("new-case-query").value = "";
    byId("case").focus();
  });
  const failed = (error) => {
    rows = null;
    fill(byId("case-means"), problem(error));
    for (const id of ["case-filter", "case-list"]) fill(byId(id));
  };
  const measure = whenChanged(() => listLane((signal) => get("lab/cases", setup(), signal), showSummary, failed));
  const open = whenChanged(() => loadCase(overview));
  onChange(() => {
    if (state.tab !== "cases") {
      edits += 1; // The file may be edited by hand meanwhile.
      return;
    }
    measure(setup(), overview.index_version, edits);
    if (rows) showList();
    open(setup(), overview.index_version, edits, chosen() ?? Boolean(rows));
  });
}
