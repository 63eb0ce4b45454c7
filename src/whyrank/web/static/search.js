// The Search tab.

import { get, newestOnly } from "./api.js";
import { bound } from "./controls.js";
import { announce, badge, byId, counted, fill, h, onSubmit, problem } from "./dom.js";
import { caveats, hitCard } from "./hits.js";
import { named } from "./pipeline.js";
import { extent, palette } from "./score.js";
import { onChange, settings, state, update, whenChanged } from "./state.js";
import { explainAbsence, setUpWhyNot } from "./why-not.js";

const region = byId("rankings");
const lane = newestOnly(region);

const requests = () => [state.method, state.versus].filter(Boolean).map((method) => ({ ...settings(), q: state.q, earlier: state.earlier, method }));

/** How a hit's rank compares with its rank under the other method. */
function movement(hit, other) {
  const there = other.hits.find(({ id }) => id === hit.id)?.rank;
  if (there === undefined) return badge("only here", "warm");
  if (there === hit.rank) return null;
  const shown = there > hit.rank ? badge(`↑ ${there - hit.rank}`, "good") : badge(`↓ ${hit.rank - there}`, "bad");
  shown.title = `Rank ${there} by ${other.method}`;
  return shown;
}

function followUp() {
  update({ earlier: [...state.earlier, state.q], q: "" });
  byId("query").focus();
}

function showEarlier(turns) {
  const chip = (turn, place) =>
    h("button.chip", { "aria-label": `Forget the earlier question ${turn}`, onclick: () => update({ earlier: turns.toSpliced(place, 1) }) }, h("bdi", turn), h("small", "×"));
  fill(byId("earlier"), turns.length > 0 && [h("span.quiet", "Earlier questions"), turns.map(chip)]);
}

function column(ranking, request, other, colourOf, overview) {
  const { hits, method } = ranking;
  const context = { request, colourOf, scale: Math.max(...hits.map(extent)) };
  const shared = other && hits.filter((hit) => other.hits.some(({ id }) => id === hit.id)).length;
  const turns = state.earlier.map((content) => ({ role: "user", content }));
  const label = () => update({ tab: "cases", ask: state.q, askAfter: turns.length ? JSON.stringify(turns) : "", case: "" });
  return h("section.ranking", { "aria-label": `Hits by ${method}` },
    h("h2", h("span", counted(hits.length, "hit"), " by ", h("code", { title: method }, named(method)), other && `, ${shared} in common`),
      !other && h("span.group", h("button.link", { onclick: followUp }, "Ask a follow-up"),
        overview.labels_file && h("button.link", { onclick: label }, "Label these"))),
    caveats(ranking, overview),
    h("ol.hits", hits.map((hit) => hitCard(hit, context, { badges: other && movement(hit, other) }))));
}

/** On a narrow screen one list shows at a time, and these buttons choose it. */
function sideButton({ method }, side) {
  const choose = () => {
    region.dataset.side = side;
    [...byId("sides").children].forEach((button, at) => button.setAttribute("aria-pressed", String(at === side)));
    if (region.getBoundingClientRect().top < 0) byId("search").scrollIntoView();
  };
  return h("button", { "aria-pressed": String(Number(region.dataset.side) === side), onclick: choose }, named(method));
}

function welcome(overview) {
  const example = (query) => h("button.chip", { onclick: () => update({ q: query }) }, query);
  return h("div.empty",
    h("p", "Type to search. Each hit shows which terms made its score. Press ", h("kbd", "/"), " to get back to the query."),
    h("p.group", overview.examples.map(example)));
}

function search(overview) {
  const asked = state.q.trim() ? requests() : [];
  const show = (rankings) => {
    const colourOf = palette(rankings.flatMap(({ hits }) => hits));
    const columns = rankings.map((ranking, at) => column(ranking, asked[at], rankings[1 - at], colourOf, overview));
    fill(byId("sides"), rankings.length > 1 && rankings.map(sideButton));
    fill(region, columns.length ? columns : welcome(overview));
    byId("search-layout").classList.toggle("compared", columns.length > 1);
    announce(rankings.map(({ hits, method }) => `${counted(hits.length, "hit")} by ${method}`).join("; "));
  };
  lane((signal) => Promise.all(asked.map((request) => get("lab/search", request, signal))), show, (error) => fill(region, problem(error)));
}

export function setUpSearch(overview) {
  bound(byId("query"), "q");
  onSubmit(byId("search-form"), () => {});
  setUpWhyNot();
  const earlier = whenChanged(showEarlier);
  const rank = whenChanged(() => search(overview));
  const explain = whenChanged(() => explainAbsence(requests()));
  onChange(() => {
    if (state.tab !== "search") return;
    earlier(state.earlier);
    byId("why-not").hidden = !state.q.trim();
    const { index, model, setup } = overview.versions;
    rank(requests(), index, model, setup);
    explain(requests(), index, model, setup, state.doc);
  });
}
