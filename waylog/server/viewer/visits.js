// How far this browser had followed a scope when its last visit ended. That is a time by the robots' clocks.

const BREAK_MILLISECONDS = 30 * 60_000; // A visit ends once no tab has shown the scope for so long.

let shown = null;

function read(scope) {
  try {
    return JSON.parse(localStorage.getItem(`visit ${scope}`)) ?? {};
  } catch {
    return {}; // The browser may allow no storage. Each visit is then the first.
  }
}

function write(scope, visit) {
  try {
    localStorage.setItem(`visit ${scope}`, JSON.stringify(visit));
  } catch {
    // As above.
  }
}

export function noteVisit(summary) {
  shown = summary;
  if (document.hidden) return;
  const { seenAt, heard, last } = read(summary.scope);
  const isNew = !(Date.now() - seenAt < BREAK_MILLISECONDS);
  write(summary.scope, { seenAt: Date.now(), heard: summary.span?.[1], last: isNew ? heard : last });
}

export const lastVisit = (scope) => read(scope).last;

/** For a page that is never closed. */
export const markSeen = (scope, last) => write(scope, { ...read(scope), last });

setInterval(() => shown && noteVisit(shown), 60_000);
