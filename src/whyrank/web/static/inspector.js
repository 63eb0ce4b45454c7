// A missed passage up close: its way through the stages, the passage that beat it, and the remedies.

import { get, newestOnly } from "./api.js";
import { causeBadge } from "./causes.js";
import { badge, byId, dialogById, fill, fixed, h, problem, signed, table } from "./dom.js";
import { passageCard } from "./hits.js";
import { journey } from "./journey.js";
import { remediesView } from "./remedies.js";
import { arithmetic } from "./score.js";
import { showDialog } from "./state.js";

const dialog = dialogById("inspector");
const lane = newestOnly(byId("inspector-body"));

export const verdictBadge = ({ cause, rank }) => (cause ? causeBadge(cause) : badge(`returned at rank ${rank}`, "good"));

export const lacking = (terms) => terms.length > 0 && h("p.lacking", "It lacks ", terms.map((term) => [badge(term, "warm"), " "]));

function gapTable({ explanation, rival, passage }) {
  const { terms, why } = explanation.gap;
  const words = { ...rival.passage.words, ...passage.words };
  const widest = Math.max(1e-9, ...terms.map(({ gap }) => Math.abs(gap)));
  const bar = (lead) => h("span.lead", h(lead < 0 ? "i.behind" : "i", { style: { width: `${(50 * Math.abs(lead)) / widest}%` } }));
  const row = ({ term, score, other_score: other, gap }) => [h("bdi", words[term] ?? term), fixed(score), fixed(other), signed(gap, 4), bar(gap)];
  const scores = [explanation.score, rival.explanation.score];
  const total = [h("strong", "Score"), ...scores.map((score) => h("strong", fixed(score))), h("strong", signed(explanation.gap.score, 4)), ""];
  return h("div.gaps", table("The gap, term by term", ["Term", "This", "The other", "Gap", ""], [...terms.map(row), total]), h("p.quiet", why));
}

function side(heading, { explanation, passage, lacks }) {
  return h("section.stack", heading, passageCard(passage), lacking(lacks),
    h("details", h("summary.quiet", "Arithmetic"), arithmetic(explanation, passage.words)));
}

function view(found, request, miss) {
  const { explanation, passage, rival, hits, k } = found;
  const verdict = h("p", verdictBadge({ ...explanation, ...miss }), " ", miss?.evidence ?? explanation.why);
  if (!passage) return verdict;
  const choice = h("select", { "aria-label": "The other passage", "data-key": "rival", onchange: () => load({ ...request, against: choice.value }, miss) },
    hits.map(({ id, rank, title }) => h("option", { value: id, selected: id === rival?.passage.id }, `Rank ${rank}: ${title}`)));
  return [
    verdict,
    h("div", journey(explanation.stages, { k, rival: rival?.explanation.stages }), h("p.quiet", "Its rank and score after each stage. The ranks that are returned are shaded.")),
    h("div.pair", side(h("h3.side", h("i.own"), "This passage"), found), rival && side(h("h3.side", h("i.rival"), "Beside", choice), rival)),
    rival && gapTable(found),
    (miss ?? explanation).cause && remediesView(explanation.remedies, () => dialog.close()),
  ];
}

function load(request, miss) {
  const body = byId("inspector-body");
  lane((signal) => get("lab/why", request, signal), (found) => fill(body, view(found, request, miss)), (error) => fill(body, problem(error)));
}

/** `request` holds the settings, the query `q` and the passage `doc`. A case's `miss` knows its cause best. */
export function inspect(request, miss = null) {
  byId("inspector-title").textContent = request.q;
  fill(byId("inspector-body"), h("p.empty", "Following the passage…"));
  showDialog(dialog);
  load(request, miss && { cause: miss.cause, evidence: miss.evidence });
}
