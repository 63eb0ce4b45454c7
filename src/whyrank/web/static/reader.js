// A whole document, in a dialog.

import { get, newestOnly } from "./api.js";
import { byId, dialogById, fill, h, problem } from "./dom.js";
import { passage } from "./passage.js";
import { picture } from "./pictures.js";

const dialog = dialogById("reader");
const body = byId("reader-body");
const lane = newestOnly(body);

byId("reader-close").addEventListener("click", () => dialog.close());
dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());

/** `layers` are as `passage` takes them; `tools` go below the text. */
export function openReader(docId, layers = {}, tools = null) {
  byId("reader-title").textContent = docId;
  fill(body);
  fill(byId("reader-tools"));
  if (!dialog.open) dialog.showModal();
  const show = ({ doc_id: id, start, title, text, metadata }) => {
    byId("reader-title").textContent = title || id;
    fill(body, metadata.kind === "picture" && picture(id, text), h("p.text", { dir: "auto" }, passage(id, text, start, layers)));
    fill(byId("reader-tools"), tools);
    body.querySelector(".chunk, .labelled")?.scrollIntoView({ block: "center" });
  };
  lane((signal) => get("lab/passage", { doc: docId }, signal), show, (error) => fill(body, problem(error)));
}
