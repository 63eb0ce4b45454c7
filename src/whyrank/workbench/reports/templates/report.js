// The table of cases in a report. `page.py` writes its data. Users' text only ever becomes text nodes.

/**
 * @typedef {[number, number][]} Marks
 * @typedef {{stage: string, rank: number | null, rank_before: number | null, sides: Stage[]}} Stage
 * @typedef {{doc_id: string, cause: string, evidence: string, stages: Stage[], quote?: string, excerpt?: number,
 *   marks?: Marks, remedies?: {change: string, rank: number | null, found: boolean}[]}} Miss
 * @typedef {[string, number, string]} Run Its text, its offset in the document, and its style.
 * @typedef {{title: string, citation: string, blocks?: [string, Run[][], string][], cut?: boolean}} Excerpt
 * @typedef {{id: string, excerpt: number, score: string, grade?: number, marks?: Marks, steps?: string[],
 *   arithmetic?: [string[], string[][], string]}} Hit
 * @typedef {{case: number, status: string, values: (number | null)[], causes: string[], change: number | null,
 *   counts: [number, number], leaks?: string[], unknown?: string[], misses?: Miss[], hits?: Hit[], weak?: boolean,
 *   support?: string, failure?: string, history?: [string, string][]}} Row
 * @typedef {{name: string, key: (row: Row) => number | string | null, kind: string}} Column
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @type {{measures: string[], lead: number, rel: number, opening: number,
 *   cases: {id: string, query: string, groups?: string[], model_labelled?: boolean}[],
 *   runs: {label: string, against: string | null, rows: Row[]}[],
 *   excerpts: Excerpt[]}}
 */
const data = JSON.parse(byId("data").textContent ?? "");
const PAGE = 50;
const FILTERS = ["cause", "group", "outcome", "find"];
const head = /** @type {HTMLElement} */ (document.querySelector("#rows thead tr"));
const body = /** @type {HTMLElement} */ (document.querySelector("#rows tbody"));
/** @type {(() => void) | null} Closes the case that the address names. */
let addressed = null;
const collator = new Intl.Collator(undefined, { numeric: true });
const view = { sorted: "", descending: false, /** @type {Row[]} */ rows: [], drawn: 0 };

/**
 * @param {string} tag
 * @param {string} kind Its classes.
 * @param {...(Node | string | false | null | undefined)} children
 */
function element(tag, kind, ...children) {
  const made = document.createElement(tag);
  if (kind) made.className = kind;
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {string} kind @param {string} text */
const tag = (kind, text) => element("span", `tag ${kind}`, text);
/** @param {string} text */
const note = (text) => element("p", "soft", text);
/** @param {string} id @param {string} citation */
const source = (id, citation) => note(citation.startsWith(id) ? citation : `${id} · ${citation}`);
const run = () => data.runs[Number(byId("run").value)];
/** @param {Row} row */
const outcome = (row) => (row.change === null ? "" : row.change > 0 ? "won" : row.change < 0 ? "lost" : "tied");
/** @param {Row} row */
const kinds = (row) => [row.status === "missed" ? "any miss" : row.status, ...row.causes, row.weak ? "weak support" : ""];
/** @param {Row} row */
const groups = (row) => data.cases[row.case].groups ?? [];

/** @param {string} name @param {number | null} value */
function figure(name, value) {
  if (value === null) return "-";
  return (name === "change" && value > 0 ? "+" : "") + value.toFixed(name.startsWith("Words") ? 0 : 4);
}

/** @returns {Column[]} */
function columns() {
  /** @type {Column[]} */
  const all = [{ name: "case", key: (row) => data.cases[row.case].id, kind: "" }];
  data.measures.forEach((name, at) => {
    all.push({ name, key: (row) => row.values[at], kind: at === data.lead ? "n" : "n minor" });
  });
  if (run().against) all.push({ name: "change", key: (row) => row.change, kind: "n" });
  return all;
}

/**
 * Offers each value that some row has, with its count, and keeps the choice if it is still among them.
 * @param {string} id
 * @param {(row: Row) => string[]} valuesOf
 */
function offer(id, valuesOf) {
  const [menu, counts] = [byId(id), new Map()];
  for (const value of run().rows.flatMap(valuesOf)) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  const chosen = counts.has(menu.value) ? menu.value : "";
  const options = [...counts.keys()].sort(collator.compare).map((name) => new Option(`${name} (${counts.get(name)})`, name));
  menu.replaceChildren(new Option("all", ""), ...options);
  menu.value = chosen;
  menu.parentElement?.toggleAttribute("hidden", !counts.size);
}

function showRun() {
  offer("cause", kinds);
  offer("group", groups);
  offer("outcome", (row) => [outcome(row)]);
  head.replaceChildren(...columns().map(heading));
  showRows();
}

/** @param {Column} column */
function heading(column) {
  const button = element("button", "", column.name);
  button.addEventListener("click", () => {
    view.descending = view.sorted === column.name && !view.descending;
    view.sorted = column.name;
    showRows();
  });
  const cell = element("th", column.kind, button);
  cell.setAttribute("scope", "col");
  return cell;
}

/** @param {Row} row */
function passes(row) {
  const [cause, group, wanted, words] = FILTERS.map((id) => byId(id).value);
  const text = `${data.cases[row.case].id} ${data.cases[row.case].query}`.toLowerCase();
  return (
    (!cause || kinds(row).includes(cause)) &&
    (!group || groups(row).includes(group)) &&
    (!wanted || outcome(row) === wanted) &&
    words.toLowerCase().split(/\s+/).every((word) => text.includes(word))
  );
}

/** Rows without a value come last in either direction. @param {Column} column @param {Row} one @param {Row} other */
function compare(column, one, other) {
  const [a, b] = [column.key(one), column.key(other)];
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  const order = typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
  return view.descending ? -order : order;
}

function showRows() {
  const column = columns().find((each) => each.name === view.sorted);
  view.rows = run().rows.filter(passes);
  if (column) view.rows.sort((one, other) => compare(column, one, other));
  for (const cell of head.children) {
    const direction = view.descending ? "descending" : "ascending";
    cell.setAttribute("aria-sort", cell.textContent === view.sorted ? direction : "none");
  }
  const against = run().against ? ` The change is in ${data.measures[data.lead]}, against ${run().against}.` : "";
  byId("count").textContent = `${view.rows.length} of ${run().rows.length} cases${column ? "" : ", worst first"}.${against}`;
  body.replaceChildren();
  view.drawn = 0;
  showMore();
}

function showMore() {
  const added = view.rows.slice(view.drawn, view.drawn + PAGE).map(tableRow);
  body.append(...added);
  view.drawn += added.length;
  byId("more").hidden = view.drawn >= view.rows.length;
  return added;
}

/** @param {Row} row */
function tableRow(row) {
  const { id, query, model_labelled: byModel } = data.cases[row.case];
  const button = element("button", "open", element("b", "", element("bdi", "", id)), " ", element("bdi", "", query));
  const tags = row.causes.length ? row.causes.map((cause) => tag("missed", cause)) : [tag(row.status, row.status)];
  if (row.weak) tags.push(tag("unanswerable", "weak support"));
  if (byModel) tags.push(tag("unlabelled", "model-labelled"));
  const cells = columns().slice(1).map(({ name, key, kind }) => {
    const colour = name === "change" && row.change ? (row.change > 0 ? " found" : " missed") : "";
    return element("td", kind + colour, figure(name, /** @type {number | null} */ (key(row))));
  });
  const line = element("tr", "row", element("td", "", button, ...tags.flatMap((each) => [each, " "])), ...cells);
  line.dataset.case = String(row.case);
  button.setAttribute("aria-expanded", "false");
  button.addEventListener("click", () => {
    const opening = button.getAttribute("aria-expanded") === "false";
    unfold(line, row, opening);
    if (opening) history.pushState(null, "", address(row));
    else if (location.hash === address(row)) history.replaceState(null, "", "#cases");
    addressed = opening ? () => unfold(line, row, false) : null;
  });
  return line;
}

/** @param {Element} line @param {Row} row @param {boolean} open */
function unfold(line, row, open) {
  const button = /** @type {HTMLElement} */ (line.querySelector("button"));
  if (button.getAttribute("aria-expanded") === String(open)) return;
  button.setAttribute("aria-expanded", String(open));
  if (open) line.after(details(row));
  else line.nextElementSibling?.remove();
}

/** @param {Row} row */
function address(row) {
  const named = new URLSearchParams({ case: data.cases[row.case].id });
  if (run() !== data.runs[data.opening]) named.set("run", run().label);
  return `#${named}`;
}

/** On a narrow screen some columns are hidden, and a cell must not span those. */
const visibleColumns = () => String([...head.children].filter((cell) => cell.clientWidth).length);

/** @param {Row} row */
function details(row) {
  const [missed, listed] = row.counts;
  const cell = element(
    "td",
    "",
    note(data.measures.map((name, at) => `${name} ${figure(name, row.values[at])}`).join(" · ")),
    ...(row.history ?? []).map(([role, content]) => note(`Earlier, ${role}: ${content}`)),
    row.failure && element("p", "missed", `The call failed: ${row.failure}`),
    row.support && element("p", row.weak ? "unanswerable" : "soft", `${row.weak ? "Weak support" : "Support"}: ${row.support}`),
    row.leaks?.length ? element("p", "missed", `Leaked: ${row.leaks.join(", ")}`) : null,
    row.unknown?.length ? element("p", "unanswerable", `Unknown to the index: ${row.unknown.join(", ")}`) : null,
    ...(missed ? part("Missed", (row.misses ?? []).map(missCard), missed) : []),
    ...(listed ? part("Returned", (row.hits ?? []).map(hitCard), listed) : [element("p", "", "No hits.")]),
  );
  cell.setAttribute("colspan", visibleColumns());
  return element("tr", "details", cell);
}

/** @param {string} title @param {HTMLElement[]} cards @param {number} count */
function part(title, cards, count) {
  const rest = `${count - cards.length} of ${count} are left out to keep this page small. The JSON report lists all.`;
  return [element("h3", "", title), ...cards, cards.length < count && note(rest)];
}

/** @param {Run} run @param {Marks} marks In the document's code points. */
function marked([text, start, style], marks) {
  const [points, holder] = [Array.from(text), element(["code", "strong", "em"].includes(style) ? style : "span", "")];
  let done = 0;
  for (const [from, to] of start < 0 ? [] : marks) {
    const [first, last] = [Math.max(done, from - start), Math.min(points.length, to - start)];
    if (first >= last) continue;
    holder.append(points.slice(done, first).join(""), element("mark", "", points.slice(first, last).join("")));
    done = last;
  }
  holder.append(points.slice(done).join(""));
  return holder;
}

/** As its document looks. Neighbouring rows become one table. @param {Excerpt} excerpt @param {Marks} marks */
function passage({ blocks = [], cut }, marks) {
  const whole = element("div", "text");
  for (const [kind, cells, bullet] of blocks) {
    const filled = cells.map((runs) => runs.map((each) => marked(each, marks)));
    if (kind === "row" || kind === "header") {
      if (!whole.lastElementChild?.matches(".scroll")) whole.append(element("div", "scroll", element("table", "")));
      const line = element("tr", "", ...filled.map((runs) => element(kind === "row" ? "td" : "th", "", ...runs)));
      whole.lastElementChild?.firstElementChild?.append(line);
    } else if (kind === "code") whole.append(element("pre", "", ...filled.flatMap((runs) => [...runs, "\n"])));
    else {
      const paragraph = element("p", kind, bullet && `${bullet} `, ...filled.flat());
      paragraph.dir = "auto";
      whole.append(paragraph);
    }
  }
  if (cut) whole.append("…");
  return whole;
}

/** @param {Stage} stage */
function standing({ stage, rank, sides }) {
  /** @type {string} */
  const within = sides.length ? ` (${sides.map(standing).join("; ")})` : "";
  return `${stage}: ${rank === null ? "no hit" : `rank ${rank.toLocaleString("en")}`}${within}`;
}

/** @param {Miss} miss */
function missCard(miss) {
  const excerpt = miss.excerpt === undefined ? null : data.excerpts[miss.excerpt];
  const finding = (miss.remedies ?? []).filter(({ found }) => found);
  const typed = miss.stages[0]?.rank_before ?? null;
  const steps = [...(typed === null ? [] : [`as typed: rank ${typed}`]), ...miss.stages.map(standing)];
  const stages = element("ol", "stages", ...steps.map((step) => element("li", "", step)));
  stages.setAttribute("aria-label", "Its rank after each stage");
  return element(
    "div",
    "hit miss",
    element("b", "", element("bdi", "", excerpt?.title || miss.doc_id)),
    " ",
    tag("missed", miss.cause),
    excerpt && source(miss.doc_id, excerpt.citation),
    element("p", "", miss.evidence),
    stages,
    ...finding.map(({ change, rank }) => element("p", "found", `Found at rank ${rank} if you ${change}.`)),
    miss.remedies && !finding.length && note("None of the remedies that were tried finds it."),
    excerpt?.blocks ? passage(excerpt, miss.marks ?? []) : miss.quote && element("q", "", miss.quote),
  );
}

/** @param {Hit} hit @param {number} place */
function hitCard(hit, place) {
  const excerpt = data.excerpts[hit.excerpt];
  const { title, citation } = excerpt;
  const grade = hit.grade ?? null;
  return element(
    "div",
    "hit",
    element("b", "", `${place + 1}. `, element("bdi", "", title || hit.id)),
    " ",
    grade !== null && tag(grade >= data.rel ? "found" : "unlabelled", `document graded ${grade}`),
    citation && source(hit.id, citation),
    passage(excerpt, hit.marks ?? []),
    hit.arithmetic ? arithmetic(hit, hit.arithmetic) : hit.score && note(`score ${hit.score}`),
  );
}

/** @param {Hit} hit @param {[string[], string[][], string]} table */
function arithmetic(hit, [header, rows, align]) {
  /** @param {string} cellTag @param {string[]} cells */
  const line = (cellTag, cells) =>
    element("tr", "", ...cells.map((cell, at) => element(cellTag, align[at] === ">" ? "n" : "", cell)));
  const lines = element("tbody", "", ...rows.map((cells) => line("td", cells)));
  const scroller = element("div", "scroll", element("table", "", element("thead", "", line("th", header)), lines));
  scroller.tabIndex = 0;
  return element("details", "", element("summary", "", `score ${hit.score}`), ...(hit.steps ?? []).map(note), scroller);
}

/** Opens the case that the address names, whatever was chosen meanwhile, and closes the one that it named before. */
function followAddress() {
  addressed?.();
  addressed = null;
  const named = new URLSearchParams(location.hash.slice(1));
  const place = data.cases.findIndex(({ id }) => id === named.get("case"));
  if (place < 0) return;
  const chosen = data.runs.findIndex(({ label }) => label === named.get("run"));
  const shown = () => body.querySelector(`[data-case="${place}"]`);
  if (run() !== data.runs[chosen < 0 ? data.opening : chosen] || !shown()) {
    byId("run").value = String(chosen < 0 ? data.opening : chosen);
    for (const id of FILTERS) byId(id).value = "";
    showRun();
    while (!shown()) showMore();
  }
  const [line, row] = [/** @type {Element} */ (shown()), /** @type {Row} */ (run().rows.find((each) => each.case === place))];
  unfold(line, row, true);
  addressed = () => unfold(line, row, false);
  line.scrollIntoView();
  line.querySelector("button")?.focus();
}

byId("run").append(...data.runs.map(({ label }, at) => new Option(label, String(at))));
byId("run").value = String(data.opening);
byId("run").addEventListener("change", showRun);
for (const id of FILTERS) byId(id).addEventListener("input", showRows);
byId("more").addEventListener("click", () => showMore()[0]?.querySelector("button")?.focus());
window.addEventListener("hashchange", followAddress);
window.addEventListener("resize", () => {
  for (const cell of body.querySelectorAll(".details > td")) cell.setAttribute("colspan", visibleColumns());
});
showRun();
followAddress();
