// Changing a case, and taking a change back. The server enforces every rule; this only asks, and reports.

import { post, STALE } from "./api.js";
import { byId, dialogById, fill, h, once, problem } from "./dom.js";
import { selectedSpan } from "./passage.js";

export const GRADES = ["Not relevant", "Relevant", "Best"];
const HOLDERS = ".hit, #reader";
const UNDO_STEPS = 200;
const TELLING_MS = 6000;

let [refresh, fading] = [null, 0];
let queue = Promise.resolve();

/** `listener` gets the id of the case to show, or null if it is gone, and resolves when the page shows the truth. */
export const onSaved = (listener) => (refresh = listener);

/** Run `act` when the changes before it are saved and shown, so that quick keystrokes each see the case as it is. */
export const inTurn = (act) => (queue = queue.then(act, act));

// The span button beside a selection offers to save it. Elsewhere it offers the whole hit, which needs no mouse.
document.addEventListener("selectionchange", () => {
  for (const button of document.querySelectorAll("button.span")) {
    const selected = selectedSpan(button.closest(HOLDERS)) !== null;
    const text = selected ? "Save selection as span" : button.getAttribute("data-idle");
    if (button.textContent !== text) button.textContent = text;
    button.classList.toggle("primary", selected);
  }
});

// The changes of this window that can be undone, the last one last. They outlive a reload.
const steps = JSON.parse(sessionStorage.getItem("steps") ?? "[]");

/** The line at the foot of the window: what just happened, and the way back. */
export function tell(message = steps.at(-1)?.what, { refused = false, redo = null } = {}) {
  sessionStorage.setItem("steps", JSON.stringify(steps.slice(-UNDO_STEPS)));
  const button = h("button", { title: `Undo: ${steps.at(-1)?.what}`, "aria-keyshortcuts": "u", "data-key": "undo", onclick: once(() => inTurn(undo)) }, "Undo");
  byId("saved").className = refused ? "refused" : "";
  clearTimeout(fading);
  if (!refused) fading = setTimeout(() => (byId("saved").className = "old"), TELLING_MS);
  fill(byId("saved"), message && [h("span", { role: refused && "alert" }, message), steps.length > 0 && !refused && button,
    redo && h("button", { "data-then": "undo", onclick: once(() => inTurn(redo)) }, "Redo")]);
}

export async function undo() {
  const step = steps.at(-1);
  if (!step) return tell("There is nothing to undo.");
  const redo = () => reverse(token, (again) => {
    steps.push({ ...step, token: again });
    tell();
  });
  let token = step.token;
  const error = await reverse(token, (back) => {
    token = back;
    steps.pop();
    tell(`Undone: ${step.what}`, { redo });
  });
  if (error?.status === STALE) steps.pop();
}

/** Take back the change of this token. `done` gets the token of the reversal. Resolves to the error, if there is one. */
async function reverse(token, done) {
  try {
    const saved = await post("lab/undo", { token });
    await refresh(saved.case);
    done(saved.undo);
  } catch (error) {
    await refresh(undefined);
    tell(error.message, { refused: true });
    return error;
  }
}

/** The changes to one case. `shown` gives the case as the page shows it now; `what` names a change for its user. */
export function changesTo(shown, file) {
  const drawn = shown();
  const { id, query } = drawn;

  async function save(route, change, what, faults = null) {
    // If the page has moved on meanwhile, the change is still for the case that its user saw.
    const detail = shown()?.query === query && (!id || shown().id === id) ? shown() : drawn;
    const seen = "doc_id" in change ? (detail.revisions[change.doc_id] ?? "") : detail.revision;
    try {
      const saved = await post(`lab/${route}`, { case: detail.id ?? "", q: query, history: detail.history, seen, ...change });
      if (saved.undo) steps.push({ token: saved.undo, what });
      getSelection().removeAllRanges();
      dialogById("reader").close();
      await refresh(saved.case);
      tell(`${what} Saved to ${file}.`);
    } catch (error) {
      if (error.status !== STALE && faults?.isConnected) return fill(faults, problem(error));
      dialogById("reader").close();
      await refresh(undefined);
      tell(error.message, { refused: true });
    }
  }

  const grade = (docId, value, faults = null) =>
    save("grade", { doc_id: docId, grade: value }, value === null ? `Removed the grade of ${docId}.` : `Graded ${docId} ${value}.`, faults);

  /** The buttons under a hit or, without one, under a whole document. */
  function tools(docId, hit = null, keyed = hit?.id ?? "") {
    const faults = h("div");
    const given = shown().grades.find((each) => each.doc_id === docId);
    const gradeButton = (name, value) => {
      const pressed = given !== undefined && Math.max(0, Math.min(given.grade, 2)) === value;
      // Pressing a model's grade agrees with it; pressing one's own takes it back.
      const next = pressed ? (given.unreviewed ? given.grade : null) : value;
      const onclick = once(() => inTurn(() => grade(docId, next, faults)));
      return h("button", { "aria-pressed": String(pressed), title: `Grade ${value}`, "data-key": `grade ${value} ${keyed}`, onclick }, name);
    };
    const saveSpan = (alternative) => once(({ target }) => {
      const span = selectedSpan(target.closest(HOLDERS)) ?? (hit && { doc_id: docId, start: hit.start, end: hit.end, quote: hit.text });
      if (span) inTurn(() => save("add-span", { ...span, alternative }, `Marked a span of ${docId}.`, faults));
      else fill(faults, problem(new Error("Select the words that answer first.")));
    });
    const idle = hit ? "Save hit as span" : "Save selection as span";
    const onmousedown = (event) => event.preventDefault(); // It keeps the selection.
    const instead = { title: "Either this or the last span will do", "data-key": `instead ${keyed}`, onmousedown, onclick: saveSpan(true) };
    return h("div.tools", { "data-grades": docId },
      h("span.segments", { role: "group", "aria-label": `Grade of ${docId}` }, GRADES.map(gradeButton)),
      h("button.span", { "data-idle": idle, "data-key": `span ${keyed}`, onmousedown, onclick: saveSpan(false) }, idle),
      shown().spans.length > 0 && h("button.link", instead, "or as an alternative"),
      faults);
  }

  return {
    tools,
    grade,
    removeSpan: (label) => save("remove-span", label, `Removed a span of ${label.doc_id}.`),
    setUnanswerable: (unanswerable) => save("unanswerable", { unanswerable }, `Marked as ${unanswerable ? "unanswerable" : "not yet labelled"}.`),
    setSplit: (split) => save("split", { split }, `Moved to the split ${split}.`),
    rename: (reworded, faults) => save("rename", { query: reworded }, "Reworded the question.", faults),
    remove: () => save("delete", {}, `Deleted the case “${query}”.`),
    accept: () => save("accept", {}, `Kept the draft “${query}”.`),
  };
}
