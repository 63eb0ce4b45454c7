// A learned ranking, step by step: token vectors, their mean, and the products that sum to each score.

import { fixed, h, table } from "./dom.js";
import { caveats } from "./hits.js";

const COORDINATES = 8;
const shown = (vector) => vector.slice(0, COORDINATES);

/** Makes cells that are tinted by sign, and by size among these vectors. */
function tinter(vectors) {
  const largest = Math.max(1e-9, ...vectors.flatMap(shown).map(Math.abs));
  return (vector) => shown(vector).map((value) =>
    h(value < 0 ? "td.heat.below" : "td.heat", { style: { "--heat": `${(45 * Math.abs(value)) / largest}%` } }, fixed(value, 3)));
}

export function vectorTables({ query, tokens, mean, chunks, ...rest }, overview) {
  if (!query) return h("p.quiet", "Type a query to see its tokens' vectors, and how they rank the chunks.");
  const numbered = (name) => shown(mean).map((_, at) => `${name}${at + 1}`);
  const hidden = mean.length - shown(mean).length;
  const tint = tinter([mean, ...tokens.map(({ vector }) => vector)]);
  const [tintMean, tintProducts] = ["mean", "products"].map((name) => tinter(chunks.map((chunk) => chunk[name])));
  const name = (chunk) => h("span.chunk-name", { title: `${chunk.id}: ${chunk.text}` }, h("span.rank", chunk.rank), " ", h("bdi", chunk.text));
  const others = (chunk) => (hidden ? [fixed(chunk.products.slice(COORDINATES).reduce((sum, product) => sum + product), 3)] : []);
  return [
    caveats({ ...rest, hits: chunks }, overview),
    h("h3", "1. Each token of ", h("q", query), " has a vector. The query's is their mean."),
    hidden > 0 && h("p.quiet", `The tables show ${COORDINATES} of the ${mean.length} coordinates. Parameters gives them all.`),
    h("div.narrow", table("Token vectors", ["Token", "Count", ...numbered("q")], [
      ...tokens.map(({ token, count, vector }) => [h("bdi", token), count, ...tint(vector)]),
      [h("strong", "Mean"), "", ...tint(mean)],
    ])),
    h("h3", "2. Each chunk has a mean too. Its products with the query's mean add up to its score."),
    h("div.ranks", table("Products and ranks", ["Rank and chunk", ...numbered("c"), "", ...numbered("q").map((q) => `${q}×c${q.slice(1)}`), ...(hidden ? ["others"] : []), "Score"],
      chunks.map((chunk) => [name(chunk), ...tintMean(chunk.mean), "", ...tintProducts(chunk.products), ...others(chunk), h("strong", fixed(chunk.score))]))),
  ];
}
