// One hit as a card.

import { get } from "./api.js";
import { fill, fixed, h, problem } from "./dom.js";
import { excerpt } from "./passage.js";
import { picture } from "./pictures.js";
import { openReader } from "./reader.js";
import { arithmetic, bars } from "./score.js";

const SHOWN_FIELDS = 6;

function fields({ metadata }) {
  const shown = Object.entries(metadata).filter(([name]) => name !== "superseded_by").slice(0, SHOWN_FIELDS);
  const spelt = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return shown.map(([name, value]) => h("span.field", `${name}: ${spelt(value)}`));
}

/** The bars, which open to the arithmetic. `request` is that of the search. */
function scoreOf(hit, { request, scale, colourOf, route = "explain" }) {
  const body = h("div");
  const load = () => get(route, { ...request, doc: hit.id })
    .then((explanation) => fill(body, explanation.id ? arithmetic(explanation) : h("p.quiet", explanation.why)))
    .catch((error) => fill(body, problem(error)));
  return h("details.score", { ontoggle: (event) => event.target.open && load() },
    h("summary", { "data-key": `score ${hit.id}` }, bars(hit, scale, colourOf), h("span.opener", "Arithmetic")), body);
}

/** `badges` go beside the title, and `tools` below the score. */
export function hitCard(hit, context, { badges = null, tools = null, labelled = [], read = null } = {}) {
  const { superseded_by: successor, kind } = hit.metadata;
  const open = read ?? (() => openReader(hit.doc_id, { match: hit.matches, chunk: [[hit.start, hit.end]] }));
  return h("li.card.hit", { "data-id": hit.id },
    h("header",
      h("span.rank", hit.rank),
      h("h3", h("button.link", { onclick: open, title: "Read the whole document", "data-key": `read ${hit.id}`, dir: "auto" }, hit.title || hit.doc_id), badges),
      h("span.total", { title: "A score orders the hits of one search. It is no probability." }, fixed(hit.score))),
    h("p.source", hit.title && !hit.citation.startsWith(hit.doc_id) && h("span", hit.doc_id), hit.citation !== (hit.title || hit.doc_id) && h("span", hit.citation), fields(hit)),
    successor && h("p.notice", `Outdated: superseded by ${successor}.`),
    kind === "picture" && picture(hit.doc_id, hit.text),
    excerpt(hit, { match: hit.matches, labelled }),
    scoreOf(hit, context),
    tools);
}

/** What to know before reading the hits. */
export function caveats({ reason = null, unknown_terms: unknown = [], hits }, overview) {
  return [
    reason && h(hits.length ? "p.notice" : "p.empty", (hits.length ? "" : "No hits. ") + (overview.reasons[reason] ?? reason)),
    unknown.length > 0 && h("p.notice", "Unknown here: ", h("strong", unknown.slice(0, 20).join(", ")), ".",
      hits.length > 0 && " A hit may lack the very thing that you asked for."),
  ];
}
