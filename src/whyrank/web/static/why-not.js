// "Why not this document?"

import { get, newestOnly } from "./api.js";
import { causeBadge } from "./causes.js";
import { suggestIds } from "./controls.js";
import { badge, byId, fill, fixed, h, onSubmit, problem } from "./dom.js";
import { passage } from "./passage.js";
import { openReader } from "./reader.js";
import { arithmetic } from "./score.js";
import { onChange, state, update, whenChanged } from "./state.js";

const SHOWN_CHARACTERS = 200;
const verdicts = byId("verdicts");
const lane = newestOnly(verdicts);

function verdict(explanation) {
  const { id, doc_id: docId, method, rank, cause, why, score, text } = explanation;
  const points = Array.from(text);
  return h("div.verdict",
    h("p", h("code", method), " ", cause ? causeBadge(cause) : badge(`returned at rank ${rank}`, "good")),
    why && h("p", why),
    id && [
      h("blockquote.text", { dir: "auto" }, passage(docId, points.slice(0, SHOWN_CHARACTERS).join(""), 0, {}), points.length > SHOWN_CHARACTERS && "…", " ",
        h("button.link", { onclick: () => openReader(docId) }, "Read")),
      h("details", h("summary", `Its score, ${fixed(score)}`), arithmetic(explanation)),
    ]);
}

export function explainAbsence(requests) {
  const load = (signal) => Promise.all(state.doc ? requests.map((request) => get("explain", { ...request, doc: state.doc }, signal)) : []);
  const hint = () => h("p.quiet", "Name a document that you expected, and see its rank and what kept it out.");
  lane(load, (found) => fill(verdicts, found.length ? found.map(verdict) : hint()), (error) => fill(verdicts, problem(error)));
}

export function setUpWhyNot() {
  const input = suggestIds(byId("why-not-id"));
  const show = whenChanged(() => (input.value = state.doc));
  onSubmit(byId("why-not-form"), () => update({ doc: input.value.trim() }));
  input.addEventListener("change", () => update({ doc: input.value.trim() }));
  onChange(() => show(state.doc));
}
