// The page's state, which lives in its URL.

import { queryString } from "./api.js";

const defaults = {
  tab: "search", q: "", method: "", tune: "", versus: "", versusTune: "", k: "", where: [], doc: "",
  chunk: "", budget: "", show: "", case: "", ask: "", probe: "", recallK: "",
};
const SETTLE_MS = 100; // Browsers limit how often a page may rewrite its address.
const listeners = [];
let writing;

export const state = {};

function read() {
  const given = new URLSearchParams(location.search);
  for (const [name, usual] of Object.entries(defaults)) {
    state[name] = Array.isArray(usual) ? given.getAll(name) : (given.get(name) ?? usual);
  }
}

function address() {
  const changed = Object.entries(state).filter(([name, value]) => String(value) !== String(defaults[name]));
  return changed.length ? `?${queryString(Object.fromEntries(changed))}` : location.pathname;
}

const notify = () => listeners.forEach((listener) => listener());
export const onChange = (listener) => listeners.push(listener);

/** With `step`, the browser's Back button undoes the change. */
export function update(changes, { step = false } = {}) {
  clearTimeout(writing);
  if (step) history.replaceState(null, "", address());
  Object.assign(state, changes);
  if (step) history.pushState(null, "", address());
  else writing = setTimeout(() => history.replaceState(null, "", address()), SETTLE_MS);
  notify();
}

/** Take what the server was started with as the defaults, and read the URL. */
export function start(served) {
  Object.assign(defaults, served);
  read();
  addEventListener("popstate", () => {
    clearTimeout(writing);
    read();
    notify();
  });
}

/** A function that calls `act` only if one of the values that it is given has changed since the last call. */
export function whenChanged(act) {
  let last;
  return (...values) => {
    const now = JSON.stringify(values);
    if (now === last) return;
    last = now;
    act();
  };
}
