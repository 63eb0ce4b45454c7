// The table of cases in a report. `page_cases.py` writes its data. Users' text only ever becomes text nodes.

/**
 * @typedef {[number, number][]} Marks
 * @typedef {{stage: string, rank: number | null, rank_before: number | null, sides: Stage[]}} Stage
 * @typedef {{doc_id: string, cause: string, evidence: string, stages: Stage[], quote?: string, excerpt?: number,
 *   marks?: Marks}} Miss
 * @typedef {{id: string, excerpt: number, score: string, grade?: number, marks?: Marks, steps?: string[],
 *   arithmetic?: [string[], string[][], string]}} Hit
 * @typedef {{case: number, status: string, values: (number | null)[], causes: string[], change: number | null,
 *   counts: [number, number], leaks?: string[], unknown?: string[], misses?: Miss[], hits?: Hit[]}} Row
 * @typedef {{name: string, key: (row: Row) => number | string | null, kind: string}} Column
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @type {{measures: string[], lead: number, rel: number, opening: number,
 *   cases: {id: string, query: string, groups?: string[], model_labelled?: boolean}[],
 *   runs: {label: string, against: string | null, rows: Row[]}[],
 *   excerpts: {title: string, citation: string, text: string}[]}}
 */
const data = JSON.parse(byId("data").textContent ?? "");
const PAGE = 50;
const FILTERS = ["cause", "group", "outcome", "find"];
const head = /** @type {HTMLElement} */ (document.querySelector("#rows thead tr"));
const body = /** @type {HTMLElement} */ (document.querySelector("#rows tbody"));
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
const kinds = (row) => (row.status === "missed" ? ["any miss", ...row.causes] : [...row.causes, row.status]);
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
    button.setAttribute("aria-expanded", String(opening));
    if (opening) line.after(details(row));
    else line.nextElementSibling?.remove();
  });
  return line;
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

/** @param {string} text @param {Marks} marks In code points. */
function marked(text, marks) {
  const [points, paragraph] = [Array.from(text), element("p", "text")];
  let done = 0;
  for (const [start, end] of marks) {
    paragraph.append(points.slice(done, start).join(""), element("mark", "", points.slice(start, end).join("")));
    done = end;
  }
  paragraph.append(points.slice(done).join(""));
  paragraph.dir = "auto";
  return paragraph;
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
    excerpt?.text ? marked(excerpt.text, miss.marks ?? []) : miss.quote && element("q", "", miss.quote),
  );
}

/** @param {Hit} hit @param {number} place */
function hitCard(hit, place) {
  const { title, citation, text } = data.excerpts[hit.excerpt];
  const grade = hit.grade ?? null;
  return element(
    "div",
    "hit",
    element("b", "", `${place + 1}. `, element("bdi", "", title || hit.id)),
    " ",
    grade !== null && tag(grade >= data.rel ? "found" : "unlabelled", `document graded ${grade}`),
    citation && source(hit.id, citation),
    marked(text, hit.marks ?? []),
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

/** Opens one of the worst cases, whatever was chosen meanwhile. @param {Event} event */
function reveal(event) {
  event.preventDefault();
  byId("run").value = String(data.opening);
  for (const id of FILTERS) byId(id).value = "";
  view.sorted = "";
  showRun();
  const place = /** @type {HTMLElement} */ (event.currentTarget).dataset.case;
  const button = /** @type {HTMLElement} */ (body.querySelector(`[data-case="${place}"] button`));
  button.click();
  button.scrollIntoView();
  button.focus();
}

byId("run").append(...data.runs.map(({ label }, at) => new Option(label, String(at))));
byId("run").value = String(data.opening);
byId("run").addEventListener("change", showRun);
for (const id of FILTERS) byId(id).addEventListener("input", showRows);
byId("more").addEventListener("click", () => showMore()[0]?.querySelector("button")?.focus());
for (const link of document.querySelectorAll("#worst [data-case]")) link.addEventListener("click", reveal);
window.addEventListener("resize", () => {
  for (const cell of body.querySelectorAll(".details > td")) cell.setAttribute("colspan", visibleColumns());
});
showRun();
