// One case: its misses, its labels and its hits.

import { causeBadge } from "./causes.js";
import { suggestIds } from "./controls.js";
import { badge, counted, fixed, h, onSubmit } from "./dom.js";
import { caveats, hitCard } from "./hits.js";
import { labeller } from "./labelling.js";
import { picture } from "./pictures.js";
import { openReader } from "./reader.js";
import { extent, palette } from "./score.js";

export const outcomeBadges = ({ outcome, causes, split, unsupported_hit: unsupported }) => [
  outcome === "missed" ? causes.map(causeBadge) : badge(outcome, outcome === "found" ? "good" : "plain"),
  unsupported && badge("unsupported hit", "warm"),
  split !== "dev" && badge(split),
];

const missView = ({ doc_id: docId, cause, evidence, quote }, read) =>
  h("li.miss",
    h("p", causeBadge(cause), " ", h("button.link", { onclick: () => read(docId) }, docId)),
    quote && h("blockquote", { dir: "auto" }, quote),
    h("p.quiet", evidence),
    cause === "perception" && picture(docId, "The picture that was described wrongly"));

function labelsView({ relevant, spans }, labels, read) {
  const remove = (what, onclick) => labels && h("button.link", { "aria-label": `Remove ${what}`, onclick }, "Remove");
  const row = (...cells) => h("li", h("span", cells.slice(0, -1)), cells.at(-1));
  const grades = relevant.map(([docId, grade]) =>
    row(badge(`grade ${grade}`, grade > 0 ? "good" : "plain"), " ", h("button.link", { onclick: () => read(docId) }, docId),
      remove(`the grade of ${docId}`, () => labels.grade(docId, null))));
  const quotes = spans.map(({ label, text, status }) =>
    row(badge(status === "found" ? "span" : `${status} span`, status === "found" ? "good" : "warm"), " ", h("q", { dir: "auto" }, text),
      remove(`the span ${text}`, () => labels.removeSpan(label))));
  const input = suggestIds(h("input", { list: "document-ids", placeholder: "Another document's id", "aria-label": "Another document's id", autocomplete: "off", required: true }));
  const form = h("form.group", input, h("button", "Read and label"));
  onSubmit(form, () => read(input.value.trim()));
  const summary = `Labels: ${counted(grades.length, "document")}, ${counted(quotes.length, "span")}`;
  return h("details.labels", { open: grades.length + quotes.length <= 6 }, h("summary", summary), h("ul", grades, quotes), labels && form);
}

/** `asked` names the case to the server; `saved` is called after each new label. */
export function caseView(detail, { overview, asked, settings, saved }) {
  const { ranking, misses } = detail;
  const quoted = new Set(detail.spans.map(({ label }) => label.doc_id));
  const labels = overview.labels_file && labeller(asked, new Map(detail.relevant), quoted, overview.labels_file, saved);
  const placesIn = (docId) => detail.spans.filter(({ label }) => label.doc_id === docId).flatMap(({ places }) => places);
  const read = (docId, layers = {}) => openReader(docId, { ...layers, labelled: placesIn(docId) }, labels && labels.tools(docId));
  const context = {
    route: "lab/explain", request: { ...settings, q: detail.query },
    colourOf: palette(ranking.hits), scale: Math.max(...ranking.hits.map(extent)),
  };
  const card = (hit) => {
    const grade = new Map(detail.relevant).get(hit.doc_id);
    return hitCard(hit, context, {
      labelled: placesIn(hit.doc_id),
      badges: grade !== undefined && (grade > 0 ? badge("relevant", "good") : badge("not relevant")),
      tools: labels && labels.tools(hit.doc_id, hit),
      read: () => read(hit.doc_id, { match: hit.matches, chunk: [[hit.start, hit.end]] }),
    });
  };
  const measures = Object.entries(detail.measures).filter(([name]) => !name.startsWith("Words"));
  return [
    h("div.card",
      h("h2.question", { dir: "auto" }, detail.query),
      h("p.group.quiet", !misses.length && outcomeBadges(detail), measures.map(([name, value]) => h("span", `${name} ${fixed(value, 2)}`)),
        h("span", `${counted(detail.words, "word")} read`)),
      detail.unsupported_hit && h("p.notice", "No document answers this question, and still something ranks first: a hit is not an answer."),
      misses.length > 0 && h("ul.misses", { "aria-label": "Misses" }, misses.map((miss) => missView(miss, read))),
      labelsView(detail, labels, read)),
    ranking.hits.length > 0 && h("p.quiet", counted(ranking.hits.length, "hit"), ". ",
      labels ? `Grade them, or select the words that answer. Each label is saved to ${overview.labels_file}.` : "To label them, start the server with --cases FILE."),
    caveats(ranking, overview),
    h("ol.hits", ranking.hits.map(card)),
  ];
}
