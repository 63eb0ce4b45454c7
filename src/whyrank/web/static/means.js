// The means over the cases, beside those of the baseline.

import { badge, counted, fixed, h, signed } from "./dom.js";
import { described } from "./settings.js";
import { baseline, sameSettings, settings, state, update } from "./state.js";

export const VERDICTS = {
  higher: "That is more than chance.",
  lower: "That is more than chance.",
  unclear: "That may be chance.",
  too_few: "Too few cases differ to tell it from chance.",
};

function tile({ name, mean, cases, before }) {
  const family = name.split("@")[0];
  const words = family === "Words";
  const shown = (value) => fixed(value, words ? 1 : 3);
  const moved = mean !== null && before !== null && shown(before) !== shown(mean);
  return h("div.card.tile", { "data-measure": family },
    h("span.quiet", words ? "Words read" : name),
    h("span", h("strong", shown(mean)), " ", moved && badge(`${mean > before ? "↑" : "↓"} from ${shown(before)}`, words ? "plain" : mean > before ? "good" : "bad")),
    h("span.quiet", `over ${counted(cases, "case")}`));
}

function baselineView({ cases, comparison }) {
  const pin = () => update({ baseline: JSON.stringify(settings()) });
  const pinned = h("span", state.baseline ? "Pinned baseline: " : "Baseline: ", h("code", described(baseline())), ".");
  if (sameSettings(settings(), baseline())) {
    return h("p.baseline.quiet", pinned, " Change a setting to see which cases win and lose. ",
      !state.baseline && h("button.link", { "data-key": "pin", onclick: pin }, "Pin as baseline"));
  }
  const count = (sign) => cases.filter(({ gain, split }) => Math.sign(gain) === sign && ["", split].includes(state.split)).length;
  const { measure, difference, interval, verdict } = comparison ?? {};
  return h("p.baseline", pinned, " ", h("strong", `${count(1)} won, ${count(-1)} lost.`), " ",
    comparison && h("span", { title: interval && `95% interval: ${interval.map((end) => signed(end)).join(" to ")}` }, `Mean ${measure} changed by ${signed(difference)}. ${VERDICTS[verdict]}`), " ",
    h("button.link", { "data-key": "pin", onclick: pin }, "Pin as baseline"), " · ",
    h("button.link", { "data-key": "return", "data-then": "pin", onclick: () => update(baseline()) }, "Return to the baseline"));
}

export const meansView = (summary) => summary.measures.length > 0 && [
  h("div.tiles", summary.measures.map(tile)), baselineView(summary), summary.warnings.map((line) => h("p.notice", line)),
];
