// "Why not this document?"

import { get, newestOnly } from "./api.js";
import { suggestDocuments } from "./controls.js";
import { byId, fill, h, inputById, onSubmit, problem } from "./dom.js";
import { passageCard } from "./hits.js";
import { inspect, lacking, verdictBadge } from "./inspector.js";
import { hasSteps, journey } from "./journey.js";
import { named } from "./pipeline.js";
import { onChange, state, update, whenChanged } from "./state.js";

const verdicts = byId("verdicts");
const lane = newestOnly(verdicts);

function unknown({ why, facts }, candidates) {
  if (facts.skipped) return h("p", why);
  const choice = ({ doc_id: docId, title }) => h("li", h("button.link", { onclick: () => update({ doc: docId }) }, title || docId), title && h("span.quiet", ` ${docId}`));
  return [h("p", `No one document has the id, title or file name “${state.doc}”.`, candidates.length > 0 && " Did you mean:"), h("ul", candidates.map(choice))];
}

function verdict({ explanation, passage, lacks, candidates, k, wanted }, request) {
  if (candidates) return h("div.verdict", unknown(explanation, candidates));
  return h("div.verdict",
    h("p", h("code", named(request.method)), " ", verdictBadge(explanation)),
    explanation.why && h("p", explanation.why),
    passage && [
      hasSteps(explanation.stages) && journey(explanation.stages, { k }),
      passageCard(passage), lacking(lacks),
      h("p", h("button", { "data-key": `inspect ${request.method}`, onclick: () => inspect({ ...request, doc: wanted }) }, "Look closer")),
    ]);
}

export function explainAbsence(requests) {
  const load = (signal) => Promise.all(state.doc ? requests.map((request) => get("lab/why", { ...request, doc: state.doc }, signal)) : []);
  const hint = () => h("p.quiet", "Name a document that you expected, and see its rank and what kept it out.");
  const show = (found) => {
    fill(verdicts, found.length ? found.map((each, at) => verdict(each, requests[at])) : hint());
    if (byId("why-not").contains(document.activeElement)) byId("why-not").scrollIntoView({ block: "nearest" }); // On a phone it moves.
  };
  lane(load, show, (error) => fill(verdicts, problem(error)));
}

export function setUpWhyNot() {
  const input = suggestDocuments(inputById("why-not-id"));
  const show = whenChanged(() => (input.value = state.doc));
  onSubmit(byId("why-not-form"), () => update({ doc: input.value.trim() }));
  input.addEventListener("change", () => update({ doc: input.value.trim() }));
  onChange(() => show(state.doc));
}
