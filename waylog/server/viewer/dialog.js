// Dialogs, and asking before something is done.

import { button, h } from "./dom.js";

/** Open a dialog, which is gone once it is closed. */
export function modal(properties, ...children) {
  const dialog = h("dialog", properties, children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// The browser's Back button works behind a dialog, which would then stand over a view that it is not about.
window.addEventListener("popstate", () => document.querySelector("dialog[open]")?.close());

/** Whether the user pressed `verb`. Enter, Escape and a held key say no. The question is a text, or a list of texts and elements. */
export function confirmed(question, verb) {
  const no = Object.assign(button("No", () => dialog.close()), { autofocus: true });
  // The second half of a double click may land on the button, and is no answer.
  const yes = Object.assign(button(verb, ({ detail }) => detail > 1 || dialog.close("yes")), { className: "grave" });
  const dialog = modal({ className: "question", ariaLabel: verb }, h("div", {}, question), h("div", { className: "row" }, no, yes));
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
