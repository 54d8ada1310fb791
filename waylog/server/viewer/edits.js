// Editing objects, from any view. An action is one or more edits, which one undo takes back.

import { post } from "./api.js";
import { aside, button, h, notify, once } from "./dom.js";
import { counted, isListed, point } from "./format.js";
import { here, objectLink } from "./route.js";

const MOST_OBJECTS = 1000; // In one edit.
export const DONE = { confirm: "Confirmed", relabel: "Relabelled", missing: "Marked missing", retract: "Retracted", merge: "Merged", split: "Split", undo: "Undone" };

const actions = []; // This tab's, oldest first.
let told; // The notice's element, and the ids of the objects that it is about.

export const canUndo = () => actions.length > 0;

/** Whether an edit would change the object. One that went missing can be confirmed again, as missing. */
export function applies(kind, object) {
  if (kind === "missing") return object.status === "present";
  return isListed(object) && !(kind === "confirm" && object.confirmed && object.status === "present");
}

export const whyReadOnly = (writable) => aside(writable ? "Go back to now to edit." : "This token can only read.");

export const reasonField = () => h("input", { name: "reason", placeholder: "Reason for the next edit (optional)", ariaLabel: "Reason for the next edit (optional)", autocomplete: "off" });

/** Confirm, relabel, mark missing or retract. Like `merge` and `split`, it gives the objects as it left them. */
export function mark(kind, objects, fields = {}) {
  const batch = (n) => objects.slice(n * MOST_OBJECTS, (n + 1) * MOST_OBJECTS).map(({ id }) => id);
  const bodies = Array.from({ length: Math.ceil(objects.length / MOST_OBJECTS) }, (_, n) => ({ object: batch(n), ...fields }));
  const before = new Map(objects.map((object) => [object.id, object]));
  return act(kind, bodies, (after) => [named(after.map(({ id }) => before.get(id))), fields.label && ` as “${fields.label}”`]);
}

/** Each pair is the id of an object and the id of the one that it really is, which an earlier pair may have merged away. */
export function merge(pairs) {
  const heirs = new Map();
  const heir = (id) => (heirs.has(id) ? heir(heirs.get(id)) : id);
  const bodies = pairs.map(([object, other]) => {
    const into = heir(other);
    if (into !== object) heirs.set(object, into);
    return { object, into };
  });
  return act("merge", bodies, (after) => [named(after.filter((each) => !isListed(each))), " into ", named(after.filter(isListed))]);
}

export function split(object, sightings) {
  return act("split", [{ object: object.id, sightings }], ([rest, part]) => [`${counted(part.sightings, "sighting")} off `, named([rest]), ", as ", named([part])]);
}

/** The tab's last action, unless another is given. */
export async function undo(action = actions.at(-1)) {
  const forget = () => actions.includes(action) && actions.splice(actions.indexOf(action), 1);
  const changed = [];
  try {
    for (; action.edits.length; action.edits.pop()) changed.push(...(await send("undo", { edit: action.edits.at(-1) })).objects);
  } catch (error) {
    if (error.status === 400) forget(); // It would bar the way to all earlier ones.
    throw error;
  }
  forget();
  tell(changed, "Undone: ", action.words ?? ["an edit", changed.length > 0 && [" of ", named(latest(changed))]], ".");
  return latest(changed);
}

/** For one edit of a history, whoever made it. Its name keeps the focus from passing to the button of another. */
export const undoButton = (text, edit) => Object.assign(button(text, once(() => undoEdit(edit))), { name: `undo ${edit}` });

async function undoEdit(edit) {
  const own = actions.find(({ edits }) => edits.includes(edit));
  if (own?.edits.length === 1) return undo(own);
  await undo({ edits: [edit] });
  own?.edits.splice(own.edits.indexOf(edit), 1);
}

/** If an edit is refused, those before it stand, and can be undone. */
async function act(kind, bodies, describe) {
  const [edits, changed] = [[], []];
  let refusal;
  try {
    for (const body of bodies) {
      const done = await send(kind, body);
      edits.push(done.edit);
      changed.push(...done.objects);
    }
  } catch (error) {
    if (!edits.length) throw error;
    refusal = [" The rest was not done. ", error.message];
  }
  const action = { edits, words: [`${DONE[kind]} `, describe(latest(changed))] };
  actions.push(action);
  for (const form of document.querySelectorAll("#panel form")) form.reset();
  tell(changed, action.words, ".", refusal, button("Undo", once(() => undo(action))));
  return latest(changed);
}

const send = (kind, body) => post(kind, { ...body, by: "viewer", reason: document.querySelector("#panel input[name=reason]")?.value.trim() || null });
const latest = (objects) => [...new Map(objects.map((object) => [object.id, object])).values()];
const named = ([first, ...more]) => (more.length ? counted(more.length + 1, "object") : [objectLink(first), ` at ${point(first.position)}`]);

function tell(objects, ...words) {
  told = { element: h("span", { className: "edited" }, words), ids: objects.map(({ id }) => id) };
  notify(told.element);
}

// On another object's page, the notice would be read as being about that one.
window.addEventListener("hashchange", () => {
  const { view, id } = here();
  if (view === "object" && !told?.ids.includes(id)) told?.element.closest("#notice")?.replaceChildren();
});
