// The server words its messages for programmers, and the log keeps old ones. Here they are put in an operator's words.

import { moment } from "./format.js";

const ASK = "Ask whoever runs the server.";

/** What users wrote: a quoted text, which may be cut short, a fact, or a list of their names. */
const THEIRS = /(?<![\w'"])(?:'(?:\\.|[^'\\])*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$))|\b\w+\([^()]*\)|(?<=(?:places are:|goals are|scope has several:) )(?!none;).*/gs;

/** Advice that has a counterpart in the viewer, and terms that have a plainer one. */
const PHRASES = [
  [/; `waylog undo \S+` brings it back/, "; undo that in its history to bring it back"],
  [/; `waylog split` parts what it has/, "; split off the sightings that do not belong"],
  [/; `waylog bind .*` unbinds the first/, "; one of them must be unbound first"],
  [/; `waylog goto` starts another/, "; send the robot again"],
  [/`waylog task resume`/, "resuming it"],
  [/`waylog place` names one/, "draw one on the map"],
  [/name it first with `waylog place`/, "draw it on the map first"],
  [/[;.] `waylog [\w ]+`(?: and `waylog \w+`)? (?:lists?|gives?) [\w ]+/, ""],
  [/, as `waylog log` shows/, ""],
  [/Use a new --scope, or give --origin .*/, "It needs a scope of its own, or to be told where its origin lies in this one."],
  [/Say (\S+), and name .* with --robot/, "Questions about one of several robots cannot be asked here"],
  [/use --since and --until/, "name a day or a period"],
  [/Nothing is lost: `waylog rebuild` makes it again/, "Nothing is lost: whoever runs the server can make it again"],
  [/Ask again when `status` shows no rebuild/, "Try again in a while"],
  [/, and run the command again/, ", and try again"],
  [/ \(WAYLOG_\w+\)/, ""],
  [/neither Unix seconds nor ISO 8601 such as \S+Z/, "no date and time"],
  [/too large for Unix seconds/, "too large for a time in seconds"],
  [/more than pose\.gap \((\S+ s)\)/, "more than $1"],
  [/the robot works on the newer task/, "it gives way to the newer task"],
  [/for a skill of task (\S+) to end/, "for task $1 to end its step"],
  [/; the types are pose, [\w, ]+/, ""],
  [/ran past task\.timeout/, "ran past its time limit"],
  [/the sequencer's clock/, "the server's clock"],
  [/, or raise the setting clock\.lead .*/, ""],
  [/^The parameter \0(\d+)\0: it is required/, "\0$1\0 must be filled in"],
  [/^The parameter (\0\d+\0):/, "$1:"],
];

const TYPES = { str: "a text", int: "a whole number", float: "a number", bool: "true or false", array: "a list", object: "a group of fields", bytes: "data", null: "nothing" };
const BOUNDS = { "<=": "at most", ">=": "at least", "<": "under", ">": "over" };
const types = (union) => union.replace(" | null", "").split(" | ").map((type) => TYPES[type] ?? type).join(" or ");

/** `$.labels[0].text` is "the text of item 1 of the labels". */
function field(path = "") {
  const steps = path.match(/\w+|\.\.\./g) ?? [];
  const named = (step) => (step === "..." ? "an entry" : /^\d/.test(step) ? `item ${+step + 1}` : `the ${step.replaceAll("_", " ")}`);
  return steps.reverse().map(named).join(" of ") || "it";
}

/** What msgspec says of a field. */
const AT = "(?: - at (?:`key` in )?`\\$([^`]*)`)?";
const checked = (pattern) => new RegExp(pattern + AT, "g");
const FIELDS = [
  [checked("Expected `(str|array)` of length >= 1(?!\\d)"), (_, type, path) => `${field(path)} must not be empty`],
  [checked("Expected `(\\w+)` of length ([<>]=)? ?(\\d+)(?:, got \\d+)?"), (_, type, bound, count, path) => `${field(path)} must have ${BOUNDS[bound] ?? "exactly"} ${count} ${type === "str" ? "characters" : "items"}`],
  [checked("Expected `\\w+` ([<>]=?) ([-+e\\d.]*\\d)"), (_, bound, limit, path) => `${field(path)} must be ${BOUNDS[bound]} ${(+limit).toLocaleString("en")}`],
  [checked("Expected `([\\w| ]+)`, got `(\\w+)`"), (_, wanted, given, path) => `${field(path)} must be ${types(wanted)}, not ${types(given)}`],
  [checked("Object missing required field `(\\w+)`"), (_, name, path = "") => `${field(`${path}.${name}`)} is missing`],
  [checked("Invalid (?:enum )?value (\\S+?)(?= - at|$)"), (_, value, path) => `${field(path)} cannot be ${value}`],
  [/ - at (?:`key` in )?`\$([^`]*)`/g, (_, path) => `, in ${field(path)}`],
];

const TERMINAL = /`waylog |(?<![\w-])--[a-z]|\b(?:WAYLOG|OPENAI)_[A-Z]|pip install|\.sh\b/;

/** Whatever is left of commands, flags and code. Advice that needs a terminal is for someone else. */
const LEFTOVERS = [
  [/(?<=\. ).+?(?:\.(?= [A-Z`-])|$)/gs, (sentence) => (TERMINAL.test(sentence) ? ASK : sentence)],
  [new RegExp(`(${ASK})(?: \\1)+`), "$1"],
  [/`waylog ([\w ]*\w)[^`]*`/g, "Waylog's “$1”"],
  [/(?<![\w-])--([a-z][\w-]*)/g, (_, flag) => `“${flag.replaceAll("-", " ")}”`],
  [/\bWAYLOG_(\w+)/g, (_, name) => `the server's ${name.toLowerCase().replaceAll("_", " ")}`],
  [/`([^`]*)`/g, (_, name) => `“${name.replaceAll("_", " ")}”`],
];

const TIMES = [
  [/(?<=\b(?:at|time|and|after) )\d{8,11}(?:\.\d+)?(?!\w)/g, (seconds) => moment(+seconds)],
  [/\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+Z/g, (iso) => (isNaN(Date.parse(iso)) ? iso : moment(Date.parse(iso) / 1000))],
];

/** Each pattern must match a message of the server's, which a test checks. */
export const RULES = [...PHRASES, ...FIELDS, ...LEFTOVERS, ...TIMES];

/** Apply rules to a text, with what users wrote taken out meanwhile. */
export function rewritten(text, rules) {
  const theirs = [];
  const ours = text.replaceAll("\0", "\ufffd").replace(THEIRS, (written) => `\0${theirs.push(written) - 1}\0`);
  return rules.reduce((sofar, rule) => sofar.replace(...rule), ours).replace(/\0(\d+)\0/g, (_, n) => theirs[n]);
}

/** For an error, a refusal, or the reason that a record gives. */
export const worded = (message) => rewritten(message, RULES);

/** For an answer, which has labels and captions without quotes. Only phrases that are known to be ours change. */
export const rephrased = (answer) => rewritten(answer, PHRASES);
