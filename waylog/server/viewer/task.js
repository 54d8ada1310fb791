// A task's page: its goals, its skills, its timeline, and what each goal rests on.

import { get } from "./api.js";
import { secondsOf } from "./clock.js";
import { aside, badge, h, paragraph, section, table } from "./dom.js";
import { capitalised, claim, number, spelled, time } from "./format.js";
import { taskOrders } from "./orders.js";
import { inOrder } from "./pages.js";
import { link } from "./route.js";
import { supportGraph } from "./supports.js";
import { timeline } from "./timeline.js";
import { worded } from "./wording.js";

const GRAPHS = 24;

export const status = (task) => [badge(task.status), task.late && [" ", badge("late")]];

/** Why a task is not moving. */
export function hindrance({ reason, unfound }) {
  return [reason && `${capitalised(worded(reason))}. `, unfound.length > 0 && `Not in the map: ${unfound.join(", ")}.`];
}

export async function task(route, { writable }) {
  const { task: name, at, before, series = "task", skip } = route;
  const shown = await get("viewer/task", { name, at, series, before }).catch(async (error) => {
    if (error.status !== 400 || isNaN(secondsOf(at))) throw error;
    await get("viewer/task", { name });
  });
  if (!shown) return { content: [h("h2", {}, `Task ${name}`), paragraph("It had not been started at that time.")] };
  const { task } = shown;
  const isOnePart = before || route.series || skip; // A later page of one list is shown alone.
  const held = (each) => [spelled(each.fact), time(each.time), worded(each.reason)];
  const content = [
    h("h2", {}, `Task ${name} `, status(task)),
    paragraph(aside(`For ${task.robot}. ${task.live ? "Live" : "From a recording, so it moves no robot"}. `, task.deadline && ["Due ", time(task.deadline), ". "]), hindrance(task)),
    isOnePart ? paragraph(link({ view: "tasks", task: name }, "Back to the task")) : [writable && !at && taskOrders(task), plan(task)],
    !skip && history(shown, series),
    !before && !route.series && !task.is_drive && (await supports(shown, at, +skip || 0)),
    !isOnePart && section("Seen, but not believed", shown.candidates, (all) => table(["Fact", "When", "Why not"], all.map(held))),
  ];
  return { content };
}

function plan({ goals, active, queue }) {
  const goal = (each) => [each.goal, claim(each) + (each.once ? " once" : ""), [badge(each.cancelled ? "cancelled" : each.status), " ", each.reason && worded(each.reason)]];
  const skill = (each) => [each === active ? "Active" : "Queued", each.goal, [each.instruction, " ", each.repair && badge("repair")]];
  return [
    table(["Goal", "Fact", "Status"], goals.map(goal)),
    section("To do", [active, ...queue].filter(Boolean), (all) => table(["State", "Goal", "Instruction"], all.map(skill))),
  ];
}

function history({ task: { task: name }, timeline: page, repairs }, series) {
  const route = { view: "tasks", task: name, series };
  const other = series === "repairs" ? link({ ...route, series: "task" }, "Show all") : repairs > 0 && link({ ...route, series: "repairs" }, `Only the repairs (${number(repairs)})`);
  return [
    h("h3", { className: "with-link" }, series === "repairs" ? "Repairs" : "Timeline", other),
    timeline(page, { series, name }, route, ({ goal }) => goal && h("b", {}, goal)),
  ];
}

async function supports({ task: { task, goals }, facts, predicates }, at, skip) {
  const graphs = await Promise.all(goals.slice(skip, skip + GRAPHS).map((goal) => supportGraph(goal, { facts, predicates, at })));
  return [
    section("What the goals rest on", graphs, (all) => h("div", { className: "supports" }, all)),
    inOrder({ skip, size: GRAPHS, total: goals.length }, { view: "tasks", task }),
  ];
}
