// Alerts: those that are raised, their things, their history, and the rules.

import { get, post } from "./api.js";
import { confirmed } from "./dialog.js";
import { aside, badge, button, h, notify, once, paragraph } from "./dom.js";
import { counted, number, point, time } from "./format.js";
import { crop } from "./frames.js";
import { inOrder } from "./pages.js";
import { link, objectLink } from "./route.js";
import { timeline } from "./timeline.js";

const CROPS = 6; // Of each alert in the list.

const alertLink = (name, text = name) => link({ view: "alerts", alert: name }, text);

export const alerts = (route, { writable }) => (route.alert ? one : all)(route, writable && !route.at);

/** For the stream. What a recording raises is not happening now. */
export function announceAlert({ value }) {
  if (value.live && value.state === "raised") notify(`Alert ${value.name}: ${condition(value)}.`, link({ view: "alerts", alert: value.name, at: null }, "Show it"));
}

async function all({ at, skip = 0, before }, editable) {
  const [{ alerts, total, history }, form] = await Promise.all([get("viewer/alerts", { at, skip, before }), editable && !before && ruleForm()]);
  const listed = ({ alert, found }) => {
    const unpinned = alert.state === "raised" && found > alert.objects.length && aside(` The first ${alert.objects.length} are pinned.`);
    const more = found > CROPS && paragraph(alertLink(alert.name, `All ${number(found)}`), unpinned);
    return h("article", { className: `alert ${alert.state}` }, h("h3", {}, alertLink(alert.name), " ", badge(alert.state), editable && forgetButton(alert)), described(alert, CROPS), more);
  };
  const none = `There ${at ? "were" : "are"} no rules. An alert tells you when a kind of thing has been in a place for some time, or absent from it.`;
  const content = [
    h("h2", {}, "Alerts"),
    !before && [form, total ? alerts.map(listed) : paragraph(none), inOrder({ skip: +skip, total }, { view: "alerts" })],
    history.total > 0 && [h("h3", {}, "History"), timeline(history, { series: "alerts" }, { view: "alerts" }, ({ name }) => h("b", {}, alertLink(name)))],
  ];
  return { content, pins: alerts.flatMap(({ alert }) => (alert.state === "raised" ? alert.objects : [])) };
}

async function one({ alert: name, at, skip = 0, before }, editable) {
  const { alert, found, history } = await get("viewer/alert", { name, at, skip, before });
  const route = { view: "alerts", alert: name };
  const content = [
    h("h2", {}, `Alert ${alert?.name ?? name} `, alert && badge(alert.state)),
    !alert && paragraph(at ? "There was no such rule at that time." : "There is no such rule now."),
    alert && !before && [described(alert), inOrder({ skip: +skip, total: found }, route), editable && h("div", { className: "row" }, forgetButton(alert))],
    history.total > 0 && [h("h3", {}, "History"), timeline(history, { series: "alert", name }, route)],
  ];
  return { content, pins: alert?.objects };
}

const condition = (rule) => `${rule.absent ? "no " : ""}${rule.find} ${rule.in ? `in ${rule.in}` : "on the map"}`;

function duration(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds % size === 0) ?? [1, "second"];
  return counted(seconds / size, unit);
}

const rule = (alert) => `When there is ${alert.absent ? "" : "any "}${condition(alert)}${alert.for ? ` for ${duration(alert.for)}` : ""}.`;

function described(alert, most) {
  const thing = (object) => h("li", {}, crop(object), h("div", {}, objectLink(object), h("br"), aside(point(object.position))));
  return [
    paragraph(rule(alert), alert.since != null && [" ", aside("That has been so since ", time(alert.since), ".")]),
    alert.objects.length > 0 && h("ul", { className: "alert-things" }, alert.objects.slice(0, most).map(thing)),
  ];
}

function forgetButton(alert) {
  const onclick = once(async () => {
    const question = [h("h2", {}, `Forget the alert ${alert.name}?`), paragraph(rule(alert)), paragraph("Nobody will be told of that any more.")];
    if (!(await confirmed(question, "Forget"))) return;
    await post("alert", { name: alert.name, forget: true });
    notify(`Forgot the alert ${alert.name}.`);
  });
  return Object.assign(button("Forget", onclick), { name: `forget ${alert.name}`, ariaLabel: `Forget ${alert.name}` });
}

async function ruleForm() {
  const { places } = await get("places");
  const field = (text, name, properties) => h("label", {}, text, h("input", { name, autocomplete: "off", ...properties }));
  const place = field("Place", "place", { placeholder: "The whole map" });
  place.lastChild.setAttribute("list", "alert-places");
  const form = h(
    "form",
    { id: "rule", onsubmit: once(({ target }) => addRule(Object.fromEntries(new FormData(target)))) },
    field("Name", "rule", { required: true, placeholder: "exit blocked" }),
    field("Kind of thing", "kind", { required: true, placeholder: "pallet" }),
    place,
    field("For how many minutes", "minutes", { type: "number", min: 0, step: "any", placeholder: "0" }),
    h("label", { className: "tick" }, h("input", { name: "absent", type: "checkbox" }), " When it is absent"),
    h("button", {}, "Add the rule"),
    h("datalist", { id: "alert-places" }, places.map(({ name }) => new Option(name))),
  );
  return h("details", {}, h("summary", {}, "New rule"), form);
}

async function addRule({ rule: given, kind, place, minutes, absent }) {
  const name = given.trim();
  if (!name || !kind.trim()) throw new Error("A rule needs a name, and a kind of thing.");
  const { alert: old } = await get("viewer/alert", { name });
  if (old && !(await confirmed([h("h2", {}, `Replace the alert ${old.name}?`), paragraph(rule(old))], "Replace"))) return;
  await post("alert", { name, find: kind.trim(), in: place.trim() || null, for: +(60 * minutes).toFixed(3), absent: Boolean(absent) });
  document.querySelector("#rule")?.reset();
  notify(`Added the alert ${name}.`);
}
