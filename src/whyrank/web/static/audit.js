// The Audit tab: what is wrong with the documents themselves, each finding with its passages.

import { h } from "./dom.js";
import { setUpJob } from "./job.js";
import { openReader } from "./reader.js";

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

const view = ({ result: { findings, passed } }) => [
  findings.length ? findings.map(findingView) : h("p.empty", "The audit found nothing to mend."),
  passed.length > 0 && h("p.quiet", `Looked for and not found: ${passed.join(", ").replaceAll("_", " ")}.`),
];

export const setUpAudit = (overview) => setUpJob("audit", overview, { label: "Audit", request: () => ({}), view });
