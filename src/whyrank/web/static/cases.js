// The Cases tab: loading the list and the open case, and the keys that act on them.

import { get, newestOnly } from "./api.js";
import { listed, setUpList, showAsked, showList } from "./case-list.js";
import { agree, caseView } from "./case.js";
import { byId, fill, h, inputById, onSubmit, problem } from "./dom.js";
import { changesTo, inTurn, onSaved, tell, undo } from "./labelling.js";
import { meansView } from "./means.js";
import { baseline, givenSettings, notify, onChange, sameSettings, settings, state, update, whenChanged } from "./state.js";

const POSTPONED_MS = 300;
const [listLane, caseLane] = [newestOnly(byId("case-means")), newestOnly(byId("case"))];

let rows = null;
let detail = null; // The open case, as it is shown.
let changes = null; // Those that can be made to it.
let words = ""; // What the user is looking for in it.
let loading = Promise.resolve();
let edits = 0; // Counts this window's changes.
let drawnFor = "";
let postponed = 0;

const request = () => ({ ...settings(), baseline: sameSettings(settings(), baseline()) ? "" : JSON.stringify(givenSettings(baseline())) });

/** Resolves when the open case is on the page, even if a newer request replaces the one under way. */
async function shown() {
  for (let awaited; awaited !== loading; ) await (awaited = loading);
}

/** The open case: that of the URL, or else the first in the list. */
function chosen() {
  if (state.ask) return { q: state.ask, history: state.askAfter };
  const id = state.case || (rows && listed(rows)[0]?.id);
  return id ? { case: id } : null;
}

/** The case so many places from the open one in the list. */
function neighbour(step) {
  const list = listed(rows ?? []);
  return list[list.findIndex((row) => row.id === detail?.id) + step];
}

function open(row) {
  update({ case: row.id, ask: "" });
  if (matchMedia("(max-width: 52rem)").matches) byId("case").scrollIntoView();
}

/** Whether a redraw would take something from the user: a new name, words to find, or a selection. */
function isInUse() {
  const [view, selection] = [byId("case"), getSelection()];
  const typed = [...view.querySelectorAll("input")].some((input) => input.value !== input.defaultValue || input.closest(".renaming"));
  return typed || (!selection.isCollapsed && view.contains(selection.anchorNode));
}

/** What another window changed waits until the user is done. What this one asked for is drawn at once. */
function showCase(loaded, overview) {
  const asked = JSON.stringify([loaded?.id, edits, words, request()]);
  clearTimeout(postponed);
  if (asked === drawnFor && isInUse()) {
    postponed = setTimeout(showCase, POSTPONED_MS, loaded, overview);
    return;
  }
  drawnFor = asked;
  const same = detail && loaded && detail.query === loaded.query;
  detail = loaded;
  changes = detail && overview.labels_file ? changesTo(() => detail, overview.labels_file) : null;
  const find = (wanted) => {
    words = wanted;
    notify();
  };
  const hint = overview.labels_file
    ? `Ask a new question, and mark the hits that answer it. Labels are saved to ${overview.labels_file}.`
    : "There are no cases. To measure some, or to label new ones, start the server with --cases FILE.";
  if (!same) byId("case").querySelector("details.labels")?.removeAttribute("data-key"); // Another case folds its own way.
  fill(byId("case"), detail ? caseView(detail, { overview, settings: settings(), changes, words, find }) : rows && !rows.length && h("p.empty", hint));
}

/** A change keeps its case open, even if that leaves the filter. A deletion, or a finished review, moves on. */
async function saved(caseId) {
  const [next, reviewing] = [neighbour(1) ?? neighbour(-1), Boolean(detail?.review)];
  const leave = () => {
    rows = rows?.filter((row) => row.id !== detail.id) ?? null;
    update({ case: next?.id ?? "", ask: "" }, { step: false });
  };
  edits += 1;
  if (caseId === null) leave();
  else update(caseId ? { case: caseId, ask: "" } : {}, { step: false });
  await shown();
  if (reviewing && caseId && detail?.id === caseId && !detail.review && state.show === "to review") leave();
  await shown();
  if (reviewing) byId("case").querySelector(".review")?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const next = neighbour(step);
  if (!next) return null;
  const inList = byId("case-list").contains(document.activeElement);
  update({ case: next.id, ask: "" }, { step: false });
  const button = byId("case-list").querySelector("[aria-current]");
  if (inList && button instanceof HTMLElement) button.focus();
  else button?.scrollIntoView({ block: "nearest" });
  return shown();
}

/** A digit grades the hit that holds the focus, or else the document whose grade is being reviewed. */
function grade(value) {
  const focused = document.activeElement.closest(".hit")?.querySelector("[data-grades]")?.getAttribute("data-grades");
  const docId = focused ?? detail?.review?.doc_id ?? null;
  if (docId !== null) return changes?.grade(docId, value);
  const draft = detail?.review?.draft ? " To judge the draft, press a or x." : "";
  return changes && tell(`Nothing was graded. Move to a hit with Tab, then press the digit.${draft}`);
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  u: undo,
  a: () => changes && detail.review && agree(detail, changes),
  x: () => detail?.review?.draft && changes?.remove(),
  e: () => byId("reword")?.click(),
  ...Object.fromEntries([0, 1, 2].map((value) => [value, () => grade(value)])),
};

function onKey(event) {
  const { key, ctrlKey, metaKey, altKey, repeat } = event;
  if (state.tab !== "cases" || document.querySelector("dialog[open]") || event.target.closest("input, select")) return;
  const arrow = byId("case-list").contains(event.target) && { ArrowDown: "j", ArrowUp: "k" }[key];
  const name = ctrlKey || metaKey ? key === "z" && "u" : arrow || key;
  if (altKey || !Object.hasOwn(KEYS, name)) return;
  event.preventDefault();
  if (!repeat || "jk".includes(name)) inTurn(KEYS[name]);
}

export function setUpCases(overview) {
  setUpList();
  onSaved(saved);
  addEventListener("keydown", onKey);
  // Once the user works on the first case, it stays open, however the list is reordered.
  byId("case").addEventListener("focusin", () => !state.case && !state.ask && detail?.id && update({ case: detail.id }, { step: false }));
  byId("new-case").hidden = byId("case-keys").hidden = !overview.labels_file;
  onSubmit(byId("new-case"), () => {
    update({ ask: inputById("new-case-query").value.trim(), askAfter: "", case: "" });
    inputById("new-case-query").value = "";
    byId("case").focus();
  });
  tell();
  const showSummary = (summary) => {
    fill(byId("case-means"), meansView(summary));
    rows = summary.cases;
    notify();
  };
  const listFailed = (error) => {
    rows = null;
    fill(byId("case-means"), problem(error));
    for (const id of ["case-filter", "case-list"]) fill(byId(id));
  };
  const show = whenChanged((loaded) => showCase(loaded, overview)); // An equal reply leaves a selection as it is.
  const caseFailed = (error) => {
    show(null, error.message, Date.now());
    fill(byId("case"), problem(error));
  };
  const load = whenChanged((asked) => {
    const fetch = async (signal) => asked && get("lab/case", { ...request(), ...asked, find: words }, signal);
    loading = caseLane(fetch, (loaded) => show(loaded, settings(), rows?.length === 0, edits), caseFailed);
  });
  // The open case comes first, so that a label shows without waiting for the list.
  const measure = whenChanged(() => listLane((signal) => shown().then(() => get("lab/cases", { ...request(), split: state.split }, signal)), showSummary, listFailed));
  const logged = whenChanged(() => get("lab/asked").then(showAsked, (error) => fill(byId("asked"), problem(error))));
  onChange(() => {
    if (state.tab !== "cases") return;
    const versions = [request(), overview.versions, edits];
    if (state.ask ? state.ask !== detail?.query : chosen()?.case !== (detail?.id ?? chosen()?.case)) words = "";
    load(chosen(), words, rows?.length === 0, versions);
    if (overview.has_log && overview.labels_file) logged(overview.versions.cases, edits);
    measure(state.baseline, state.split, versions);
    if (rows) showList(rows, chosen()?.case ?? rows.find((row) => row.query === state.ask)?.id, open);
  });
}
