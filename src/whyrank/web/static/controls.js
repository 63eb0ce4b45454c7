// Form controls that are bound to the state.

import { get, newestOnly } from "./api.js";
import { byId, fill, h, onSubmit } from "./dom.js";
import { endTyping, onChange, state, type, update, whenChanged } from "./state.js";

const TYPING_MS = 120;
export const SETTING_MS = 400; // A setting measures every case again, so it waits for the whole number.

/** Call `send` when the typing in an input pauses, or ends. Returns whether a keystroke still waits. */
export function onTyping(input, send, delay = TYPING_MS) {
  let waiting = null;
  const flush = () => {
    if (waiting === null) return;
    clearTimeout(waiting);
    waiting = null;
    send(input.value);
  };
  const finish = () => {
    flush();
    endTyping();
  };
  input.addEventListener("input", () => {
    clearTimeout(waiting);
    waiting = setTimeout(flush, delay);
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && finish());
  input.addEventListener("blur", finish);
  return () => waiting !== null;
}

/** Bind a text or number input. While a keystroke waits to be sent, the state does not overwrite it. */
export function bound(input, name, delay = TYPING_MS) {
  const waits = onTyping(input, (value) => type(name, value), delay);
  onChange(() => !waits() && input.value !== state[name] && (input.value = state[name]));
  return input;
}

export const numberControl = (label, name, attributes) =>
  h("label", label, bound(h("input", { type: "number", min: 1, ...attributes }), name, SETTING_MS));

/** `offered` gives pairs of value and label, or is those. A value from elsewhere that is not among them is shown too. */
export function choiceControl(label, name, offered, { shown = (value) => value, unseen = false } = {}) {
  const select = h("select", { "aria-label": label, onchange: () => update({ [name]: select.value }) });
  const show = whenChanged((chosen, choices) => {
    const other = choices.some(([value]) => value === chosen) ? [] : [[chosen, shown(chosen)]];
    fill(select, [...choices, ...other].map(([value, text]) => h("option", { value }, text)));
    select.value = chosen;
  });
  onChange(() => show(state[name], Array.isArray(offered) ? offered : offered()));
  return unseen ? select : h("label", label, select);
}

export function switchControl(label, name) {
  const input = h("input", { type: "checkbox", onchange: () => update({ [name]: input.checked ? "true" : "" }) });
  onChange(() => (input.checked = state[name] === "true"));
  return h("label", input, label);
}

export function policyControl(overview) {
  const input = h("input", { list: "rules", placeholder: "add field=value", size: 16, autocomplete: "off", "aria-label": "Add a rule" });
  const form = h("form", h("label", "Policy", input), h("datalist", { id: "rules" }, overview.rules.map((value) => h("option", { value }))));
  const add = () => {
    const rule = input.value.trim();
    input.value = "";
    if (rule && !state.where.includes(rule)) update({ where: [...state.where, rule] });
  };
  onSubmit(form, add);
  input.addEventListener("input", (event) => (event.inputType ?? "insertReplacementText") === "insertReplacementText" && add());
  const remove = (rule) => {
    update({ where: state.where.filter((other) => other !== rule) });
    input.focus();
  };
  const chips = h("span.group");
  const show = whenChanged(() => fill(chips,
    overview.policy.map((rule) => h("span.chip.locked", { title: "The server's own policy" }, rule, h("small", "fixed"))),
    state.where.map((rule) => h("button.chip", { "aria-label": `Remove the rule ${rule}`, onclick: () => remove(rule) }, rule, h("small", "×")))));
  onChange(() => show(state.where, overview.policy));
  return h("span.group", form, chips);
}

/** Offer documents, by id and title, as the user types into an input whose list is `document-ids`. */
export function suggestDocuments(input) {
  const lane = newestOnly();
  const show = (found) => fill(byId("document-ids"), found.map(({ doc_id: value, title }) => h("option", { value }, title)));
  const suggest = () => lane((signal) => get("lab/documents", { q: input.value }, signal), show, () => show([]));
  input.addEventListener("input", suggest);
  input.addEventListener("focus", suggest);
  return input;
}
