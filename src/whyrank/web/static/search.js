// The Search tab.

import { get, newestOnly } from "./api.js";
import { bound, methodControl, numberControl, policyControl, specOf } from "./controls.js";
import { announce, badge, byId, counted, fill, h, onSubmit, problem } from "./dom.js";
import { caveats, hitCard } from "./hits.js";
import { extent, palette } from "./score.js";
import { onChange, state, update, whenChanged } from "./state.js";
import { explainAbsence, setUpWhyNot } from "./why-not.js";

const region = byId("rankings");
const lane = newestOnly(region);

function requests() {
  const methods = [specOf(state.method, state.tune), ...(state.versus ? [specOf(state.versus, state.versusTune)] : [])];
  return methods.map((method) => ({ q: state.q, k: state.k, where: state.where, method }));
}

/** How a hit's rank compares with its rank under the other method. */
function movement(hit, other) {
  const there = other.hits.find(({ id }) => id === hit.id)?.rank;
  if (there === undefined) return badge("only here", "warm");
  if (there === hit.rank) return null;
  const shown = there > hit.rank ? badge(`↑ ${there - hit.rank}`, "good") : badge(`↓ ${hit.rank - there}`, "bad");
  shown.title = `Rank ${there} by ${other.method}`;
  return shown;
}

function column(ranking, request, other, colourOf, overview) {
  const { hits, method } = ranking;
  const context = { request, colourOf, scale: Math.max(...hits.map(extent)) };
  const shared = other && hits.filter((hit) => other.hits.some(({ id }) => id === hit.id)).length;
  const label = () => update({ tab: "cases", ask: state.q, case: "" }, { step: true });
  return h("section.ranking", { "aria-label": `Hits by ${method}` },
    h("h2", h("span", counted(hits.length, "hit"), " by ", h("code", method), other && `, ${shared} in common`),
      !other && overview.labels_file && h("button.link", { onclick: label }, "Label these")),
    caveats(ranking, overview),
    h("ol.hits", hits.map((hit) => hitCard(hit, context, { badges: other && movement(hit, other) }))));
}

function welcome(overview) {
  const example = (query) => h("button.chip", { onclick: () => update({ q: query }, { step: true }) }, query);
  return h("div.empty",
    h("p", "Type to search. Each hit shows which terms made its score. Press ", h("kbd", "/"), " to get back to the query."),
    h("p.group", overview.examples.map(example)));
}

function search(overview) {
  const asked = state.q.trim() ? requests() : [];
  const show = (rankings) => {
    const colourOf = palette(rankings.flatMap(({ hits }) => hits));
    const columns = rankings.map((ranking, at) => column(ranking, asked[at], rankings[1 - at], colourOf, overview));
    fill(region, columns.length ? columns : welcome(overview));
    byId("search-layout").classList.toggle("compared", columns.length > 1);
    announce(rankings.map(({ hits, method }) => `${counted(hits.length, "hit")} by ${method}`).join("; "));
  };
  lane((signal) => Promise.all(asked.map((request) => get("search", request, signal))), show, (error) => fill(region, problem(error)));
}

export function setUpSearch(overview) {
  bound(byId("query"), "q");
  onSubmit(byId("search-form"), () => {});
  fill(byId("search-controls"),
    methodControl(overview, "Method", "method", "tune"),
    methodControl(overview, "Compare with", "versus", "versusTune", "nothing"),
    numberControl("k", "k", { max: overview.most_k }),
    policyControl(overview, "search-rules"));
  setUpWhyNot();
  const rank = whenChanged(() => search(overview));
  const explain = whenChanged(() => explainAbsence(requests()));
  onChange(() => {
    if (state.tab !== "search") return;
    byId("why-not").hidden = !state.q.trim();
    rank(requests(), overview.index_version);
    explain(requests(), overview.index_version, state.doc);
  });
}
