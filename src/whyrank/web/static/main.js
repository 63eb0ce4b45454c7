// Starting the page: the token, the tabs, and watching for new commits and labels.

import { get, LOCKED, rememberToken } from "./api.js";
import { setUpAudit } from "./audit.js";
import { setUpCases } from "./cases.js";
import { learnCauses } from "./causes.js";
import { byId, counted, dialogById, fill, h, inputById, onSubmit, problem } from "./dom.js";
import { setUpImproving } from "./improve.js";
import { learnStages } from "./journey.js";
import { setUpLearning } from "./learn.js";
import { learnNames } from "./pipeline.js";
import { checkReader } from "./reader.js";
import { setUpSearch } from "./search.js";
import { setUpSettings } from "./settings.js";
import { notify, onChange, serve, start, state, update } from "./state.js";

const TABS = [...document.querySelectorAll("[role=tab]")].map((tab) => tab.getAttribute("aria-controls"));
const DIALOGS = [...document.querySelectorAll("dialog")];
const WATCH_MS = 1500;
let running = false;

function setUpTabs() {
  TABS.forEach((tab, at) => {
    const button = byId(`tab-${tab}`);
    button.addEventListener("click", () => update({ tab }));
    button.addEventListener("keydown", ({ key }) => {
      const place = { ArrowRight: (at + 1) % TABS.length, ArrowLeft: at - 1, Home: 0, End: -1 }[key];
      if (place === undefined) return;
      update({ tab: TABS.at(place) });
      byId(`tab-${state.tab}`).focus();
    });
  });
  onChange(() => {
    if (!TABS.includes(state.tab)) state.tab = TABS[0];
    byId("search-form").hidden = state.tab !== "search";
    for (const tab of TABS) {
      byId(tab).hidden = tab !== state.tab;
      byId(`tab-${tab}`).setAttribute("aria-selected", String(tab === state.tab));
      byId(`tab-${tab}`).tabIndex = tab === state.tab ? 0 : -1;
    }
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || document.activeElement.closest("input, select, dialog")) return;
    event.preventDefault();
    update({ tab: "search" });
    byId("query").focus();
    inputById("query").select();
  });
}

const closeDialogs = () => DIALOGS.forEach((dialog) => dialog.close());

function setUpDialogs() {
  for (const dialog of DIALOGS) {
    dialog.querySelector("header button").addEventListener("click", () => dialog.close());
    dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());
  }
}

function describe(overview) {
  const sizes = [overview.documents !== undefined && counted(overview.documents, "document"), counted(overview.chunks, "chunk")];
  fill(byId("about"), h("strong", overview.name), sizes.filter(Boolean).map((size) => ` · ${size}`),
    h("span.version", " · ", h("code", { title: "The index's version" }, overview.index_version.slice(0, 8))));
  document.title = `${state.q && state.tab === "search" ? state.q : overview.name} · whyrank`;
}

const servedBy = ({ methods, k, budget, collapse }) => ({ method: methods[0], k: String(k), budget: String(budget ?? ""), collapse: collapse ? "true" : "" });

/** Follow what others change: the index, the cases file and the trained model. */
async function catchUp(overview) {
  const versions = await get("lab/versions");
  const changed = Object.keys(versions).filter((name) => versions[name] !== overview.versions[name]);
  if (!changed.length) return;
  if (["index", "stages", "setup"].some((name) => changed.includes(name))) {
    learnStages(Object.assign(overview, await get("lab/overview")).stages);
    learnNames(overview.names);
    serve(servedBy(overview));
  }
  if (changed.includes("index")) {
    dialogById("inspector").close();
    checkReader();
  }
  overview.versions = versions;
  notify();
}

function showProblem(error) {
  if (error.status === LOCKED) fill(byId("page-problem"));
  else if (byId("page-problem").textContent !== error.message) fill(byId("page-problem"), problem(error));
}

async function watch(overview) {
  if (!document.hidden && byId("unlock").hidden) await catchUp(overview).then(() => fill(byId("page-problem")), showProblem);
  setTimeout(watch, WATCH_MS, overview);
}

function run(overview) {
  if (running) return location.reload(); // The server was restarted, perhaps on other documents.
  running = true;
  byId("unlock").hidden = true;
  byId("lab").hidden = false;
  start(servedBy(overview));
  learnNames(overview.names);
  learnCauses(overview.causes);
  learnStages(overview.stages);
  setUpTabs();
  setUpDialogs();
  onChange(() => describe(overview));
  for (const setUp of [setUpSettings, setUpSearch, setUpCases, setUpImproving, setUpAudit, setUpLearning]) setUp(overview);
  notify();
  if (state.tab === "search") byId("query").focus();
  addEventListener("applied", () => catchUp(overview).catch(showProblem));
  setTimeout(watch, WATCH_MS, overview);
}

addEventListener("locked", () => {
  if (!byId("unlock").hidden) return;
  closeDialogs();
  byId("lab").hidden = true;
  byId("unlock").hidden = false;
  byId("token").focus();
});

onSubmit(byId("unlock"), () => {
  rememberToken(inputById("token").value);
  get("lab/overview").then(run, (error) => fill(byId("unlock-problem"), error.status === LOCKED ? "That is not the token." : error.message));
});
get("lab/overview").then(run, showProblem);
