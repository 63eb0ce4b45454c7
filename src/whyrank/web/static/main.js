// Starting the page: the token, the tabs, and watching for new commits.

import { get, LOCKED, rememberToken } from "./api.js";
import { setUpCases } from "./cases.js";
import { learnCauses } from "./causes.js";
import { byId, counted, fill, h, inputById, onSubmit, problem } from "./dom.js";
import { setUpLearning } from "./learn.js";
import { setUpSearch } from "./search.js";
import { onChange, start, state, update } from "./state.js";

const TABS = ["search", "cases", "learn"];
const WATCH_MS = 3000;

function setUpTabs() {
  const open = (tab) => tab !== state.tab && update({ tab }, { step: true });
  TABS.forEach((tab, at) => {
    const button = byId(`tab-${tab}`);
    button.addEventListener("click", () => open(tab));
    button.addEventListener("keydown", ({ key }) => {
      const next = TABS.at({ ArrowRight: (at + 1) % TABS.length, ArrowLeft: at - 1, Home: 0, End: -1 }[key] ?? at);
      open(next);
      byId(`tab-${next}`).focus();
    });
  });
  onChange(() => {
    if (!TABS.includes(state.tab)) state.tab = TABS[0];
    for (const tab of TABS) {
      byId(tab).hidden = tab !== state.tab;
      byId(`tab-${tab}`).setAttribute("aria-selected", String(tab === state.tab));
      byId(`tab-${tab}`).tabIndex = tab === state.tab ? 0 : -1;
    }
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || document.activeElement.closest("input, select, dialog")) return;
    event.preventDefault();
    open("search");
    byId("query").focus();
    inputById("query").select();
  });
}

function describe(overview) {
  const sizes = [overview.documents !== undefined && counted(overview.documents, "document"), counted(overview.chunks, "chunk")];
  fill(byId("about"), h("strong", overview.name), sizes.filter(Boolean).map((size) => ` · ${size}`), " · ",
    h("code", { title: "The index's version" }, overview.index_version.slice(0, 8)));
  document.title = `${state.q && state.tab === "search" ? state.q : overview.name} · whyrank`;
}

async function watch(overview) {
  try {
    if (!document.hidden && (await get("lab/version")) !== overview.index_version) {
      Object.assign(overview, await get("lab/overview"));
      update({});
    }
    fill(byId("page-problem"));
  } catch (error) {
    if (byId("page-problem").textContent !== error.message) fill(byId("page-problem"), problem(error));
  }
  setTimeout(watch, WATCH_MS, overview);
}

function run(overview) {
  byId("unlock").hidden = true;
  start({ method: overview.methods[0], k: String(overview.k), budget: String(overview.budget ?? "") });
  learnCauses(overview.causes);
  setUpTabs();
  onChange(() => describe(overview));
  for (const setUp of [setUpSearch, setUpCases, setUpLearning]) setUp(overview);
  update({});
  if (state.tab === "search") byId("query").focus();
  setTimeout(watch, WATCH_MS, overview);
}

function refused(error) {
  if (error.status !== LOCKED) return fill(byId("page-problem"), problem(error));
  byId("unlock-problem").textContent = byId("unlock").hidden ? "" : "That is not the token.";
  byId("unlock").hidden = false;
  byId("token").focus();
}

const load = () => get("lab/overview").then(run, refused);

onSubmit(byId("unlock"), () => {
  rememberToken(inputById("token").value);
  load();
});
load();
