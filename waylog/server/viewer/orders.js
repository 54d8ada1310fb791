// Orders that may move a robot. Each is first tried on a copy of the memory, and the user is asked with the result.

import { get, post } from "./api.js";
import { confirmed } from "./dialog.js";
import { aside, button, h, notify, once, paragraph } from "./dom.js";
import { counted, isWanted, point } from "./format.js";
import { link } from "./route.js";

const DONE = { cancel: "Cancelled", retry: "Retried", resume: "Resumed" };

/** The orders that apply to a task as it stands. */
export function taskOrders({ task, robot, status, goals, in_force }) {
  const order = (action, verb, title = `${verb} task ${task}?`) => {
    const onclick = once(async () => {
      if (await give({ action, target: task }, title, `${verb} task`)) notify(`${DONE[action]} task ${task} of ${robot}.`);
    });
    return button(verb, onclick);
  };
  if (status === "done") return false;
  const isStill = status !== "open" || !in_force;
  return h(
    "div",
    { className: "row" },
    isStill && goals.length > 0 && (status === "scheduled" ? order("resume", "Run", `Run task ${task} now?`) : order("resume", "Resume")),
    status !== "cancelled" && goals.some((goal) => goal.status === "failed") && order("retry", "Retry"),
    status !== "cancelled" && order("cancel", "Cancel"),
  );
}

/** For an object's page. */
export function sendRobot({ id, label, position }) {
  const onclick = once(async () => {
    const order = { action: "goto", target: id };
    const thing = `the ${label} at ${point(position)}`;
    const robot = await chosenRobot(await get("viewer/forecast", order), thing);
    const given = robot && (await give({ ...order, robot }, `Send ${robot} to ${thing}?`, `Send ${robot}`));
    if (given) notify(`Sent ${robot} to the ${label}.`, link({ view: "tasks", task: given.task }, "Follow it"));
  });
  return h("div", { className: "row" }, button("Send a robot here", onclick));
}

async function chosenRobot({ robot, robots }, thing) {
  if (robots.length < 2) return robot;
  const option = (name) => new Option(name === robot ? `${name} (saw it last)` : name, name, false, name === robot);
  const choice = h("select", { ariaLabel: "Robot" }, robots.map(option));
  return (await confirmed([h("h2", {}, `Which robot is to go to ${thing}?`), choice], "Next")) && choice.value;
}

/** A question may stay open for long. If a task that it did not name would get the robot by then, it is asked again. */
async function give(order, title, verb) {
  const others = ({ task, tasks }) => tasks.filter((each) => hasWork(each) && each.task !== task).map((each) => each.task);
  let forecast = await get("viewer/forecast", order);
  for (let isAgain = false; ; isAgain = true) {
    const warning = isAgain && paragraph(h("mark", {}, "The queue has changed, so nothing was done yet."));
    if (!(await confirmed([h("h2", {}, title), warning, outcome(forecast)], verb))) return null;
    const named = others(forecast);
    forecast = await get("viewer/forecast", order);
    if (others(forecast).every((name) => named.includes(name))) return post("viewer/order", order);
  }
}

const hasWork = ({ active, queue, status }) => active || queue.length > 0 || status === "watching" || status === "scheduled";

function outcome({ robot, tasks }) {
  const working = tasks.filter(hasWork);
  const name = h("b", {}, robot);
  if (!working.length) return paragraph(name, " will then have nothing to do.");
  return [paragraph(name, " will then do this, in order:"), h("ol", {}, working.map((task) => h("li", {}, turn(task))))];
}

function turn({ task, status, live, goals, active, queue, is_drive, is_stopping, in_force }) {
  const next = active ?? queue[0];
  if (!next) return status === "scheduled" ? `Task ${task}, at its next run.` : `Stand by for task ${task}.`;
  const more = in_force ? goals.filter((goal) => isWanted(goal) && goal.goal !== next.goal).length : 0;
  const notes = [
    !is_drive && `Task ${task}${more ? `, which has ${counted(more, "more goal")}` : ""}.`,
    status === "paused" && "It is paused, and holds up what follows until it is resumed.",
    !live && "It is from a recording, so it moves no robot.",
  ];
  return [is_stopping ? "Stop this: " : !in_force && "Finish this, if it has begun: ", next.instruction, h("div", {}, aside(notes.filter(Boolean).join(" ")))];
}
