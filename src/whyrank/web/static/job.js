// Long work on the server: a button that starts and stops it, and its progress.

import { get, newestOnly, post } from "./api.js";
import { byId, fill, h, problem } from "./dom.js";
import { onChange, state, whenChanged } from "./state.js";

const WATCH_MS = 300;

function progressView({ running, stopping, tasks }) {
  const { label = "Preparing", done = 0, total = null } = tasks[0] ?? {};
  const steps = total ? `: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : "…";
  return running && [
    h("progress", { "aria-label": label, max: total, value: total ? done : null }),
    h("p.quiet", stopping ? "Stopping…" : label + steps, !stopping && tasks.length > 1 && ` · ${tasks.at(-1).label}`),
  ];
}

/**
 * `name` is that of the tab and of the route. `request` gives what a start sends, and `view` draws a finished status.
 * Returns a function that posts another order.
 */
export function setUpJob(name, overview, { label, request, view }) {
  const [button, progress, faults, result] = ["start", "progress", "problem", "result"].map((part) => byId(`${name}-${part}`));
  const lane = newestOnly();
  const showResult = whenChanged((status) => fill(result, status && view(status)));
  const failed = (error) => fill(faults, problem(error));
  let [running, watching] = [false, 0];

  function show(status) {
    running = status.running;
    button.textContent = running ? "Stop" : label;
    button.classList.toggle("primary", !running && !status.result);
    fill(progress, progressView(status), !running && status.stopping && !status.result && h("p.quiet", "It was stopped."));
    if (status.problem) failed(new Error(status.problem));
    showResult(!running && status.result && status);
    if (running && state.tab === name) watching = setTimeout(refresh, WATCH_MS);
  }

  function refresh() {
    clearTimeout(watching);
    return lane((signal) => get(`lab/${name}`, {}, signal), show, failed);
  }

  /** Resolves to whether the server took the order. */
  function order(action, body = {}) {
    fill(faults);
    return post(`lab/${name}/${action}`, body).then(() => refresh().then(() => true), (error) => Boolean(failed(error)));
  }

  button.addEventListener("click", (event) => event.detail < 2 && (running ? order("stop") : order("start", request())));
  const look = whenChanged((tab) => tab === name && refresh());
  onChange(() => look(state.tab, overview.versions.index));
  return order;
}
