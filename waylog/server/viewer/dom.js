// Building the page. A string only ever becomes a text node, so nothing in a record can become markup.

export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const paragraph = (...children) => h("p", {}, children);
export const aside = (...children) => h("small", {}, children);
export const code = (text) => h("code", {}, text);
export const badge = (word) => h("span", { className: `badge ${word}` }, word);
export const button = (text, onclick) => h("button", { type: "button", onclick }, text);

export function section(title, rows, content) {
  return rows.length > 0 && [h("h3", {}, title), content(rows)];
}

export function table(headings, rows) {
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("table", {}, h("thead", {}, row("th", headings)), h("tbody", {}, rows.map((cells) => row("td", cells))));
}

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h("dl", {}, known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

export function notify(...children) {
  const dismiss = button("Dismiss", () => notice.replaceChildren());
  const notice = document.querySelector("#notice");
  notice.replaceChildren(h("div", {}, children, dismiss));
}

/** Take the notice away, unless it offers more than Dismiss. */
export function dropPlainNotice() {
  if (document.querySelectorAll("#notice :is(a, button)").length === 1) document.querySelector("#notice").replaceChildren();
}

let isWriting = false;
let hasWritten = false; // By the click or the key that was last begun.

/**
 * The handler for a button, a form or a key that writes: `button("Retry", once(() => post(...)))`.
 * Nothing else writes until `work` has ended, and the rest of a double click or of a held key does nothing,
 * whatever is under it by then. If `work` fails, the notice says why.
 */
export const once = (work) => async (event) => {
  event?.preventDefault();
  if (isWriting) return;
  isWriting = hasWritten = true;
  document.body.classList.add("writing");
  try {
    await work(event);
  } catch (error) {
    notify(error.message);
  } finally {
    isWriting = false;
    document.body.classList.remove("writing");
  }
};

function dropRepeat(event) {
  hasWritten &&= event.repeat || event.detail > 1;
  if (!hasWritten) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}
for (const type of ["click", "keydown"]) window.addEventListener(type, dropRepeat, { capture: true });

/** Replace a container's content, and keep what the user has typed, ticked, opened and focused. */
export function refill(container, content) {
  const controls = (root) => [...root.querySelectorAll("a, button, input, summary")];
  const key = (control) => control.name || control.href || control.textContent;
  const old = new Map(controls(container).map((control) => [key(control), control]));
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(content);
  for (const control of controls(container)) {
    const before = old.get(key(control));
    if (before?.matches("input")) control.replaceWith(before);
    if (before?.matches("summary")) control.parentElement.open = before.parentElement.open;
  }
  if (focused) (controls(container).find((each) => key(each) === key(focused)) ?? container).focus({ preventScroll: true });
}
