// A document's text with spans marked. The server's offsets count code points; a string's count UTF-16 units.

import { h } from "./dom.js";

const EXCERPT = 420;
const LEAD = 80;
const length = (text) => Array.from(text).length;

const SHAPES = { gap: /\r?\n(?:[ \t]*\r?\n)+/g, heading: /^#{1,6} .*/gm };

/** Blank lines and Markdown headings. They are only styled: the text stays whole, so that a selection has offsets. */
function shapes(text) {
  return Object.entries(SHAPES).flatMap(([name, pattern]) => {
    let [units, points] = [0, 0];
    return [...text.matchAll(pattern)].map((match) => {
      points += length(text.slice(units, match.index));
      units = match.index;
      return [points, points + length(match[0]), name];
    });
  });
}

/** `text` begins at `start` of the document. `layers` maps a class to its spans, which may overlap others. */
export function passage(docId, text, start, layers) {
  const points = Array.from(text);
  const marked = Object.entries(layers).flatMap(([name, list]) => list.map(([from, to]) => [from - start, to - start, name]));
  const spans = [...marked, ...shapes(text)];
  const inside = spans.flatMap(([from, to]) => [from, to]).filter((at) => at > 0 && at < points.length);
  const cuts = [...new Set([0, ...inside, points.length])].sort((one, other) => one - other);
  const waiting = spans.sort((one, other) => other[0] - one[0]);
  let open = [];
  const pieces = cuts.slice(1).map((to, at) => {
    while (waiting.length && waiting.at(-1)[0] <= cuts[at]) open.push(waiting.pop());
    open = open.filter((span) => to <= span[1]);
    const names = new Set(open.map((span) => span[2]));
    const piece = points.slice(cuts[at], to).join("");
    return names.size ? h([names.has("match") ? "mark" : "span", ...names].join("."), piece) : piece;
  });
  return h("span.passage", { "data-doc": docId, "data-start": start }, pieces);
}

/** A hit's text. A long one is shown from just before its best match, until it is unfolded. */
export function excerpt(hit, layers) {
  const points = Array.from(hit.text);
  const whole = () => passage(hit.doc_id, hit.text, hit.start, layers);
  if (points.length < 1.4 * EXCERPT) return h("p.text", { dir: "auto" }, whole());
  const first = (layers.labelled.find(([from]) => from >= hit.start && from < hit.end)?.[0] ?? hit.best) - hit.start;
  const afterSpace = (at) => at + points.slice(at, at + 20).indexOf(" ") + 1;
  const from = first > 2 * LEAD ? afterSpace(Math.min(first - LEAD, points.length - EXCERPT)) : 0;
  const to = afterSpace(from + EXCERPT);
  const unfold = () => {
    paragraph.replaceChildren(whole());
    paragraph.focus();
  };
  const paragraph = h("p.text", { dir: "auto", tabindex: -1 },
    from > 0 && "… ",
    passage(hit.doc_id, points.slice(from, to).join(""), hit.start + from, layers),
    to < points.length && "… ",
    h("button.link", { onclick: unfold }, "Show all"));
  return paragraph;
}

/** The span that is selected, if the selection touches exactly one passage inside `within`. */
export function selectedSpan(within) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const touched = [...within.querySelectorAll(".passage")].filter((node) => range.intersectsNode(node));
  if (touched.length !== 1) return null;
  const [node] = touched;
  const before = (container, offset) => {
    const lead = new Range();
    lead.selectNodeContents(node);
    const side = lead.comparePoint(container, offset);
    if (side === 0) lead.setEnd(container, offset);
    return side < 0 ? "" : lead.toString();
  };
  const lead = before(range.startContainer, range.startOffset);
  const chosen = before(range.endContainer, range.endOffset).slice(lead.length);
  const quote = chosen.trim();
  const start = Number(node.dataset.start) + length(lead) + chosen.length - chosen.trimStart().length;
  return quote ? { doc_id: node.dataset.doc, start, end: start + length(quote), quote } : null;
}
