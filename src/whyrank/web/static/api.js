// Talking to the server.

export const REFUSED = 400;
export const LOCKED = 401;
export const STALE = 409;
const OPENING = ["lab/overview", "lab/versions"]; // If these are refused, the server wants its token for everything.
export const rememberToken = (token) => sessionStorage.setItem("token", token.trim().replace(/[^ -~]/g, "?"));

// The printed address brings the token. It leaves the address at once, so that a shared link does not pass it on.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  localStorage.setItem("token", token); // Other windows need it too. It is worth nothing once the server stops.
  history.replaceState(null, "", location.pathname + location.search);
}
takeToken();
addEventListener("hashchange", takeToken);

export function queryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([name, value]) => name === "q" || (value ?? "") !== "")).toString();
}

async function call(route, parameters, options) {
  const token = sessionStorage.getItem("token") ?? localStorage.getItem("token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...options.headers };
  const response = await fetch(`api/${route}?${queryString(parameters)}`, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer. Is whyrank serve still running?");
  });
  if (response.ok) return response;
  if (response.status === LOCKED && OPENING.includes(route)) dispatchEvent(new Event("locked"));
  const refusal = await response.json().catch(() => ({}));
  const message = refusal.error ?? `The server refused the request (${response.status}). It may be too long.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = async (route, parameters = {}, signal) => (await call(route, parameters, { signal })).json();
export const getBlob = async (route, parameters = {}) => (await call(route, parameters, {})).blob();

/** Save a reply as a file. A plain link could not send the token. */
export async function download(route, name) {
  const href = URL.createObjectURL(await getBlob(route));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function post(route, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await call(route, {}, options)).json();
}

/** A lane of requests in which only the newest may show its result or its error. `region` is busy meanwhile. */
export function newestOnly(region) {
  let newest;
  return async (load, show, fail) => {
    newest?.abort();
    const { signal } = (newest = new AbortController());
    region?.setAttribute("aria-busy", "true");
    const finish = await load(signal).then((result) => () => show(result), (error) => () => fail(error));
    if (signal.aborted) return;
    region?.removeAttribute("aria-busy");
    finish();
  };
}
