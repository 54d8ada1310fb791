// The address holds all that is shown, so that any view can be linked to.

import { query } from "./api.js";
import { h } from "./dom.js";

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Another view, at the same time. */
export const address = (route) => `#${query({ at: here().at, all: here().all, floor: here().floor, ...route })}`;
export const go = (route) => location.assign(address(route));
export const link = (route, ...children) => h("a", { href: address(route) }, children);

/** Show the same address afresh. */
export const redraw = () => window.dispatchEvent(new HashChangeEvent("hashchange"));

/** Change the address without a step in the history. */
export const amend = (changes) => history.replaceState(null, "", `#${query({ ...here(), ...changes })}`);

export const objectLink = ({ id, label }) => link({ view: "object", id }, label ?? id);
export const auditLink = (topic, offset, ...children) => link({ view: "audit", topic, offset }, children);
