// The page's state, which lives in its URL.

import { queryString } from "./api.js";

/** The settings that decide a ranking. Search, Cases and Improve share them. */
const SETTINGS = { method: "", where: [], k: "", budget: "", collapse: "", chunk: "", analyzer: "", title_weight: "" };
const defaults = {
  ...SETTINGS, tab: "search", q: "", earlier: [], versus: "", doc: "",
  baseline: "", show: "", containing: "", split: "", order: "", case: "", ask: "", askAfter: "", probe: "", recallK: "",
};
const SETTLE_MS = 100; // Browsers limit how often a page may rewrite its address.
const PAUSE_MS = 1500; // Keystrokes that follow each other sooner are one step for the Back button.
const listeners = [];
const opened = []; // The dialogs, the topmost last.
let depth = 0; // How many of them the present step of the history holds.
let writing;
let typed = { name: "", at: 0 };

export const state = { ...defaults };

function read() {
  const given = new URLSearchParams(location.search);
  for (const [name, usual] of Object.entries(defaults)) {
    state[name] = Array.isArray(usual) ? given.getAll(name) : (given.get(name) ?? usual);
  }
}

function address() {
  const changed = Object.entries(state).filter(([name, value]) => String(value) !== String(defaults[name]));
  const pairs = changed.flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : location.pathname;
}

/** Tell every part of the page to look at the state again. */
export const notify = () => listeners.forEach((listener) => listener());
export const onChange = (listener) => listeners.push(listener);

/** The browser's Back button undoes the change, unless `step` is false. */
export function update(changes, { step = true } = {}) {
  const before = address();
  Object.assign(state, changes);
  clearTimeout(writing);
  if (step && address() !== before && depth && !document.querySelector("dialog[open]")) {
    depth = 0;
    history.replaceState(null, "", address()); // The step of a dialog that has just closed.
  } else if (step && address() !== before) {
    history.replaceState(history.state, "", before);
    history.pushState(null, "", address());
    depth = 0;
    endTyping();
  } else writing = setTimeout(() => history.replaceState(history.state, "", address()), SETTLE_MS);
  notify();
}

/** A change that is one of a run of keystrokes. */
export function type(name, value) {
  if (state[name] === value) return;
  update({ [name]: value }, { step: typed.name !== name || Date.now() - typed.at > PAUSE_MS });
  typed = { name, at: Date.now() };
}

export const endTyping = () => (typed = { name: "", at: 0 });

/** A dialog is one step for the Back button, which closes it and changes nothing else. */
export function showDialog(dialog) {
  if (dialog.open) return;
  clearTimeout(writing);
  history.replaceState(history.state, "", address());
  history.pushState({ dialogs: (depth = opened.push(dialog)) }, "", address());
  dialog.showModal();
  dialog.addEventListener("close", () => {
    opened.splice(opened.indexOf(dialog), 1);
    if (history.state?.dialogs > opened.length) history.back();
  }, { once: true });
}

/** What the server serves now. A setting that the user has not changed follows it. */
export function serve(served) {
  for (const [name, value] of Object.entries(served)) if (state[name] === defaults[name]) state[name] = value;
  Object.assign(defaults, served);
}

/** Take what the server serves as the defaults, and read the URL. */
export function start(served) {
  serve(served);
  read();
  addEventListener("popstate", () => {
    clearTimeout(writing);
    endTyping();
    opened.slice(history.state?.dialogs ?? 0).forEach((dialog) => dialog.close());
    if (depth) history.replaceState(history.state, "", address()); // What was changed within a dialog stays.
    depth = history.state?.dialogs ?? 0;
    read();
    notify();
  });
}

/** @returns {Record<string, any>} */
const settingsOf = (source) => Object.fromEntries(Object.keys(SETTINGS).map((name) => [name, source[name]]));

export const settings = () => settingsOf(state);
export const givenSettings = (some = settings()) => Object.fromEntries(Object.entries(some).filter(([, value]) => value !== ""));
export const servedSettings = () => settingsOf(defaults);
export const sameSettings = (one, other) => queryString(one) === queryString(other);

/** The pinned settings or, until some are pinned, those that the server serves. */
export function baseline() {
  try {
    return settingsOf({ ...defaults, ...JSON.parse(state.baseline) });
  } catch {
    return servedSettings();
  }
}

/** A function that calls `act` only if one of the values that it is given has changed since the last call. */
export function whenChanged(act) {
  let last;
  return (...values) => {
    const now = JSON.stringify(values);
    if (now === last) return;
    last = now;
    act(...values);
  };
}
