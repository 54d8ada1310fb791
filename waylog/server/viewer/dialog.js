// Asking before something is done. The answer that Enter, Escape or a held key gives is no.

import { button, h } from "./dom.js";

/** Whether the user pressed `verb`. The question is a text, or a list of texts and elements. */
export function confirmed(question, verb) {
  const no = Object.assign(button("No", () => dialog.close()), { autofocus: true });
  // The second half of a double click may land on the button, and is no answer.
  const yes = Object.assign(button(verb, ({ detail }) => detail > 1 || dialog.close("yes")), { className: "grave" });
  const dialog = h("dialog", { className: "question", ariaLabel: verb }, h("div", {}, question), h("div", { className: "row" }, no, yes));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
