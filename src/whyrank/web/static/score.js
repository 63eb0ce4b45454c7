// A score as bars by term, and as arithmetic.

import { fixed, h, table } from "./dom.js";

const COLOURS = 8;

/** Gives each term one colour across all the hits on the page. */
export function palette(hits) {
  const terms = [...new Set(hits.flatMap((hit) => hit.terms.map(({ term }) => term)))];
  return (term) => (terms.includes(term) ? `var(--term-${terms.indexOf(term) % COLOURS})` : "var(--faint)");
}

/** A hit lists only its largest terms. The rest is drawn too, so that the bars add up to the score. */
function parts(hit) {
  const rest = hit.terms.reduce((left, { score }) => left - score, hit.score);
  return Math.abs(rest) > 1e-9 ? [...hit.terms, { term: hit.terms.length ? "the rest" : "score", score: rest }] : hit.terms;
}

export const extent = (hit) => parts(hit).reduce((sum, { score }) => sum + Math.abs(score), 0);

/** `scale` is the extent that fills the width. */
export function bars(hit, scale, colourOf) {
  const piece = ({ term, score }) => h(score < 0 ? "span.negative" : "span", {
    title: `${hit.words[term] ?? term} ${fixed(score)}`,
    style: { width: `${(100 * Math.abs(score)) / scale}%`, "background-color": colourOf(term) },
  });
  const key = ({ term, score }) => h("span.key", h("i", { style: { background: colourOf(term) } }), h("bdi", hit.words[term] ?? term), " ", h("b", fixed(score, 2)));
  return [h("span.bars", { "aria-hidden": "true" }, parts(hit).map(piece)), h("span.legend", parts(hit).map(key))];
}

export function arithmetic({ terms, steps, score }, words = {}) {
  const counts = terms.some(({ df }) => df);
  const row = (term) => [
    [h("bdi", { title: `Indexed as ${term.term}` }, words[term.term] ?? term.term), term.source !== "query" && h("small.quiet", ` +${term.source}`)],
    ...(counts ? [Number(term.tf.toFixed(4)), term.df, fixed(term.idf)] : []),
    h("td.working", term.working),
    fixed(term.score, 6),
  ];
  const total = ["Score", ...(counts ? ["", "", ""] : []), "", h("strong", fixed(score, 6))];
  const head = ["Term", ...(counts ? ["tf", "df", "idf"] : []), "Product", "Part"];
  return h("div.arithmetic", table("Arithmetic", head, [...terms.map(row), total]), h("pre", steps.join("\n")));
}
