// A record of any topic, in one line.

import { aside } from "./dom.js";
import { claim, clipped, point, spelled, time } from "./format.js";

const texts = (labels) => [...new Set(labels?.map((each) => each.text))].join(", ") || "nothing";

const SENTENCES = {
  object: ({ before, after }) => `${after.label}: ${before ? objectChange(before, after) : "first seen"}`,
  caption: ({ after, text }) => `Caption: ${after?.text ?? text}`,
  fact: ({ after }) => `${claim(after)} is ${after.status}`,
  goal: ({ after }) => `Goal ${after.goal} of ${after.task} is ${after.status}`,
  plan: ({ after }) => `Plan of ${after.task}: ${after.active?.instruction ?? "nothing active"}`,
  place: ({ before, after, name }) => `Place ${name ?? (after ?? before).name}`,
  floor_plan: ({ before, after, grid, name, floor }) => (after || grid ? `Floor plan set: ${after?.name ?? name}` : `Floor plan at ${before?.floor ?? floor} m forgotten`),
  ignore: ({ kinds, forget }) => `${forget ? "Show again" : "Ignore"}: ${kinds.join(", ")}`,
  ignored: ({ before, after }) => `${(after ?? before).text}: ${after ? "ignored" : "shown again"}`,
  synonyms: ({ words, forget }) => `${forget ? "Forget synonyms" : "Synonyms"}: ${words.join(", ")}`,
  synonym_group: ({ before, after }) => `${after ? "Synonyms" : "Synonyms removed"}: ${(after ?? before).words.join(", ")}`,
  alert: ({ name, state, forget }) => `Alert ${name} ${state ?? (forget ? "forgotten" : "set")}`,
  alert_rule: ({ before, after }) => `Alert ${(after ?? before).name} ${after ? "set" : "forgotten"}`,
  repair: ({ goal, text }) => `Repair of ${goal}: ${text}`,
  instruction: ({ text }) => `Instruction: ${text}`,
  reject: ({ reason }) => `Rejected: ${reason}`,
  pose: ({ robot, x, y }) => `${robot} was at ${point([x, y])}`,
  labels: ({ robot, labels }) => `${robot} saw ${texts(labels)}`,
  frame: ({ robot, camera }) => `Frame from ${camera} of ${robot}`,
  relation: (event) => `${event.source} reported ${claim(event)}`,
  report: ({ goal, status }) => `The skill for ${goal} ${status}`,
  task: ({ task }) => `Task ${task} started`,
};

function objectChange(before, after) {
  if (before.status !== after.status) return `now ${after.status}`;
  if (before.label !== after.label) return `was ${before.label}`;
  return after.sightings > before.sightings ? "seen again" : "changed";
}

export function sentence(value) {
  const record = value.event ?? value;
  const other = ({ type = "record", by, reason }) => type + (by ? ` by ${by}` : "") + (reason ? `: ${reason}` : "");
  return clipped((SENTENCES[record.type] ?? other)(record), 160);
}

export function dated(value) {
  const when = (value.event ?? value).time;
  return [sentence(value), " ", when != null && aside(time(when))];
}
