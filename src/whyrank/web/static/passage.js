// A passage as its document looks, with spans marked. The server's offsets count code points; a string's UTF-16 units.

import { h } from "./dom.js";

const EXCERPT = 640;
const BEFORE = 80;
const STYLES = { code: "code", strong: "strong", em: "em", link: "span.linked" };
const length = (text) => Array.from(text).length;

/** The text and start of what each passage on the page was drawn from, so that a selection can be quoted exactly. */
const sources = new WeakMap();

/** A function that draws a run of text, cut wherever a span of `layers` starts or ends. */
function marker(layers) {
  const spans = Object.entries(layers).flatMap(([name, list]) => list.map(([from, to]) => [from, to, name]));
  return ([text, start, style]) => {
    const points = Array.from(text);
    const over = start < 0 ? [] : spans.filter(([from, to]) => from < start + points.length && start < to);
    const inside = over.flatMap(([from, to]) => [from - start, to - start]).filter((at) => at > 0 && at < points.length);
    const cuts = [...new Set([0, ...inside, points.length])].sort((one, other) => one - other);
    const pieces = cuts.slice(1).map((to, at) => {
      const names = new Set(over.filter(([from, end]) => from <= start + cuts[at] && start + to <= end).map((span) => span[2]));
      return h([names.has("match") ? "mark" : "span", ...names].join("."), { "data-at": start >= 0 && start + cuts[at] }, points.slice(cuts[at], to).join(""));
    });
    return style ? h(STYLES[style], pieces) : pieces;
  };
}

/** Neighbouring rows become one table. */
function drawn(blocks, draw) {
  const nodes = [];
  for (const [kind, cells, bullet] of blocks) {
    const filled = cells.map((runs) => runs.map(draw));
    if (kind === "row" || kind === "header") {
      if (!nodes.at(-1)?.matches(".scroll")) nodes.push(h("div.scroll", h("table", h("tbody"))));
      nodes.at(-1).querySelector("tbody").append(h("tr", filled.map((cell) => h(kind === "row" ? "td" : "th", cell))));
    } else if (kind === "code") nodes.push(h("pre", filled.map((line, at) => [at > 0 && "\n", line])));
    else nodes.push(h(`p.${kind}`, { dir: "auto", "data-marker": bullet.trim() || null, style: { "--depth": bullet.search(/\S|$/) } }, filled));
  }
  return nodes;
}

/** `shown` has a `text`, its `start` and its `blocks`. `layers` maps a class to its spans, which may overlap others. */
export function passage(shown, layers, blocks = shown.blocks) {
  const node = h("div.passage", { "data-doc": shown.doc_id }, drawn(blocks, marker(layers)));
  sources.set(node, shown);
  return node;
}

/** The blocks' text from one offset to another. A row, and a line of code, stays whole. */
function within(blocks, from, to) {
  const touches = ([text, start]) => start < to && from < start + length(text);
  const clipped = ([text, start, style]) => [Array.from(text).slice(Math.max(0, from - start), to - start).join(""), Math.max(from, start), style];
  return blocks.flatMap(([kind, cells, bullet]) => {
    const kept = kind === "header" || kind === "row" ? cells : cells.filter((runs) => runs.some(touches));
    if (kind !== "header" && !kept.flat().some(touches)) return [];
    return [[kind, ["header", "row", "code"].includes(kind) ? kept : [kept[0].filter(touches).map(clipped)], bullet]];
  });
}

/** A hit's text. A long one is shown from just before its best match, until it is unfolded. */
export function excerpt(hit, layers) {
  const points = Array.from(hit.text);
  if (points.length < 1.4 * EXCERPT) return h("div.text", passage(hit, layers));
  const first = (layers.labelled.find(([from]) => from >= hit.start && from < hit.end)?.[0] ?? hit.best) - hit.start;
  const afterSpace = (at) => at + points.slice(at, at + 20).indexOf(" ") + 1;
  const from = first > 2 * BEFORE ? afterSpace(Math.min(first - BEFORE, points.length - EXCERPT)) : 0;
  const to = afterSpace(from + EXCERPT);
  const unfold = () => {
    whole.replaceChildren(passage(hit, layers));
    whole.focus();
  };
  const whole = h("div.text", { tabindex: -1 },
    from > 0 && "… ", passage(hit, layers, within(hit.blocks, hit.start + from, hit.start + to)), to < points.length && "… ",
    h("button.link", { onclick: unfold }, "Show all"));
  return whole;
}

/** The span that is selected, if the selection touches exactly one passage inside `holder`. */
export function selectedSpan(holder) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const touched = [...holder.querySelectorAll(".passage")].filter((node) => range.intersectsNode(node));
  if (touched.length !== 1) return null;
  const chosen = [...touched[0].querySelectorAll("[data-at]")].filter((piece) => range.intersectsNode(piece)).flatMap((piece) => {
    const before = (container, offset) => {
      const part = new Range();
      part.selectNodeContents(piece);
      const side = part.comparePoint(container, offset);
      if (side === 0) part.setEnd(container, offset);
      return Number(piece.dataset.at) + (side < 0 ? 0 : length(part.toString()));
    };
    const [from, to] = [before(range.startContainer, range.startOffset), before(range.endContainer, range.endOffset)];
    return from < to ? [from, to] : [];
  });
  const { doc_id: docId, text, start: first } = sources.get(touched[0]);
  const words = chosen.length ? Array.from(text).slice(Math.max(0, chosen[0] - first), chosen.at(-1) - first).join("") : "";
  const [quote, start] = [words.trim(), Math.max(first, chosen[0]) + words.length - words.trimStart().length];
  return quote ? { doc_id: docId, start, end: start + length(quote), quote } : null;
}
