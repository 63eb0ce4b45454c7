// A passage's way through the stages of a method: its rank at each, on a logarithmic track.

import { fixed, h, svg } from "./dom.js";
import { short } from "./pipeline.js";

const SHORTEST_TRACK = 20;
const roles = {};

export const learnStages = (stages) => Object.assign(roles, stages);

/** The rows to draw: the query as typed before a rewriter, and each retriever that a stage fuses before that stage. */
function steps(stages) {
  const [first] = stages;
  const typed = roles[first?.stage]?.role === "rewriter" ? [{ stage: "as typed", rank: first.rank_before, score: null, minor: true }] : [];
  return [...typed, ...stages.flatMap((stage) => [...stage.sides.map((side) => ({ ...side, minor: true, side: true })), stage])];
}

export const hasSteps = (stages) => steps(stages).length > 1;

/** The first `k` ranks are shaded. `rival` holds the stages of another passage, which is drawn hollow. */
export function journey(own, { k = 0, rival: other = [] } = {}) {
  const [stages, rival] = [steps(own), steps(other)];
  const last = 1.5 * Math.max(SHORTEST_TRACK, k, ...[...stages, ...rival].map(({ rank }) => rank ?? 0));
  const along = (rank) => `${(100 * Math.log(rank)) / Math.log(last)}%`;
  const dot = (kind, rank) => rank && h(`i.${kind}`, { style: { left: along(rank) }, title: `Rank ${rank}` });
  const link = (from, to) => from?.rank && to.rank && !to.side && !from.side && svg("svg", {}, svg("line", { x1: along(from.rank), x2: along(to.rank), y1: 0, y2: "100%" }));
  const step = ({ stage, rank, score, minor }, place) => h("li",
    h(minor ? "span.quiet" : "code", short(stage)),
    h("span.track", { "aria-hidden": "true" }, k > 0 && h("span.within", { style: { width: `calc(${along(k + 0.5)} + .5rem)` } }),
      link(stages[place - 1], stages[place]), dot("rival", rival[place]?.rank), dot("own", rank)),
    h("span.standing", h(k && !(rank && rank <= k) ? "strong.lost" : "strong", rank ? `rank ${rank.toLocaleString("en")}` : "no rank"),
      rank && score !== null && h("span.quiet", ` ${fixed(score)}`)));
  return h("ol.journey", { "aria-label": "Its rank at each stage" }, stages.map(step));
}
