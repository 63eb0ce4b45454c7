// Saving grades and spans.

import { post } from "./api.js";
import { byId, dialogById, fill, h, problem } from "./dom.js";
import { selectedSpan } from "./passage.js";

const GRADES = [[0, "Not relevant"], [1, "Relevant"], [2, "Best"]];
const HOLDERS = ".hit, #reader";

// The span button beside a selection offers to save it. Elsewhere it offers the whole hit, which needs no mouse.
document.addEventListener("selectionchange", () => {
  for (const button of document.querySelectorAll("button.span")) {
    const selected = selectedSpan(button.closest(HOLDERS)) !== null;
    const text = selected ? "Save selection as span" : button.getAttribute("data-idle");
    if (button.textContent !== text) button.textContent = text;
    button.classList.toggle("primary", selected);
  }
});

/** `quoted` holds the ids of the documents that have spans. */
export function labeller(asked, grades, quoted, file, saved) {
  async function save(route, label, faults = byId("case-means")) {
    try {
      await post(`lab/${route}`, { ...asked, ...label });
    } catch (error) {
      return fill(faults, problem(error));
    }
    getSelection().removeAllRanges();
    dialogById("reader").close();
    saved(`Saved to ${file}.`);
  }

  /** The buttons under a hit or, without one, under a whole document. */
  function tools(docId, hit) {
    const faults = h("div");
    const key = hit?.id ?? "";
    const gradeButton = ([grade, name]) => {
      const pressed = grades.has(docId) && Math.max(0, Math.min(grades.get(docId), 2)) === grade;
      const onclick = () => {
        // The button stands under one passage, but would delete the spans of the whole document.
        if (quoted.has(docId) && (pressed || grade === 0)) {
          return fill(faults, problem(new Error("A grade is for the whole document, which holds a span. Remove that under Labels first.")));
        }
        return save("grade", { doc_id: docId, grade: pressed ? null : grade }, faults);
      };
      return h("button", { "aria-pressed": String(pressed), title: `Grade ${grade}`, "data-key": `grade ${grade} ${key}`, onclick }, name);
    };
    const saveSpan = ({ target }) => {
      const span = selectedSpan(target.closest(HOLDERS)) ?? (hit && { doc_id: docId, start: hit.start, end: hit.end, quote: hit.text });
      if (span) save("add-span", span, faults);
      else fill(faults, problem(new Error("Select the words that answer first.")));
    };
    const idle = hit ? "Save hit as span" : "Save selection as span";
    const keepSelection = (event) => event.preventDefault();
    return h("div.tools",
      h("span.segments", { role: "group", "aria-label": `Grade of ${docId}` }, GRADES.map(gradeButton)),
      h("button.span", { "data-idle": idle, "data-key": `span ${key}`, onmousedown: keepSelection, onclick: saveSpan }, idle),
      faults);
  }

  return { tools, grade: (docId, grade) => save("grade", { doc_id: docId, grade }), removeSpan: (label) => save("remove-span", label) };
}
