// Choosing cards of a grid, by pointer and by keys. The choice is kept here, so it outlives a redrawing.

export const selected = new Set();
let cursor; // The id of the card that the arrows move from.
let anchor; // Where a range begins.

const cards = () => [...document.querySelectorAll("#panel .card")];
const idOf = (card) => card.querySelector("input").name;

export const current = () => cursor;
export const pointAt = (id) => (cursor = id);
export const currentCard = () => cards().find((card) => idOf(card) === cursor);

/** Put the choice on a page's cards. */
export function showSelection(root) {
  for (const card of root.querySelectorAll(".card")) {
    card.querySelector("input").checked = selected.has(idOf(card));
    card.classList.toggle("current", idOf(card) === cursor);
  }
}

export function moveTo(id) {
  cursor = id;
  currentCard()?.querySelector("input").focus({ preventScroll: true });
  currentCard()?.scrollIntoView({ block: "nearest" });
}

/** Select or deselect a card. With `isRange`, all from the one chosen before go the same way. */
export function toggle(id, isRange) {
  const [ids, isOn] = [cards().map(idOf), !selected.has(id)];
  const ends = [ids.indexOf(id), ids.indexOf(isRange && ids.includes(anchor) ? anchor : id)];
  for (const each of ids.slice(Math.min(...ends), Math.max(...ends) + 1)) selected[isOn ? "add" : "delete"](each);
  cursor = anchor = id;
}

/** Move as an arrow key says. Up and down go by what is drawn, since cards differ in width. */
export function step(key, isSelecting) {
  const [all, from] = [cards(), currentCard()];
  const sign = ["ArrowRight", "ArrowDown"].includes(key) ? 1 : -1;
  const to = !from ? all[0] : ["ArrowLeft", "ArrowRight"].includes(key) ? all[all.indexOf(from) + sign] : inNextRow(all, from, sign);
  if (!to) return;
  const ends = [all.indexOf(from ?? to), all.indexOf(to)];
  if (isSelecting) for (const card of all.slice(Math.min(...ends), Math.max(...ends) + 1)) selected.add(idOf(card));
  moveTo((anchor = idOf(to)));
}

function inNextRow(all, from, sign) {
  const distance = (card) => 10_000 * Math.abs(card.offsetTop - from.offsetTop) + Math.abs(card.offsetLeft - from.offsetLeft);
  return all.filter((card) => sign * (card.offsetTop - from.offsetTop) > 0).sort((a, b) => distance(a) - distance(b))[0];
}
