// A whole document, in a dialog.

import { get, newestOnly, REFUSED } from "./api.js";
import { byId, dialogById, fill, h, problem } from "./dom.js";
import { passage } from "./passage.js";
import { showDialog } from "./state.js";
import { picture } from "./pictures.js";

const dialog = dialogById("reader");
const body = byId("reader-body");
const lane = newestOnly(body);
let reading = null;

dialog.addEventListener("close", () => dialog.open || fill(body));

/** `layers` are as `passage` takes them, and the reader opens at the first of their marks. `tools` go below the text. */
export function openReader(docId, layers = {}, tools = null) {
  byId("reader-title").textContent = docId;
  for (const part of [body, byId("reader-source"), byId("reader-tools")]) fill(part);
  showDialog(dialog);
  const [start, end] = layers.chunk?.[0] ?? layers.labelled?.[0] ?? [];
  const show = (shown) => {
    reading = shown;
    byId("reader-title").textContent = shown.title || shown.id;
    fill(byId("reader-source"), shown.citation);
    fill(body, shown.metadata.kind === "picture" && picture(shown.id, shown.text), h("div.text", passage(shown, layers)));
    fill(byId("reader-tools"), tools);
    (body.querySelector(".best") ?? body.querySelector(".chunk, .labelled"))?.scrollIntoView({ block: "center" });
  };
  reading = null;
  lane((signal) => get("lab/passage", { doc: docId, start, end }, signal), show, (error) => fill(body, problem(error)));
}

/** After a commit: close the reader if its document is gone, excluded or changed. */
export async function checkReader() {
  if (!dialog.open || !reading) return;
  const { id, text } = reading;
  const same = await get("lab/passage", { doc: id }).then((now) => now.text === text, (error) => error.status !== REFUSED);
  if (!same && reading?.id === id) dialog.close();
}
