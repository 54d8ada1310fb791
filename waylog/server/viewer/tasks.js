// Tasks: the goals, the queue, the repairs, and what each goal rests on.

import { get } from "./api.js";
import { aside, badge, code, h, paragraph, section, table } from "./dom.js";
import { spelled, time } from "./format.js";
import { auditLink, link } from "./route.js";

const MOST_GRAPHS = 24;

export async function tasks({ at, task: chosen }) {
  const [{ tasks, candidates }, { records }] = await Promise.all([get("tasks", { at }), get("recent", { topic: "repairs" })]);
  if (!tasks.length) {
    const how = paragraph("Start one with ", code("waylog task start FILE"), ". Its goals, queue and repairs then show here.");
    return { content: [h("h2", {}, at ? "No tasks at that time" : "No tasks"), how] };
  }
  const task = tasks.find((each) => each.task === chosen) ?? tasks.findLast((each) => each.active) ?? tasks.at(-1);
  const repairs = at ? [] : records.filter(({ value }) => value.task === task.task);
  const skills = [task.active, ...task.queue].filter(Boolean);
  const graphs = await Promise.all(task.goals.slice(0, MOST_GRAPHS).map((goal) => supportGraph(goal, at)));
  const goal = (each) => [each.goal, spelled(each.fact), [badge(each.cancelled ? "cancelled" : each.status), " ", each.reason]];
  const skill = (each) => [each === task.active ? "Active" : "Queued", each.goal, [each.instruction, " ", each.repair && badge("repair")]];
  const repair = ({ offset, value }) => [value.goal, value.text, auditLink("repairs", offset, "Why this repair")];
  const held = (each) => [spelled(each.fact), time(each.time), each.reason];
  const other = (each) => [link({ view: "tasks", task: each.task }, each.task), each.robot, badge(each.status)];
  const content = [
    h("h2", {}, `Task ${task.task} `, badge(task.status)),
    paragraph(aside(`For ${task.robot}. ${task.live ? "Live" : "From a recording, so it moves no robot"}. `), task.reason),
    table(["Goal", "Fact", "Status"], task.goals.map(goal)),
    h("h3", {}, "Queue"),
    skills.length ? table(["State", "Goal", "Instruction"], skills.map(skill)) : paragraph("Nothing is to be done."),
    section("Repairs", repairs, (all) => table(["Goal", "Repair", "Evidence"], all.map(repair))),
    h("h3", {}, "What the goals rest on"),
    h("div", { className: "supports" }, graphs),
    task.goals.length > MOST_GRAPHS && paragraph(aside("For the other goals, use ", code("waylog why FACT"), ".")),
    section("Seen, but not believed", candidates, (all) => table(["Fact", "When", "Why not"], all.map(held))),
    section("Other tasks", tasks.filter((each) => each !== task), (all) => table(["Task", "Robot", "Status"], all.map(other))),
  ];
  return { content };
}

function node(name, status, isLost, ...notes) {
  return h("div", { className: isLost ? "node lost" : "node" }, h("b", {}, name), " ", badge(status), h("br"), aside(notes));
}

/** The supports come in pre-order, each with its depth. */
async function supportGraph(goal, at) {
  const asked = get("why", { fact: JSON.stringify(goal.fact), at });
  const { supports } = await asked.catch((error) => (error.status === 400 ? { supports: [] } : Promise.reject(error)));
  const lists = [h("ul")];
  for (const { depth, fact, value, status, derived, evidence } of supports) {
    const [, , source, , when, , , offsets] = evidence ?? [];
    const seen = evidence && [`${source}, `, time(when), offsets.map((n) => [" ", auditLink("ledger", n, `#${n}`)])];
    lists[depth + 1] = h("ul");
    const box = node((value ? "" : "not ") + spelled(fact), status, status !== "active", derived && "derived ", seen);
    lists[depth].append(h("li", {}, box, lists[depth + 1]));
  }
  const note = [spelled(goal.fact), !supports.length && ": no evidence yet"];
  return h("div", {}, node(`Goal ${goal.goal}`, goal.status, goal.status === "withdrawn", note), lists[0]);
}
