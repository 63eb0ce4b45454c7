// One case: its question, what it missed, its labels and its hits.

import { causeBadge } from "./causes.js";
import { badge, counted, fill, fixed, h, once, onSubmit, table } from "./dom.js";
import { caveats, hitCard, passageCard } from "./hits.js";
import { inspect } from "./inspector.js";
import { GRADES, inTurn } from "./labelling.js";
import { picture } from "./pictures.js";
import { openReader } from "./reader.js";
import { extent, palette } from "./score.js";

const SPLITS = ["train", "dev", "test"];

export const outcomeBadges = ({ outcome, causes, unsupported_hit: unsupported, leaks = [] }) => [
  outcome === "missed" ? causes.map(causeBadge) : badge(outcome, outcome === "found" ? "good" : "plain"),
  unsupported && badge("unsupported hit", "warm"),
  leaks.length > 0 && badge("leaked", "bad"),
];

const action = (label, act, attributes = {}) => h("button.link", { "data-key": label, onclick: once(() => inTurn(act)), ...attributes }, label);

function questionView(detail, changes, overview) {
  const heading = h("div", h("h2.question", { dir: "auto" }, detail.query));
  if (!changes) return heading;
  const reword = () => {
    const [input, faults] = [h("input", { "aria-label": "The question", value: detail.query, required: true, dir: "auto" }), h("div")];
    const cancel = () => {
      fill(heading, h("h2.question", { dir: "auto" }, detail.query));
      rewording.focus();
    };
    const form = h("form.line.renaming", { onkeydown: ({ key }) => key === "Escape" && cancel() },
      input, h("button.primary", "Save"), h("button", { type: "button", onclick: cancel }, "Cancel"));
    onSubmit(form, () => (input.value.trim() === detail.query ? cancel() : inTurn(() => changes.rename(input.value, faults))));
    fill(heading, form, faults);
    input.focus();
    input.setSelectionRange(input.value.length, input.value.length);
  };
  const rewording = h("button.link", { id: "reword", "aria-keyshortcuts": "e", "data-key": "reword", onclick: reword }, "Rename");
  const split = h("select", { "aria-label": "Split of this case", "data-key": "split", onchange: () => inTurn(() => changes.setSplit(split.value)) },
    SPLITS.map((name) => h("option", { selected: name === detail.split }, name)));
  const unanswerable = detail.outcome === "unanswerable";
  return [heading, h("div.group.actions",
    h("label", "Split", split), detail.id && rewording,
    !detail.answerable && action(unanswerable ? "It may have an answer" : "Mark as unanswerable", () => changes.setUnanswerable(!unanswerable), { "data-key": "unanswerable" }),
    detail.id && !overview.policy.length && action("Delete", changes.remove))];
}

/** Agree with the model's label that waits for review. */
export const agree = ({ review }, changes) => (review.draft ? changes.accept() : changes.grade(review.doc_id, review.grade));

/** What a model labelled and no person has checked: a draft, or else the next of its grades. */
function reviewView(detail, changes, placesIn) {
  const { draft, model, grade, waiting, passages } = detail.review;
  const what = draft ? "drafted this question. Does the marked text answer it?" : `graded this document ${grade}, “${GRADES[Math.max(0, Math.min(grade, 2))]}”.`;
  const key = (label, letter, act) => h("button", { "data-key": `review ${letter}`, "aria-keyshortcuts": letter, onclick: once(() => inTurn(act)) }, label, " ", h("kbd", letter));
  return h("section.card.review", { "aria-label": "Review" },
    h("p", badge("model-labelled", "warm"), ` ${model || "A model"} ${what}`, !draft && waiting > 1 && h("span.quiet", ` ${counted(waiting - 1, "more grade")} to review.`)),
    passages.map((shown) => passageCard(shown, { labelled: placesIn(shown.doc_id) })),
    changes && h("div.group",
      key(draft ? "Keep" : "Agree", "a", () => agree(detail, changes)),
      draft ? key("Throw away", "x", changes.remove) : GRADES.map((name, value) => key(name, String(value), () => changes.grade(detail.review.doc_id, value)))));
}

function missView(miss, place, request, read) {
  const { doc_id: docId, title, cause, evidence, quote, wanted } = miss;
  return h("li.miss",
    h("p", causeBadge(cause), " ", cause === "missing_source" ? docId : h("button.link", { onclick: () => read(docId), dir: "auto" }, title || docId)),
    quote && h("blockquote", { dir: "auto" }, quote),
    h("p.quiet", evidence, " ",
      wanted && h("button.link", { "data-key": `inspect ${place}`, onclick: () => inspect({ ...request, doc: wanted }, miss) }, "Look closer")),
    cause === "perception" && picture(docId, "The picture that was described wrongly"));
}

/** Where each relevant document stood under the baseline, and where it stands now. */
function movesView(moves) {
  const standing = (stood) => [stood?.rank ?? "–", stood ? (stood.cause ? causeBadge(stood.cause) : badge("found", "good")) : ""];
  return h("div.moves", table("Against the baseline", ["Against the baseline", "Rank before", "", "Rank now", ""],
    moves.map(({ title, doc_id: docId, before, after }) => [title || docId, ...standing(before), ...standing(after)])));
}

function labelsView({ grades, spans }, changes, read) {
  // The next row slides under the pointer, so the second click of a double click must do nothing.
  const remove = (what, act) => changes && action("Remove", act, { "aria-label": `Remove ${what}`, "data-key": `remove ${what}`, "data-then": "labels" });
  const row = (...cells) => h("li", h("span", cells.slice(0, -1)), cells.at(-1));
  const quoted = new Set(spans.map(({ label }) => label.doc_id));
  const gradeRow = ({ doc_id: docId, title, grade, unreviewed, model_grade: modelGrade }) =>
    row(badge(`grade ${grade}`, grade > 0 ? "good" : "plain"), " ", h("button.link", { onclick: () => read(docId), title: docId, dir: "auto" }, title || docId), " ",
      unreviewed ? badge("model-labelled", "warm") : modelGrade !== null && h("span.quiet", `the model gave ${modelGrade}`),
      !(quoted.has(docId) && grade === 1) && remove(`the grade of ${docId}`, () => changes.grade(docId, null)));
  const spanRow = ({ label, text, status, alternative }) =>
    row(alternative && h("span.quiet", "or "), badge(status === "found" ? "span" : `${status} span`, status === "found" ? "good" : "warm"), " ", h("q", { dir: "auto" }, text),
      remove(`the span ${text}`, () => changes.removeSpan(label)));
  return h("details.labels", { open: grades.length + spans.length <= 6, "data-key": "label list" },
    h("summary", { "data-key": "labels" }, `Labels: ${counted(grades.length, "document")}, ${counted(spans.length, "span")}`),
    h("ul", grades.map(gradeRow), spans.map(spanRow)));
}

function finder(words, find) {
  const input = h("input", { type: "search", value: words, "aria-label": "Find the answer", placeholder: "Find the answer by its words or title", "data-key": "find", autocomplete: "off" });
  const form = h("form.line", input, h("button", { "data-key": "find button" }, "Find"),
    words && h("button", { type: "button", "data-key": "find back", "data-then": "find", onclick: () => find("") }, "Back to the hits"));
  onSubmit(form, () => find(input.value.trim()));
  return form;
}

/** `changes` is null if the cases cannot be changed. `find` asks for the case again, with the passages that some words find. */
export function caseView(detail, { overview, settings, changes, words, find }) {
  const { ranking, misses, found } = detail;
  const placesIn = (docId) => detail.spans.filter(({ label }) => label.doc_id === docId).flatMap(({ places }) => places);
  const read = (docId, layers = {}) => openReader(docId, { ...layers, labelled: placesIn(docId) }, changes?.tools(docId));
  const context = { request: { ...settings, where: [...settings.where, ...detail.own_rules], q: detail.query, history: detail.history.length ? JSON.stringify(detail.history) : "" }, colourOf: palette(ranking.hits), scale: Math.max(...ranking.hits.map(extent)) };
  const extras = (hit) => {
    const grade = detail.grades.find((each) => each.doc_id === hit.doc_id)?.grade;
    return {
      labelled: placesIn(hit.doc_id),
      badges: grade !== undefined && (grade > 0 ? badge("relevant", "good") : badge("not relevant")),
      tools: changes?.tools(hit.doc_id, hit),
      read: (layers) => read(hit.doc_id, layers),
    };
  };
  const measures = Object.entries(detail.measures).filter(([name]) => !name.startsWith("Words"));
  const hits = () => [
    ranking.hits.length > 0 && h("p.quiet", counted(ranking.hits.length, "hit"), ". ",
      changes ? `Grade them, or select the words that answer. Each label is saved to ${overview.labels_file}.` : "To label them, start the server with --cases FILE."),
    caveats(ranking, overview),
    h("ol.hits", ranking.hits.map((hit) => hitCard(hit, context, extras(hit)))),
  ];
  const finds = () => [
    h("p.quiet", `${counted(found.length, "passage")} found by “${words}”. These are not the question's hits.`),
    h("ol.hits", found.map((hit) => h("li", passageCard(hit, extras(hit))))),
  ];
  return [
    h("div.card",
      detail.history.length > 0 && h("ol.turns", { "aria-label": "Earlier turns" }, detail.history.map(({ role, content }) => h("li.quiet", { dir: "auto" }, h("strong", `${role}: `), content))),
      questionView(detail, changes, overview),
      detail.review && reviewView(detail, changes, placesIn),
      h("p.group.quiet", !misses.length && outcomeBadges(detail), measures.map(([name, value]) => h("span", `${name} ${fixed(value, 2)}`)),
        h("span", `${counted(detail.words, "word")} read`), detail.own_rules.map((rule) => h("span.chip.locked", { title: "This case's own policy" }, rule))),
      detail.leaks.length > 0 && h("p.problem", `It was given what it forbids: ${detail.leaks.join(", ")}.`),
      detail.unsupported_hit && h("p.notice", "No document answers this question, and still something ranks first: a hit is not an answer."),
      detail.moves.length > 0 && movesView(detail.moves),
      misses.length > 0 && h("ul.misses", { "aria-label": "Misses" }, misses.map((miss, place) => missView(miss, place, context.request, read))),
      labelsView(detail, changes, read)),
    changes && finder(words, find),
    found ? finds() : hits(),
  ];
}
