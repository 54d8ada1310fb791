// Requests to the server. The token lasts as long as the tab, and is never in an address or a cookie.

import { worded } from "./wording.js";

const PATIENCE_MILLISECONDS = 120_000; // A first search may have to load a model.

/** Its message is for the page. It has no status if the server did not answer. */
export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Whether a failed request is worth trying again. One that the server calls wrong is not. */
export const mayPass = (error) => error.status !== 400;

export const token = () => sessionStorage.getItem("token");
export const useToken = (text) => sessionStorage.setItem("token", text);

export function query(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
}

let pending = new AbortController();

/** End every request that is under way, as the server has fallen silent. */
export function giveUp() {
  pending.abort(new Refused("The server does not answer."));
  pending = new AbortController();
}

export async function request(name, parameters = {}, { headers, signal, ...options } = {}) {
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), PATIENCE_MILLISECONDS);
  const response = await fetch(`api/${name}?${query(parameters)}`, {
    ...options,
    headers: { ...(token() && { Authorization: `Bearer ${token()}` }), ...headers },
    signal: AbortSignal.any([pending.signal, overdue.signal, signal].filter(Boolean)),
  })
    .catch(unanswered)
    .finally(() => clearTimeout(timer));
  if (response.ok) return response;
  if ([502, 504].includes(response.status)) return unanswered(); // So says a proxy.
  const { error } = await response.json().catch(() => ({}));
  throw new Refused(error ? worded(error) : "The server could not do that. Try again, or ask whoever runs it.", response.status);
}

const unanswered = () => Promise.reject(new Refused("The server does not answer."));

export const get = async (name, parameters) => (await request(name, parameters)).json().catch(unanswered);

export async function post(name, body) {
  const options = { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  try {
    return await (await request(name, {}, options)).json();
  } catch (error) {
    throw error.status ? error : new Refused("The server does not answer, so this may or may not have been done. Look before you try again.");
  }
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
