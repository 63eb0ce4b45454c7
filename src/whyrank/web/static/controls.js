// Form controls that are bound to the state.

import { get, newestOnly } from "./api.js";
import { byId, fill, h, onSubmit } from "./dom.js";
import { onChange, state, update, whenChanged } from "./state.js";

const TYPING_MS = 120;

/** Bind a text or number input. While a keystroke waits to be sent, the state does not overwrite it. */
export function bound(input, name, { delay = TYPING_MS } = {}) {
  let waiting = null;
  const send = () => {
    clearTimeout(waiting);
    waiting = null;
    update({ [name]: input.value });
  };
  input.addEventListener("input", () => {
    clearTimeout(waiting);
    waiting = setTimeout(send, delay);
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && send());
  onChange(() => waiting === null && input.value !== state[name] && (input.value = state[name]));
  return input;
}

export const numberControl = (label, name, attributes) =>
  h("label", label, bound(h("input", { type: "number", min: 1, ...attributes }), name));

/** `choices` are pairs of value and label. A value from the URL that is not among them is shown too. */
export function choiceControl(label, name, choices, alsoSet = {}) {
  const select = h("select", { "aria-label": label, onchange: () => update({ [name]: select.value, ...alsoSet }) },
    choices.map(([value, text]) => h("option", { value }, text)));
  onChange(() => {
    if (![...select.options].some(({ value }) => value === state[name])) select.append(new Option(state[name], state[name]));
    select.value = state[name];
  });
  return h("label", label, select);
}

/** A spec with the numbers that were changed, such as `k1=2`, among its arguments. */
export function specOf(method, tune) {
  if (!method || !tune) return method;
  return method.endsWith(")") ? `${method.slice(0, -1)},${tune})` : `${method}(${tune})`;
}

export function methodControl(overview, label, name, tuneName, none) {
  const numbers = h("span.group");
  const inputs = () => [...numbers.querySelectorAll("input")];
  const tuned = () => inputs().filter((input) => input.value && input.value !== input.placeholder);
  const oninput = () => update({ [tuneName]: tuned().map((input) => `${input.name}=${input.value}`).join(",") });
  const rebuild = whenChanged(() =>
    fill(numbers, Object.entries(overview.numbers[state[name]] ?? {}).map(([argument, usual]) =>
      h("label", argument, h("input", { type: "number", step: "any", name: argument, placeholder: usual, oninput })))));
  onChange(() => {
    rebuild(state[name]);
    const values = Object.fromEntries(state[tuneName].split(",").map((pair) => pair.split("=")));
    for (const input of inputs()) if (input !== document.activeElement) input.value = values[input.name] ?? "";
  });
  const choices = [...(none ? [["", none]] : []), ...overview.methods.map((spec) => [spec, spec.replace(/=[^,()]*[\\/]/g, "=")])];
  return h("span.group", choiceControl(label, name, choices, { [tuneName]: "" }), numbers);
}

export function policyControl(overview, id) {
  const input = h("input", { list: id, placeholder: "add field=value", size: 16, autocomplete: "off", "aria-label": "Add a rule" });
  const form = h("form", h("label", "Policy", input), h("datalist", { id }, overview.rules.map((value) => h("option", { value }))));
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
    overview.policy.map((rule) => h("span.chip.locked", { title: "Set when the server was started" }, rule, h("small", "fixed"))),
    state.where.map((rule) => h("button.chip", { "aria-label": `Remove the rule ${rule}`, onclick: () => remove(rule) }, rule, h("small", "×")))));
  onChange(() => show(state.where));
  return h("span.group", form, chips);
}

/** Offer document ids as the user types into an input whose list is `document-ids`. */
export function suggestIds(input) {
  const lane = newestOnly();
  const show = (ids) => fill(byId("document-ids"), ids.map((value) => h("option", { value })));
  const suggest = () => lane((signal) => get("lab/ids", { q: input.value }, signal), show, () => show([]));
  input.addEventListener("input", suggest);
  input.addEventListener("focus", suggest);
  return input;
}
