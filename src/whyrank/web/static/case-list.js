// The list of cases: filtered, searched and ordered.

import { outcomeBadges } from "./case.js";
import { bound, choiceControl } from "./controls.js";
import { badge, byId, counted, fill, fixed, h } from "./dom.js";
import { state, update, whenChanged } from "./state.js";

const PAGE = 60; // Rows. More are drawn on request, so that thousands of cases cost no more than these.
const FIRST = ["leaked", "won", "lost", "to review", "found", "missed", "unanswerable", "unlabelled"];
const ORDERS = {
  "": (one, other) => (one.score ?? 2) - (other.score ?? 2) || (one.need ?? 0) - (other.need ?? 0) || (other.rank ?? 1e9) - (one.rank ?? 1e9),
  change: (one, other) => Math.abs(other.gain ?? 0) - Math.abs(one.gain ?? 0),
  file: () => 0,
};

let length = PAGE;
const restart = whenChanged(() => (length = PAGE));

const folded = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase();
const tagsOf = (row) => [row.outcome, ...row.causes, row.gain > 0 && "won", row.gain < 0 && "lost", row.to_review && "to review", row.leaks?.length && "leaked"].filter(Boolean);

function searched(rows) {
  const words = folded(state.containing).split(/\s+/).filter(Boolean);
  const holds = (text) => words.every((word) => text.includes(word));
  return rows.filter((row) => (!state.split || row.split === state.split) && (!words.length || holds(folded(`${row.query} ${row.id}`))));
}

/** The rows that the list holds, in its order. */
export const listed = (rows) => searched(rows).filter((row) => !state.show || tagsOf(row).includes(state.show)).sort(ORDERS[state.order] ?? ORDERS.file);

function showFilters(rows) {
  const counts = new Map(FIRST.map((name) => [name, 0]));
  for (const name of rows.flatMap(tagsOf)) counts.set(name, (counts.get(name) ?? 0) + 1);
  if (state.show && !counts.has(state.show)) counts.set(state.show, 0);
  const filter = (name, count) =>
    h("button.chip", { "aria-pressed": String(state.show === name), "data-key": `show ${name}`, onclick: () => update({ show: name, case: "", ask: "" }) }, `${name || "all"} ${count}`);
  fill(byId("case-filter"), filter("", rows.length), [...counts].filter(([name, count]) => count || name === state.show).map(([name, count]) => filter(name, count)));
}

function standing(row) {
  const { before, rank, gain, decided_by: decided } = row;
  const moved = before && (gain || before.rank !== rank || String(before.causes) !== String(row.causes));
  const same = moved && before.outcome === row.outcome && String(before.causes) === String(row.causes);
  const ranks = moved && before.rank !== rank ? `rank ${before.rank ?? "none"} → ${rank ?? "none"}` : rank && `rank ${rank}`;
  return [
    Boolean(gain) && h(gain > 0 ? "strong.won" : "strong.lost", gain > 0 ? "won" : "lost"),
    moved && !same && [outcomeBadges(before), "→"], outcomeBadges(row),
    row.to_review && badge("model-labelled", "warm"), row.split !== "dev" && badge(row.split),
    Boolean(gain) && before.rank === rank && h("span.quiet", `${decided.measure} ${fixed(decided.before, 2)} → ${fixed(decided.now, 2)}`),
    row.outcome === "unlabelled" && hints(row),
    ranks && h("span.quiet", { title: "Of the first relevant passage" }, ranks),
  ];
}

export function showList(rows, openId, open) {
  restart(state.show, state.containing, state.split, state.order);
  byId("case-finder").hidden = !rows.length;
  showFilters(searched(rows));
  const shown = listed(rows);
  const more = () => {
    length += 5 * PAGE;
    showList(rows, openId, open);
  };
  const place = shown.findIndex((row) => row.id === openId);
  if (place === length) length += PAGE; // The keyboard has walked past the end.
  fill(byId("case-list"),
    shown.slice(0, length).map((row) =>
      h("li", h("button", { "aria-current": row.id === openId && "true", tabindex: row.id !== openId && row !== shown[0] && -1, "data-key": `case ${row.id}`, onclick: () => open(row) },
        h("span", { dir: "auto" }, row.query), h("span.group", standing(row))))),
    shown.length > length && h("li", h("button.more", { "data-key": "more", onclick: more }, `Show more of the ${shown.length.toLocaleString("en")}`)),
    rows.length > 0 && !shown.length && h("li.empty", "No case is like that."));
}

const hints = ({ asked, down }) => (asked > 1 || down > 0) && h("span.quiet", `asked ${counted(asked, "time")}`, down > 0 && `, ${down} thumbs down`);

/** The log's questions that are no cases yet, the most asked and worst served first. */
export function showAsked(questions) {
  const open = ({ query, history }) => update({ ask: query, askAfter: history.length ? JSON.stringify(history) : "", case: "" });
  const row = (question) => h("li", h("button.link", { dir: "auto", onclick: () => open(question) }, question.query), " ", hints(question),
    question.history.length > 0 && h("span.quiet", " a follow-up"));
  fill(byId("asked"), questions.length > 0 && h("details", { "data-key": "asked", open: true }, h("summary", "From the log, to label"), h("ol", questions.map(row))));
}

export function setUpList() {
  byId("case-finder").prepend(h("div.line",
    bound(h("input", { type: "search", "aria-label": "Search the cases", placeholder: "Search", autocomplete: "off" }), "containing"),
    choiceControl("Only the split", "split", [["", "all splits"], ...["train", "dev", "test"].map((name) => [name, name])], { unseen: true }),
    choiceControl("Order", "order", [["", "worst first"], ["change", "most changed"], ["file", "as in the file"]], { unseen: true })));
}
