// The Improve tab: the remedies that were tried on the cases, and taking up those that held.

import { causeBadge } from "./causes.js";
import { badge, byId, h, signed, table } from "./dom.js";
import { setUpJob } from "./job.js";
import { named, short } from "./pipeline.js";
import { givenSettings, servedSettings, state, update } from "./state.js";

const SHOWN_CASES = 12;

/** Settings from the server, as the page's state holds them. */
const asState = (given) => Object.fromEntries(Object.entries(given).map(([name, value]) =>
  [name, Array.isArray(value) ? value : value === null || value === false ? "" : String(value)]));

function remedyCell({ remedy, why, causes, change, fixed, broken }, queries) {
  const cases = (heading, ids) => ids.length > 0 && h("div", h("strong", heading),
    h("ul", ids.slice(0, SHOWN_CASES).map((id) =>
      h("li", h("button.link", { dir: "auto", onclick: () => update({ tab: "cases", case: id, ask: "" }) }, queries[id]))),
    ids.length > SHOWN_CASES && h("li", `and ${ids.length - SHOWN_CASES} more`)));
  return h("details", h("summary", h("strong", remedy), why && h("span.quiet", ` ${why}`)),
    h("div.stack.quiet", h("code", change), causes.length > 0 && h("p.group", "It is meant for", causes.map(causeBadge)), cases("Fixed", fixed), cases("Broken", broken)));
}

function remedyTable({ remedies, queries }) {
  const cost = ([before, after], factor, places) => signed(factor * (after - before), places);
  const row = (each) => [
    remedyCell(each, queries), each.kept ? badge("kept", "good") : "", signed(each.gain, 4), each.fixed.length, each.broken.length,
    cost(each.seconds, 1000, 1), cost(each.words, 1, 0),
  ];
  return h("div.card.tried", h("h2", "The remedies that were tried"),
    h("p.quiet", "Each is measured on top of those above it that held up. Open one to see its cases."),
    table("Remedies tried", ["Remedy", "", "Gain", "Fixed", "Broken", "ms a query", "Words read"], remedies.map(row)));
}

function view({ result, applies }, order) {
  const { verdict, finished, summary, flags, before, after, applied, lists, replaces } = result;
  const see = () => update({
    ...(!applied && asState(after)), baseline: JSON.stringify(asState(before)), tab: "cases", show: "", order: "change", case: "", ask: "",
  });
  const apply = async () => {
    if (!(await order("apply"))) return;
    update({ ...servedSettings(), where: state.where, baseline: JSON.stringify(asState(before)) });
    dispatchEvent(new Event("applied"));
  };
  return [
    h("div.card.outcome",
      h("h2", verdict.join(" ")),
      !finished && h("p.notice", "It was stopped before every remedy was tried."),
      summary.map((line) => h("p.quiet", line)),
      flags && replaces && !applied && h("p.notice", `This run began from ${named(before.method)}, and the server ranks by ${named(replaces)}. Apply replaces that, though the two were not compared. To compare them, choose it as the method and run Improve again.`),
      flags && [h("pre", short(flags)), h("div.group",
        applies && !applied && h("button.primary", { "data-key": "apply", "data-then": "see", onclick: apply }, "Apply"),
        h("button", { "data-key": "see", onclick: see }, "See the cases that it moves"),
        h("span.quiet", { role: "status" }, applied ? "Written to whyrank.toml. Every window, the API and later commands now search this way." : applies ? "Apply writes whyrank.toml." : "Only a folder can keep these settings: give the flags to your commands."))]),
    result.remedies.length > 0 && remedyTable(result),
    Object.entries(lists).map(([heading, lines]) => lines.length > 0 && h("div.card", h("h2", heading), h("ul.lines", lines.map((line) => h("li", line))))),
  ];
}

export function setUpImproving(overview) {
  const request = () => ({ ...givenSettings(), models: byId("improve-models").querySelector("input").checked });
  byId("improve-models").hidden = !overview.has_models;
  const order = setUpJob("improve", overview, { label: "Improve", request, view: (status) => view(status, order) });
}
