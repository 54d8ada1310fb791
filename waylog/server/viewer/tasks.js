// Each robot's queue, and all the tasks that there have been.

import { get } from "./api.js";
import { aside, h, paragraph, table } from "./dom.js";
import { time } from "./format.js";
import { newestFirst } from "./pages.js";
import { link } from "./route.js";
import { hindrance, status, task } from "./task.js";

export const tasks = (route, summary) => (route.task ? task(route, summary) : overview(route));

const named = ({ task, is_drive, goals }) => [link({ view: "tasks", task }, task), is_drive && [" ", aside(`to ${goals[0].fact[2]}`)]];

async function overview({ at, before }) {
  const { queues, all } = await get("viewer/queues", { at, before });
  if (!queues.length) {
    const how = paragraph("Send a robot to a thing from that thing's page. Tasks that are started elsewhere show here too.");
    return { content: [h("h2", {}, at ? "No tasks at that time" : "No tasks"), how] };
  }
  const row = ({ started, task }) => [named(task), task.robot, status(task), time(started)];
  const content = [
    h("h2", {}, "Tasks"),
    !before && queues.map(queue),
    h("h3", {}, "All tasks, newest first"),
    Object.assign(table(["Task", "Robot", "Status", "Started"], all.rows.map(row)), { className: "stacked" }),
    newestFirst(all, { view: "tasks" }),
  ];
  return { content };
}

function queue({ robot, tasks }) {
  const turn = (task) => {
    const reached = task.goals.filter((goal) => goal.status === "satisfied").length;
    const counts = [task.priority != null && `priority ${task.priority}`, `${reached} of ${task.goals.length} reached`];
    const skill = task.active ?? task.queue[0];
    return h(
      "li",
      { className: task.active ? "at-work" : "" },
      h("div", {}, named(task), " ", status(task), " ", aside(counts.filter(Boolean).join(", "))),
      skill && h("div", {}, h("b", {}, task.is_stopping ? "Stopping: " : task.active ? "Now: " : "Next: "), skill.instruction),
      h("div", {}, aside(hindrance(task))),
    );
  };
  const list = tasks.length ? h("ol", { className: "queue", ariaLabel: `Queue of ${robot}` }, tasks.map(turn)) : paragraph("It has no task.");
  return [h("h3", {}, `Queue of ${robot}`), list];
}
