// Calls to the JSON API, in the operator's session.

let csrf = "";

export function setCsrf(token) {
  csrf = token;
}

/** Gives the response, or throws the server's one-line error. A Blob or FormData is sent as it is, all else as JSON. */
export async function send(method, path, { query, body, signal } = {}) {
  const raw = body instanceof Blob || body instanceof FormData;
  const response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, {
    method,
    signal,
    headers: { "X-CSRF-Token": csrf },
    body: raw ? body : JSON.stringify(body),
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The kiosk does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) location.reload(); // Shows the login, and leaves nothing of the session on the page.
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The kiosk answered ${response.status}.`);
}

export async function call(method, path, options) {
  return (await send(method, path, options)).json();
}

/** A GET that cancels the one before, so that a slow answer never replaces a newer one. */
export function newest(path) {
  let running;
  return (query) => {
    running?.abort();
    running = new AbortController();
    return call("GET", path, { query, signal: running.signal });
  };
}
