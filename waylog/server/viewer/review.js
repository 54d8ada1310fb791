// Review by eye: a grid of objects, of which any number can be edited at once, by button or by key.

import { get } from "./api.js";
import { card } from "./cards.js";
import { h, notify, once, paragraph, section } from "./dom.js";
import { applies, canUndo, mark, merge, reasonField, undo, undoButton, whyReadOnly } from "./edits.js";
import { counted, isListed, number } from "./format.js";
import { whyNone } from "./lists.js";
import { pager, turn } from "./pages.js";
import { go, here, link } from "./route.js";
import { current, currentCard, moveTo, pointAt, selected, showSelection, step, toggle } from "./selection.js";
import { worded } from "./wording.js";

const PAGE_CARDS = 48;
const PILES = {
  queue: { name: "To check", title: "Most in need of a look", empty: "Nothing needs a look." },
  doubtful: { name: "Doubtful", title: "Hidden as doubtful", empty: "No object is hidden as doubtful." },
  all: { name: "All objects", title: "All objects, by label" },
};

const known = new Map(); // The cards of every page that was shown, by id, since a selection may span pages.
let held = {}; // The page that is shown. Its cards keep their places until the user asks for another.

const $ = (selector) => document.querySelector(`#panel ${selector}`);

export async function review({ pile, skip, round, at }, summary) {
  const { writable } = summary;
  pile = Object.hasOwn(PILES, pile) ? pile : "queue";
  const name = JSON.stringify([pile, skip, round, at]);
  if (pile !== held.pile || at !== held.at) for (const kept of [selected, known]) kept.clear();
  if (name !== held.name) held = { name, pile, at, ids: [], pairs: new Map() };
  const mine = held; // Another page may be asked for meanwhile.
  const page = await get("viewer/review", { pile, skip, at, keep: mine.ids.join() });
  if (mine === held) hold(page, writable && !at);

  const how = { hasPictures: mine.hasPictures, onChoose: choose, onMerge: mine.isEditable && ((id) => once(() => mergeCards([known.get(id)]))) };
  const cards = page.cards.map((each) => card({ ...each, beside: mine.pairs.get(each.object.id) }, how));
  const tab = ([key, { name }]) => Object.assign(link({ view: "review", pile: key }, name), { ariaCurrent: key === pile ? "true" : null });
  const content = h("div", { className: `review ${mine.isEditable ? "editable" : ""}` },
    h("div", { className: "heading" },
      h("h2", {}, PILES[pile].title),
      h("span", { className: "total" }, counted(page.total, "object")),
      h("div", { className: "piles" }, Object.entries(PILES).map(tab)),
    ),
    cards.length > 0 && (mine.isEditable ? tools() : paragraph(whyReadOnly(writable))),
    h("div", { className: "cards" }, cards),
    !cards.length && paragraph(page.total ? "The list ends before this page." : (PILES[pile].empty ?? whyNone(summary))),
    pages(page, { view: "review", pile, round: (+round || 0) + 1 }, +skip || 0),
    section("Edits that were not carried over", page.lost_edits, (all) => all.map((each) => lostEdit(each, mine.isEditable))),
  );
  showChoice(content);
  return { content };
}

// Whoever comes back from another view gets the list as it is by then.
window.addEventListener("hashchange", () => here().view === "review" || (held.name = null));

function hold({ cards, has_pictures }, isEditable) {
  for (const each of cards) {
    const { id } = each.object;
    known.set(id, each);
    if (each.double && (held.pairs.has(id) || !held.ids.includes(id))) held.pairs.set(id, each.double);
  }
  Object.assign(held, { ids: cards.map(({ object }) => object.id), isEditable, hasPictures: held.hasPictures || has_pictures });
}

/** What was settled has left the pile, so the next page begins that much earlier. */
function pages({ cards, total, is_current }, route, skip) {
  const next = skip + cards.filter((each) => each.is_in_pile).length;
  const to = (start, text) => turn({ ...route, skip: start > 0 ? start : null }, text);
  const back = skip > 0 && to(Math.min(skip, total) - PAGE_CARDS, "Previous page");
  const afresh = !is_current && to(skip, "Refresh the list");
  return pager((back || afresh) && [back, afresh], next < total && `${number(total - next)} more`, next < total && to(next, "Next page"));
}

const lostEdit = ({ object, reason, edit }, isEditable) =>
  paragraph(h("b", {}, object.label), ": ", worded(reason.replace(` ${edit}`, "")), " ", isEditable && undoButton("Drop this edit", edit));

// What an edit is of, and the edits

const chosen = () => (selected.size ? [...selected] : held.ids.filter((id) => id === current())).map((id) => known.get(id));
const subjects = (kind) => chosen().map(({ object }) => object).filter((object) => applies(kind, object));

/** Cards that show pairs are each merged with their own double. Any others become the one that was seen most. */
function pairsOf(cards) {
  const listed = cards.filter(({ object }) => isListed(object));
  if (listed.every(({ object, double }) => double && held.pairs.has(object.id))) return listed.map(({ object, double }) => [object.id, double.id]);
  const [into, ...others] = listed.map(({ object }) => object).sort((a, b) => b.sightings - a.sightings);
  return others.map(({ id }) => [id, into.id]);
}

const mergeCards = (cards) => pairsOf(cards).length > 0 && settle(merge(pairsOf(cards)));

/** Take in an edit's outcome before the next key can come, and go on to the next card. */
async function settle(edit) {
  const edited = [...selected]; // More may be selected before it is answered.
  const ids = learn(await edit);
  const next = held.ids.slice(held.ids.indexOf(current())).find((id) => !ids.has(id) && known.get(id).is_in_pile);
  for (const id of edited) selected.delete(id);
  moveTo((ids.has(current()) && next) || current());
  showChoice();
}

function learn(objects) {
  for (const object of objects) if (known.has(object.id)) known.set(object.id, { ...known.get(object.id), object });
  return new Set(objects.map(({ id }) => id));
}

const marking = (kind) => ({ isPossible: () => subjects(kind).length > 0, run: once(() => settle(mark(kind, subjects(kind)))) });

async function undoLast() {
  const ids = learn(await undo());
  moveTo(held.ids.find((id) => ids.has(id)) ?? current());
  showChoice();
}

const TOOLS = {
  a: { text: "Select all", isPossible: () => true, run: selectAll },
  c: { text: "Confirm", ...marking("confirm") },
  m: { text: "Mark missing", ...marking("missing") },
  r: { text: "Retract", ...marking("retract") },
  j: { text: "Merge", isPossible: () => pairsOf(chosen()).length > 0, run: once(() => mergeCards(chosen())) },
  u: { text: "Undo", isPossible: canUndo, run: once(undoLast) },
  l: { text: "Relabel", isPossible: () => subjects("relabel").length > 0, run: () => $("input[name=label]").select() },
};

function selectAll() {
  const open = held.ids.filter((id) => known.get(id).is_in_pile);
  if (open.every((id) => selected.has(id))) selected.clear();
  else for (const id of open) selected.add(id);
  showChoice();
}

function choose(id, isRange) {
  if (!held.isEditable) return;
  toggle(id, isRange);
  currentCard().querySelector("input").focus({ preventScroll: true });
  showChoice();
}

// The controls

function tools() {
  const tool = (key, properties = { type: "button", onclick: (event) => use(key, event) }) =>
    h("button", { name: `tool ${key}`, ariaKeyShortcuts: key, ...properties }, TOOLS[key].text, h("kbd", { ariaHidden: true }, key.toUpperCase()));
  const relabel = once(async ({ target }) => {
    if (!TOOLS.l.isPossible()) return refuse("l");
    await settle(mark("relabel", subjects("relabel"), { label: target.label.value.trim() }));
  });
  const label = h("input", { name: "label", placeholder: "Another label", ariaLabel: "Another label", required: true, autocomplete: "off" });
  const hint = (keys, does) => h("span", {}, h("kbd", {}, keys), ` ${does}`);
  return [
    h("div", { className: "hints" },
      h("small", {}, hint("← ↑ ↓ →", "move"), hint("Space", "selects"), hint("Shift", "for a range"), hint("Esc", "selects none"), hint("Enter", "opens")),
      h("form", { onsubmit: (event) => event.preventDefault() }, reasonField()),
    ),
    h("div", { className: "tools" },
      h("span", { className: "chosen", role: "status" }),
      ["a", "c", "m", "r", "j"].map((key) => tool(key)),
      h("form", { onsubmit: relabel }, label, tool("l", {})),
      tool("u"),
    ),
  ];
}

function showChoice(root = $(".review")) {
  if (!root) return;
  showSelection(root);
  if (!root.querySelector(".tools")) return;
  const elsewhere = [...selected].filter((id) => !held.ids.includes(id)).length;
  const count = `${number(selected.size)} selected${elsewhere ? `, ${number(elsewhere)} on other pages` : ""}`;
  root.querySelector(".chosen").textContent = selected.size ? count : chosen().length ? `On “${chosen()[0].object.label}”` : "None selected";
  // Not `disabled`, which would take the focus from a button that was just pressed.
  for (const [key, { isPossible }] of Object.entries(TOOLS)) root.querySelector(`[name="tool ${key}"]`).ariaDisabled = !isPossible();
}

function use(key, event) {
  // L always leads to its field, or the letters of the label that follows would be taken for edits.
  return key === "l" || TOOLS[key].isPossible() ? TOOLS[key].run(event) : refuse(key);
}

function refuse(key) {
  if (key === "u") return notify("There is nothing of yours to undo here. An object's history has its older edits.");
  if (!chosen().length) return notify("Select an object first.");
  notify(key === "j" ? "To merge, select a pair or at least two objects." : "That would change nothing.");
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (here().view !== "review" || !held.isEditable || !$(".editable") || event.ctrlKey || event.altKey || event.metaKey || document.querySelector("dialog[open]")) return;
  if (key === "Escape" && target.closest(".review form")) return moveTo(current() ?? held.ids[0]);
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  if (key.startsWith("Arrow")) step(key, event.shiftKey);
  else if (key === "Escape") selected.clear();
  else if (key === "Enter" && target.matches(".card input")) go({ view: "object", id: target.name });
  else if (!Object.hasOwn(TOOLS, key.toLowerCase())) return;
  else if (!event.repeat) use(key.toLowerCase(), event);
  event.preventDefault();
  showChoice();
});

// Tab moves the cursor too, so that a key never edits any card but the one that has the focus.
document.addEventListener("focusin", ({ target }) => {
  const id = target.closest?.(".editable .card")?.querySelector("input").name;
  if (!id) return;
  pointAt(id);
  showChoice();
});
