// The cheap remedies that were tried on one miss.

import { badge, h, table } from "./dom.js";
import { short, withoutLabModel } from "./pipeline.js";
import { update } from "./state.js";

/** A remedy's change is a flag: `--collapse`, `--budget 300` or `--method "…"`. */
function settingsOf(change) {
  const [, name, value = "true"] = change.match(/^--(\w+)(?: "?(.*?)"?)?$/s);
  return { [name]: withoutLabModel(value) };
}

/** `leave` is called when the user takes up a remedy's settings. */
export function remediesView(remedies, leave) {
  const row = ({ change, rank, found }) => {
    const settings = settingsOf(change);
    const name = settings.method ? short(settings.method) : settings.budget ? `budget ${settings.budget}` : "collapse copies";
    const use = () => {
      leave();
      update(settings);
    };
    return [h("code", name), rank ?? "–", found ? badge("found", "good") : badge("still missed"), h("button.link", { "aria-label": `Use ${name}`, onclick: use }, "Use")];
  };
  return h("section.stack.remedies", h("h3", "Would another method find it?"),
    remedies.length > 0 && table("Remedies", ["Method", "Rank", "", ""], remedies.map(row)),
    h("p.quiet", remedies.some(({ found }) => found)
      ? "What mends one miss may cause others. After Use, the Cases tab shows which cases won and lost."
      : "No cheap change finds it. The Improve tab also tries other chunks and analyzers, on all the cases."));
}
