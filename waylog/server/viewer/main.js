// Shows the view that the address names, and shows it again whenever the memory changes.

import { alerts, announceAlert } from "./alerts.js";
import { get, mayPass, promptly, sparingly, token } from "./api.js";
import { audit } from "./audit.js";
import { changes } from "./changes.js";
import { dropPlainNotice, h, notify, paragraph, refill } from "./dom.js";
import { capitalised, moment } from "./format.js";
import { outdateCrop } from "./frames.js";
import { health } from "./health.js";
import { follow } from "./live.js";
import * as chart from "./map.js";
import { object } from "./object.js";
import { map, near } from "./overview.js";
import { photo } from "./photo.js";
import { notePurge } from "./pictures.js";
import { places } from "./places.js";
import { sentence } from "./records.js";
import { review } from "./review.js";
import { address, auditLink, go, here } from "./route.js";
import { signIn, signOut } from "./signin.js";
import { onTime, showTime } from "./slider.js";
import { tasks } from "./tasks.js";
import { happening } from "./timeline.js";
import { noteVisit } from "./visits.js";

const VIEWS = new Map(Object.entries({ map, near, photo, changes, object, places, review, tasks, alerts, happening, audit, health }));
const TABS = { map: "Map", changes: "Changes", review: "Review", tasks: "Tasks", alerts: "Alerts", audit: "Audit", health: "Health" };
const WITHOUT_MAP = ["review", "tasks", "happening", "audit", "health"];
const WITHOUT_TIME = ["audit", "health"];
const SUMMARY_MILLISECONDS = 3000;

const $ = (selector) => document.querySelector(selector);
const subject = ({ look, at, all, from, floor, ...route }) => JSON.stringify(route);
const tabs = Object.entries(TABS).map(([view, name]) => h("a", { name: view }, name));
let shown = { turn: 0 };
let turns = 0;
let lastView;
let setAside; // What the panel held, with all that was typed in it, when a token was asked for.
let framed = { turn: 0 };
let mustRetry = false; // At the next look at the summary.

/** Renders may overlap, so that leaving a slow view does not wait for it. The one begun last wins. */
async function render() {
  const [route, turn] = [here(), ++turns];
  const view = VIEWS.has(route.view) ? route.view : "map";
  markView(view);
  const { content, pins = [], error } = await get("viewer/summary")
    .then((summary) => {
      if (turn > framed.turn) frame(summary, turn);
      noteVisit(summary);
      return VIEWS.get(view)(route, summary);
    })
    .catch(failure);
  if (turn < shown.turn || subject(route) !== subject(here())) return;
  const page = h("div", {}, content);
  const html = page.outerHTML;
  const isNew = shown.subject !== subject(route);
  if (!isNew && $("#panel :active")) return void keepUp(); // A click is lost if what is pressed is replaced.
  const isSignedOut = error?.status === 401;
  const isStale = error && !isNew && shown.at === route.at && outlasts(error);
  mustRetry = isStale || (error && mayPass(error));
  say($("#stale"), isStale ? `This view may be out of date. ${capitalised(error.message)}` : "");
  $("#panel").ariaBusy = route.at !== here().at;
  if (isStale) return void (shown.turn = turn);
  document.body.classList.toggle("signed-out", isSignedOut);
  $("#map").hidden = WITHOUT_MAP.includes(view) || isSignedOut;
  if (isSignedOut) setAside = isNew ? [] : (setAside ?? [...$("#panel").children]);
  else if (setAside) {
    $("#panel").replaceChildren(...setAside);
    $("#panel").focus({ preventScroll: true });
    setAside = null;
  }
  if (isNew) {
    $("#panel").replaceChildren(page);
    $("#panel").scrollTop = $("main").scrollTop = 0;
    if (document.activeElement === document.body && shown.subject) $("#panel").focus({ preventScroll: true });
  } else if (html !== shown.html) {
    refill($("#panel"), page);
  }
  shown = { subject: subject(route), at: route.at, html, turn, error };
  if (isSignedOut) $("#panel input").focus();
  document.title = `${page.querySelector("h2").textContent} · Waylog`;
  chart.setPins(pins, isNew);
}

/** Whether the panel stays when its refresh fails. A refusal may be of what was purged, so only typed text outlasts that. */
function outlasts(error) {
  const hasTyped = [...document.querySelectorAll("#panel input:not([type=checkbox])")].some((input) => input.value);
  return error.status !== 401 && (hasTyped || (mayPass(error) && !shown.error));
}

/** A screen reader would say an unchanged text again. */
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function markView(view) {
  $("footer").hidden = WITHOUT_TIME.includes(view);
  for (const tab of tabs) {
    tab.href = address({ view: tab.name });
    tab.ariaCurrent = tab.name === (view in TABS ? view : "map") ? "page" : null;
  }
}

function frame(summary, turn) {
  const { scope, span, rejects, raised_alerts, last_purge } = summary;
  framed = { turn, summary: JSON.stringify(summary) };
  $("#scope").textContent = scope;
  showTime(span);
  notePurge(last_purge);
  for (const tab of tabs) {
    if (tab.name === "alerts") tab.textContent = raised_alerts ? `Alerts (${raised_alerts})` : "Alerts";
    if (tab.name === "health") tab.textContent = rejects ? `Health (${rejects})` : "Health";
  }
}

function failure(error) {
  if (error.status === 401) return { error, ...signIn(signedIn) };
  return { error, content: [h("h2", {}, "This cannot be shown"), paragraph(error.message), mayPass(error) && paragraph("The page tries again by itself.")] };
}

function signedIn() {
  $("#signout").hidden = false;
  render();
}

const keepUp = sparingly(render);
const rewind = promptly(render);

function navigated() {
  const { view = "map" } = here();
  if (view !== lastView) dropPlainNotice(); // It would be read as being about this view.
  lastView = view;
  $("#search").q.value = here().q ?? "";
  $("#panel").ariaBusy = true;
  chart.lookAt(here().look);
  chart.moved();
  render();
}

$("nav").append(...tabs);
Object.assign($("#signout"), { hidden: !token(), onclick: signOut });
$("#search").onsubmit = (event) => {
  event.preventDefault();
  go({ q: event.target.q.value.trim() });
  $("#panel").focus({ preventScroll: true }); // The next Tab then leads into the results.
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=range], [type=checkbox])")) return;
  event.preventDefault();
  $("#search").q.select();
};
window.onhashchange = navigated;
onTime(() => {
  $("#panel").ariaBusy = true;
  rewind();
  chart.moved();
});
navigated();

// The stream is quiet when a processor stalls, or when a record is rejected that names no scope.
const lookAtSummary = sparingly(async () => {
  const summary = await get("viewer/summary").catch(() => null);
  if (summary && (mustRetry || JSON.stringify(summary) !== framed.summary)) keepUp();
});
setInterval(() => document.hidden || lookAtSummary(), SUMMARY_MILLISECONDS);

let folded;
const handlers = {
  mutation: outdateCrop,
  alert: announceAlert,
  repair: ({ offset, value }) => notify(sentence(value), auditLink("repairs", offset, "See why")),
  folded: ({ ledger }) => {
    if (ledger === folded) return;
    folded = ledger;
    keepUp();
    chart.keepUp();
  },
};
follow(handlers, ({ isLive, heard, error }) => {
  const isSignedOut = error?.status === 401;
  const isOld = Date.now() / 1000 - heard > 12 * 3600;
  const since = heard ? `Not live since ${moment(heard, { date: isOld })}` : "Not connected";
  const text = isLive ? "Live" : isSignedOut ? "Not signed in" : since;
  if (text === $("#live").textContent) return; // A screen reader would say it again.
  Object.assign($("#live"), { textContent: text, className: isLive ? "on" : "", title: error?.status ? error.message : "" });
  folded = undefined;
  if (isSignedOut) keepUp();
});
