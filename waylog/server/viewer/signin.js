// Asking for the server's token, and giving it up.

import { request, token, useToken } from "./api.js";
import { h, paragraph } from "./dom.js";

/** The form, which calls `onSignedIn` once it has a token that works. */
export function signIn(onSignedIn) {
  const problem = h("p", { className: "problem", role: "status" });
  const input = h("input", { name: "token", type: "password", ariaLabel: "Token", required: true, autofocus: true });
  const onsubmit = async (event) => {
    event.preventDefault();
    const typed = event.target.token;
    problem.textContent = await tried(typed.value.trim());
    if (problem.textContent) return typed.select();
    typed.value = "";
    onSignedIn();
  };
  const why = token() ? "The server no longer accepts your token. It may have been restarted with another." : "Whoever runs the server can give you one.";
  const content = [
    h("h2", {}, "This memory needs a token"),
    paragraph(why, " One token may edit, and another may only read."),
    h("form", { className: "row signin", onsubmit }, input, h("button", {}, "Open")),
    problem,
  ];
  return { content };
}

/** Keep a token if it works, or else return why not. */
async function tried(text) {
  if (!/^[!-~]+$/.test(text)) return "That is no token: a token has no spaces, and only plain letters, digits and signs.";
  try {
    await request("viewer/summary", {}, { headers: { Authorization: `Bearer ${text}` } });
  } catch (error) {
    return error.status === 401 ? "That is not this server's token. Check that all of it was copied." : error.message;
  }
  useToken(text);
  return "";
}

export function signOut() {
  useToken("");
  location.reload();
}
