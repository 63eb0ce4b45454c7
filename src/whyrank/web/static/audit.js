// The Audit tab: what is wrong with the documents themselves, each finding with its passages.

import { badge, counted, h } from "./dom.js";
import { setUpJob } from "./job.js";
import { openReader } from "./reader.js";
import { update } from "./state.js";

const OPEN_EXAMPLES = 3;

function exampleView({ doc_id: docId, start, end, citation, text, note }) {
  const read = () => openReader(docId, end ? { chunk: [[start, end]] } : {});
  return h("li.miss",
    h("p", docId ? h("button.link", { onclick: read }, citation || docId) : citation, note && h("span.quiet", ` ${note}`)),
    text && h("blockquote", { dir: "auto" }, text));
}

const findingView = ({ finding, summary, remedy, examples }) =>
  h("section.card.finding", { "data-finding": finding },
    h("h2", summary),
    h("p", remedy),
    h("ul.stack", examples.slice(0, OPEN_EXAMPLES).map(exampleView)),
    examples.length > OPEN_EXAMPLES &&
      h("details", h("summary.quiet", "More examples"), h("ul.stack", examples.slice(OPEN_EXAMPLES).map(exampleView))));

function gapView({ subject, count, down, verdict, place, examples, summary }) {
  const question = ({ query, count: times }) =>
    h("li", h("button.link", { dir: "auto", onclick: () => update({ tab: "search", q: query, earlier: [], doc: place?.doc_id ?? "" }) }, query), h("span.quiet", ` ${counted(times, "time")}`));
  return h("li.miss",
    h("p", h("strong", { dir: "auto" }, subject), " ", verdict === "lacking" ? badge("not in the documents", "warm") : badge("missed by search", "bad"),
      h("span.quiet", ` asked ${counted(count, "time")}`, down > 0 && `, ${down} thumbs down`)),
    h("p", summary, " ", place && h("button.link", { onclick: () => openReader(place.doc_id) }, "Read it")),
    h("ul", examples.map(question)));
}

const gapsView = (gaps, queries, failing) => h("section.card.gaps-found",
  h("h2", `${failing.toLocaleString("en")} of ${counted(queries, "logged question")} were served badly`), h("ol.stack", gaps.map(gapView)));

const view = ({ result: { findings, passed, gaps, queries, failing } }) => [
  queries > 0 && gapsView(gaps, queries, failing),
  findings.length ? findings.map(findingView) : h("p.empty", "The audit found nothing to mend."),
  passed.length > 0 && h("p.quiet", `Looked for and not found: ${passed.join(", ").replaceAll("_", " ")}.`),
];

export const setUpAudit = (overview) => setUpJob("audit", overview, { label: "Audit", request: () => ({}), view });
