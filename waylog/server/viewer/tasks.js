// Tasks: the goals, the queue, the repairs, and what each goal rests on.

import { get } from "./api.js";
import { aside, badge, code, h, paragraph, section, table } from "./dom.js";
import { claim, spelled, time } from "./format.js";
import { auditLink, link } from "./route.js";
import { supportGraph } from "./supports.js";

const MOST_GRAPHS = 24;

export async function tasks({ at, task: chosen }) {
  const [{ tasks, facts, candidates }, { records }, { predicates }] = await Promise.all([
    get("tasks", { at }),
    get("viewer/recent", { topic: "repairs" }),
    get("predicates"),
  ]);
  if (!tasks.length) {
    const how = paragraph("Start one with ", code("waylog task start FILE"), ". Its goals, queue and repairs then show here.");
    return { content: [h("h2", {}, at ? "No tasks at that time" : "No tasks"), how] };
  }
  const task = tasks.find((each) => each.task === chosen) ?? tasks.findLast((each) => each.active) ?? tasks.at(-1);
  const repairs = at ? [] : records.filter(({ value }) => value.task === task.task);
  const skills = [task.active, ...task.queue].filter(Boolean);
  const graphs = await Promise.all(task.goals.slice(0, MOST_GRAPHS).map((goal) => supportGraph(goal, { facts, predicates, at })));
  const goal = (each) => [each.goal, claim(each) + (each.once ? " once" : ""), [badge(each.cancelled ? "cancelled" : each.status), " ", each.reason]];
  const skill = (each) => [each === task.active ? "Active" : "Queued", each.goal, [each.instruction, " ", each.repair && badge("repair")]];
  const repair = ({ offset, value }) => [value.goal, value.text, auditLink("repairs", offset, "Why this repair")];
  const held = (each) => [spelled(each.fact), time(each.time), each.reason];
  const other = (each) => [link({ view: "tasks", task: each.task }, each.task), each.robot, badge(each.status)];
  const content = [
    h("h2", {}, `Task ${task.task} `, badge(task.status), task.late && [" ", badge("late")]),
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
