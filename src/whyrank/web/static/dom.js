// Building elements. A string only ever becomes a text node, so markup in documents and queries stays text.

export const byId = (id) => document.getElementById(id);
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));
export const dialogById = (id) => /** @type {HTMLDialogElement} */ (byId(id));

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const property in value) node.style.setProperty(property, value[property]);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** `h("p.quiet", {title}, ...children)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const node = furnish(document.createElement(tag), attributes, rest);
  if (classes.length) node.classList.add(...classes);
  return node;
}

export const svg = (tag, attributes, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replace a node's children. A new element takes over the focus, scrolling and folding of the old one with its
 * `data-key`. If the focused one has no heir, the focus goes to the key in its `data-then`, or else to the node.
 */
export function fill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  const scrolled = [...node.querySelectorAll(".scroll")].map((old) => [old.dataset.key, old.scrollLeft]);
  const folded = [...node.querySelectorAll("details[data-key]")].map((old) => [old.dataset.key, old.open]);
  const heir = (name) => name && node.querySelector(`[data-key="${CSS.escape(name)}"]`);
  node.replaceChildren(...present(children));
  for (const [name, left] of scrolled) heir(name)?.scrollTo({ left });
  for (const [name, open] of folded) heir(name)?.toggleAttribute("open", open);
  if (focused) (heir(focused.getAttribute("data-key")) || heir(focused.getAttribute("data-then")) || node).focus({ preventScroll: true });
}

/** A table that scrolls sideways on a narrow screen. The first cell of a row is its heading. */
export function table(label, head, rows) {
  const cell = (content, at) => (content?.tagName === "TD" ? content : at ? h("td", content) : h("th", { scope: "row" }, content));
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label, "data-key": label },
    h("table",
      h("thead", h("tr", head.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", rows.map((row) => h("tr", row.map(cell))))));
}

export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

/** A click handler that ignores the second click of a double click. */
export const once = (act) => (event) => event.detail < 2 && act(event);

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const announce = (text) => (byId("announcer").textContent = text);
export const fixed = (number, places = 4) => (number ?? NaN).toFixed(places).replace("NaN", "–").replace("-", "−");
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const signed = (number, places = 3) => (Number(number.toFixed(places)) > 0 ? "+" : "") + fixed(Number(number.toFixed(places)) || 0, places);
