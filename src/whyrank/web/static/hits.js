// One hit, or one passage, as a card.

import { get } from "./api.js";
import { fill, fixed, h, problem } from "./dom.js";
import { hasSteps, journey } from "./journey.js";
import { excerpt } from "./passage.js";
import { picture } from "./pictures.js";
import { openReader } from "./reader.js";
import { arithmetic, bars } from "./score.js";

const SHOWN_FIELDS = 6;
const SHOWN_TERMS = 20;

function fields({ metadata }) {
  const shown = Object.entries(metadata).filter(([name]) => name !== "superseded_by").slice(0, SHOWN_FIELDS);
  const spelt = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return shown.map(([name, value]) => h("span.field", `${name}: ${spelt(value)}`));
}

/** The bars, which open to the arithmetic. `request` is that of the search. */
function scoreOf(hit, { request, scale, colourOf }) {
  const body = h("div");
  const show = (explanation) => (explanation.id
    ? fill(body, hasSteps(explanation.stages) && journey(explanation.stages), arithmetic(explanation, hit.words))
    : fill(body, h("p.quiet", explanation.why)));
  const load = () => get("lab/explain", { ...request, doc: hit.id }).then(show).catch((error) => fill(body, problem(error)));
  return h("details.score", { ontoggle: (event) => event.target.open && load() },
    h("summary", { "data-key": `score ${hit.id}` }, bars(hit, scale, colourOf), h("span.opener", "Arithmetic")), body);
}

/** What every card has. `badges` go beside the title, and `read` opens the document with the layers that it is given. */
function parts(shown, { badges = null, labelled = [], read = (layers) => openReader(shown.doc_id, layers) }) {
  const { doc_id: docId, title, citation, metadata, matches } = shown;
  const onclick = () => read({ match: matches, chunk: [[shown.start, shown.end]], best: matches.filter(([from]) => from === shown.best) });
  return [
    h("h3", h("button.link", { onclick, title: "Read the whole document", "data-key": `read ${shown.id}`, dir: "auto" }, title || docId), badges),
    h("p.source", title && !citation.startsWith(docId) && h("span", docId), citation !== (title || docId) && h("span", citation), fields(shown)),
    metadata.superseded_by && h("p.notice", `Outdated: superseded by ${metadata.superseded_by}.`),
    shown.header && h("p.source", { dir: "auto" }, shown.header),
    metadata.kind === "picture" && picture(docId, shown.text),
    excerpt(shown, { match: matches, labelled }),
  ];
}

/** `extras.tools` go below the score. */
export function hitCard(hit, context, extras = {}) {
  const [heading, ...body] = parts(hit, extras);
  return h("li.card.hit", { "data-id": hit.id },
    h("header", h("span.rank", hit.rank), heading,
      h("span.total", { title: "A score orders the hits of one search. It is no probability." }, fixed(hit.score))),
    body, hit.twins?.length > 0 && h("p.quiet", `It stands for its copies too: ${hit.twins.map((copy) => copy.citation).join("; ")}`),
    scoreOf(hit, context), extras.tools);
}

/** A passage that is shown for its text, without a rank or a score. */
export const passageCard = (shown, extras = {}) => h("div.card.hit", { "data-id": shown.id }, parts(shown, extras), extras.tools);

/** What to know before reading the hits. */
export function caveats({ support = null, reason = null, unknown_terms: unknown = [], corrections = {}, suggestions = {}, dropped = [], approximate = false, hits }, overview) {
  const instead = Object.entries(corrections).map(([typed, searched], at) => [at > 0 && ", ", h("strong", h("bdi", searched)), " instead of ", h("bdi", typed)]);
  const meant = Object.values(suggestions);
  return [
    support?.weak && hits.length > 0 && h("p.notice.weak", h("strong", "The documents may have no answer"), ` (weak support): ${support.why}.`),
    instead.length > 0 && h("p.note", "Searched ", instead, "."),
    reason && h(hits.length ? "p.notice" : "p.empty", (hits.length ? "" : "No hits. ") + (overview.reasons[reason] ?? reason)),
    unknown.length > 0 && h("p.notice", "Unknown here: ", h("strong", unknown.slice(0, SHOWN_TERMS).join(", ")), ".",
      hits.length > 0 && " A hit may lack the very thing that you asked for.",
      meant.length > 0 && [" Did you mean ", h("strong", meant.join(", ")), "? The stage ", h("code", "spell"), " searches for that."]),
    approximate && h("p.quiet", "This search was approximate, and may have passed over a better hit."),
    dropped.map((line) => h("p.notice", line[0].toUpperCase() + line.slice(1))),
  ];
}
