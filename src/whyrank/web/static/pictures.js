// A picture beside its mask. They are fetched, since an <img> cannot send the token.

import { getBlob } from "./api.js";
import { fill, h } from "./dom.js";

export function picture(docId, phrase) {
  const holder = h("div.pictures");
  const figure = async (caption, mask, alt) => {
    const src = URL.createObjectURL(await getBlob("lab/picture", { doc: docId, mask }));
    return h("figure", h("img", { src, alt, onload: () => URL.revokeObjectURL(src) }), h("figcaption", caption));
  };
  const load = () => Promise.all([figure("Picture", false, phrase), figure("Mask", true, "The mask: white on the object")])
    .then((figures) => fill(holder, figures), (error) => fill(holder, h("p.notice", error.message)));
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    load();
  }, { rootMargin: "600px" });
  watcher.observe(holder);
  return holder;
}
