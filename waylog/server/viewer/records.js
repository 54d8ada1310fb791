// A record of any topic, in one line: what a mutation did, by its rule, and what any other record says, by its type.

import { aside } from "./dom.js";
import { claim, clipped, counted, point, time } from "./format.js";
import { worded } from "./wording.js";

const texts = (labels) => [...new Set(labels?.map((each) => each.text))].join(", ") || "nothing";
const why = (reason) => (reason ? `: ${worded(reason)}` : "");
const joined = (cause) => ({ after }) => (after.status === "merged" ? `merged into another object${cause}` : `another object was merged into it${cause}`);
const parted = (cause) => ({ before, after }) => (before?.sightings > after.sightings ? `sightings were split off${cause}` : `split off from another object${cause}`);

function undone({ before, after }) {
  if (after.status === "merged") return "joined to its other part again, as a split was undone";
  if (before.status === "merged") return "an object of its own again, as a merge was undone";
  if (after.sightings !== before.sightings) return `a ${after.sightings > before.sightings ? "split" : "merge"} was undone`;
  if (after.status !== before.status) return `${after.status} again, as an edit was undone`;
  if (after.label !== before.label) return `no longer labelled ${before.label}, as an edit was undone`;
  return before.confirmed && !after.confirmed ? "its confirmation was undone" : "an edit was undone";
}

const OBJECT_RULES = {
  "graph.create": "first seen",
  "graph.refresh": ({ before, after }) => (before.label === after.label ? "seen again" : `seen again, and no longer taken for ${before.label}`),
  "graph.duplicate": "a second box on it was counted once",
  "graph.doubt": "not seen where expected, so less certain",
  "graph.trust": ({ before, after }) => (after.confidence > before.confidence ? "more certain, as an edit or a task vouches for it" : "less certain, as nothing vouches for it any more"),
  "graph.fuse": joined(", as the two overlap"),
  "graph.replace": parted(", as another thing has taken the place"),
  "graph.track": "tracked in motion",
  "graph.lose": "its track was lost",
  "graph.missing": "went missing",
  "graph.return": "present again",
  "graph.suppress": "seen again, but stays retracted",
  "graph.follow": joined(", as a task's thing turned up elsewhere"),
  "graph.deliver": joined(", as a robot delivered it there"),
  "graph.correct": "moved, as the robot's path was corrected",
  "graph.close": joined(", as the robot's path was corrected"),
  "graph.separate": parted(", as the robot's path was corrected"),
  "review.confirm": "confirmed",
  "review.relabel": ({ before }) => `relabelled from ${before.label}`,
  "review.missing": "marked missing",
  "review.retract": "retracted",
  "review.merge": joined(""),
  "review.split": parted(""),
  "review.undo": undone,
  "review.carry": "regrouped, to carry an earlier edit over",
};

const FACT_RULES = {
  "fact.observed": "observed",
  "fact.derived": "follows from other facts",
  "fact.support_lost": "still believed, on less support",
  "fact.superseded": "superseded by newer evidence",
  "fact.invalidated": "no longer believed, as its support is gone",
  "fact.late": "reported too late to count",
};

/** A goal that keeps its status has changed in some other way. */
const goal = (words) => ({ before, after }) => {
  if (!before) return after.status === "pending" ? "added" : `added, and ${words}`;
  if (before.cancelled !== after.cancelled) return after.cancelled ? "cancelled" : "taken up again";
  if (claim(before) !== claim(after)) return `changed to ${claim(after)}`;
  return before.status === after.status ? `still ${after.status}${why(after.reason)}` : words + why(after.reason);
};
const GOAL_RULES = {
  "goal.pending": goal("to be reached again"),
  "goal.satisfied": goal("reached"),
  "goal.withdrawn": goal("withdrawn"),
  "goal.failed": goal("failed"),
};

const PLAN_RULES = {
  "task.start": "started",
  "task.watch": "given new things to watch",
  "task.cue": "took its goals from a cue",
  "task.resume": "resumed",
  "task.retry": "tried again",
  "task.change": "its goals were changed",
  "task.cancel": ({ after }) => (after.status === "cancelled" ? "cancelled" : "a goal was cancelled"),
  "task.displace": "gave way to another task",
  "task.pause": "paused",
  "task.late": "is late",
  "task.repeat": "began its next run",
  "task.done": "done",
  "skill.queue": "a step was queued",
  "skill.dispatch": ({ after }) => (after.active ? `sent “${after.active.instruction}”` : "a step was sent"),
  "skill.finished": "a step finished",
  "skill.failed": "a step failed",
  "skill.withdraw": "a step was called off",
  "skill.drop": "a step was dropped",
  "skill.skip": "a step was skipped",
  "skill.recompile": "its steps were brought up to date",
  "repair.queue": "a repair was queued",
  "repair.retarget": "a repair was reworded",
  "repair.merge": "two repairs became one",
  "repair.cancel": "a repair is no longer needed",
};

const made = (created, changed, removed) => ({ before, after }) => (!after ? removed : before ? changed : created);
const OTHER_RULES = {
  "caption.add": "added",
  "caption.correct": "moved, as the robot's path was corrected",
  settings: ({ before, after }) => Object.keys(after).filter((name) => before[name] !== after[name]).map((name) => `${name} set to ${after[name]}`).join(", ") || "left as they were",
  place: made("named", "redrawn", "forgotten"),
  floor_plan: made("set", "replaced", "forgotten"),
  ignore: made("ignored", "ignored", "shown again"),
  synonyms: made("declared", "changed", "removed"),
  alert: made("set", "replaced", "removed"),
  predicate: made("defined", "reworded", "removed"),
  bind: made("bound to an object", "bound to another object", "unbound"),
  choose: made("an object was chosen for it", "another object was chosen for it", "its object was given up"),
};

/** The words for each rule, or a function of the mutation that gives them. */
export const RULES = { ...OBJECT_RULES, ...FACT_RULES, ...GOAL_RULES, ...PLAN_RULES, ...OTHER_RULES };

/** What each type of mutation is about, from its state. */
export const SUBJECTS = {
  object: ({ label }) => label,
  caption: ({ text }) => `Caption “${clipped(text, 90)}”`,
  settings: () => "Settings",
  place: ({ name }) => `Place ${name}`,
  floor_plan: ({ name }) => `Floor plan ${name}`,
  ignored: ({ text }) => text,
  synonym_group: ({ words }) => `Synonyms ${clipped(words.join(", "), 120)}`,
  alert_rule: ({ name }) => `Alert ${name}`,
  fact: claim,
  goal: ({ goal, task }) => `Goal ${goal} of ${task}`,
  plan: ({ task }) => `Task ${task}`,
  predicate: ({ name }) => `Relation ${name}`,
  binding: ({ entity }) => entity,
};

const REPORTS = { started: "started", finished: "finished", failed: "failed", expired: "expired before it began", dropped: "was dropped", unreachable: "could not be sent to the robot" };
const objects = ({ others, basis }) => (others?.length ? counted(others.length + 1, "object") : (basis?.objects[0]?.state.label ?? "an object"));
const goalOf = ({ task, goal }) => (goal ? `goal ${goal} of ${task}` : `task ${task}`);

/** A person's command, with their own reason as they gave it. It is a request, as the fold may refuse it. */
const asked = (what) => (record) => `Asked${record.by ? ` by ${record.by}` : ""} to ${what(record)}${record.reason ? `: ${record.reason}` : ""}`;

/** The sentence for each type of record that is no mutation. */
export const SENTENCES = {
  pose: ({ robot, x, y }) => `${robot} was at ${point([x, y])}`,
  frame: ({ robot, camera }) => `Frame from ${camera} of ${robot}`,
  labels: ({ robot, labels }) => `${robot} saw ${texts(labels)}`,
  caption: ({ text }) => `Caption: ${text}`,
  tracks: ({ camera, tracks }) => `${camera} tracked ${tracks.map(({ name }) => name).join(", ") || "nothing"}`,
  relation: (event) => `${event.source} reported ${claim(event)}`,
  report: ({ goal, status, reason }) => `The step for ${goal} ${REPORTS[status]}${reason ? `: ${reason}` : ""}`,
  tick: () => "Time passed",
  map: ({ frame, odometry }) => `Positions are in the frame ${frame}${odometry ? ", by odometry alone" : ""}`,
  end: () => "A recording ended",
  repeat: () => "A record came twice, and was taken once",
  refused: ({ reason }) => `Not accepted${why(reason)}`,
  pause: () => "Live tasks were paused after a fault",

  confirm: asked((edit) => `confirm ${objects(edit)}`),
  relabel: asked((edit) => `relabel ${objects(edit)} as ${edit.label}`),
  missing: asked((edit) => `mark ${objects(edit)} missing`),
  retract: asked((edit) => `retract ${objects(edit)}`),
  merge: asked((edit) => `merge ${objects(edit)} into ${edit.basis?.objects[1]?.state.label ?? "another"}`),
  split: asked((edit) => `split ${counted(edit.sightings.length, "sighting")} off ${objects(edit)}`),
  undo: asked(() => "undo an edit"),
  bind: asked((edit) => (edit.object ? `bind ${edit.entity} to ${objects(edit)}` : `unbind ${edit.entity}`)),
  place: asked(({ name, centre, polygon }) => `${centre || polygon ? "name" : "forget"} the place ${name}`),
  floor_plan: asked(({ grid, name, floor }) => (grid ? `set the floor plan ${name}` : `forget the plan of the floor at ${floor} m`)),
  ignore: asked(({ kinds, forget }) => `${forget ? "stop ignoring" : "ignore"} ${kinds.join(", ")}`),
  synonyms: asked(({ words, forget }) => `${forget ? "forget" : "declare"} the synonyms ${words.join(", ")}`),
  correction: asked(({ robot }) => `correct the path of ${robot}`),
  settings: asked(({ values }) => `set ${Object.entries(values).map((pair) => pair.join(" to ")).join(", ") || "nothing"}`),
  embedder: asked(({ model }) => `match texts with the model ${model}`),
  retention: asked(() => "change how long records are kept"),
  purge: asked(({ frames }) => (frames ? "erase frames" : "erase the scope")),
  predicate: asked(({ name }) => `define the relation ${name}`),
  task: asked(({ task }) => `start task ${task}`),
  watch: asked(({ task }) => `watch other things for task ${task}`),
  goto: asked(({ robot, object, target, place, find, destination }) => `send ${robot} to ${place ?? find ?? (object ? target : point(destination))}`),
  retry: asked((command) => `retry ${goalOf(command)}`),
  cancel: asked((command) => `cancel ${goalOf(command)}`),
  resume: asked(({ task }) => `resume task ${task}`),
  change: asked(({ task }) => `change the goals of task ${task}`),

  alert: ({ name, state, forget }) => (state ? `Alert ${name} ${state}` : `Asked to ${forget ? "remove" : "set"} the alert ${name}`),
  repair: ({ goal, text }) => `Repair of ${goal}: ${text}`,
  instruction: ({ robot, text }) => `Instruction to ${robot}: ${text}`,
  reject: ({ reason, fault }) => `${fault ? "Set aside" : "Rejected"}${why(reason)}`,
};

/** One change of a plan may come of several rules. A newer Waylog may have written a rule that is unknown here. */
function deeds(mutation) {
  const said = (words = "changed") => (typeof words === "function" ? words(mutation) : words);
  return mutation.rule.split(", ").map((rule) => said(RULES[rule])).join(", ");
}

export function sentence(value) {
  const record = value.event ?? value;
  if (!record.rule) return clipped(SENTENCES[record.type]?.(record) ?? "A record that cannot be read", 200);
  const subject = SUBJECTS[record.type]?.(record.after ?? record.before) ?? "Something";
  return clipped(`${clipped(subject, 130)}: ${deeds(record)}`, 260);
}

export function dated(value) {
  const when = (value.event ?? value).time;
  return [sentence(value), " ", when != null && aside(time(when))];
}
