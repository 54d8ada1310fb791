// Requests to the server. The token lasts as long as the tab, and is never in an address or a cookie.

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const useToken = (token) => sessionStorage.setItem("token", token);

export function query(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
}

export async function request(name, parameters = {}, { headers, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${name}?${query(parameters)}`, {
    ...options,
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
  }).catch(() => Promise.reject(new Refused("The server does not answer. Is `waylog serve` still running?")));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refused(error, response.status);
}

export const get = async (name, parameters) => (await request(name, parameters)).json();

export async function post(name, body) {
  const options = { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await request(name, {}, options)).json();
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** One run at a time. Calls that come meanwhile make one more run, after a rest that may grow with the work. */
function coalesced(work, rest) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      const start = performance.now();
      await work().catch(reportError);
      await pause(rest(performance.now() - start));
    }
    running = false;
  };
}

/** For what a hand is waiting for. */
export const promptly = (work) => coalesced(work, () => 30);

/** For keeping up with a memory that may never stop changing: the server gets half of its time back. */
export const sparingly = (work) => coalesced(work, (took) => Math.min(Math.max(250, took), 10_000));
