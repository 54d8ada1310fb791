// What a goal rests on, as a tree of facts down to the observations. What no longer holds is struck out.

import { get } from "./api.js";
import { aside, badge, h } from "./dom.js";
import { claim, spelled, time } from "./format.js";
import { auditLink } from "./route.js";

function node(name, status, isLost, ...notes) {
  return h("div", { className: isLost ? "node lost" : "node" }, h("b", {}, name), " ", badge(status), h("div", {}, aside(notes)));
}

const factNode = (each, ...notes) => node(claim(each), each.status, each.status !== "active", notes);

export async function supportGraph(goal, known) {
  const asked = get("why", { fact: JSON.stringify(goal.fact), at: known.at });
  const { supports } = await asked.catch((error) => (error.status === 400 ? { supports: [] } : Promise.reject(error)));
  const lists = [h("ul")];
  // They come in pre-order, each with its depth.
  for (const support of supports) {
    const [, , source, , when, , , offsets] = support.evidence ?? [];
    const seen = source && [`${source}, `, time(when), offsets.map((n) => [" ", auditLink("ledger", n, `#${n}`)])];
    const lost = support.status === "invalidated" ? premises(support.fact, known) : [];
    lists[support.depth + 1] = h("ul", {}, lost.map((each) => h("li", {}, factNode(each))));
    const box = factNode(support, support.derived && "derived ", seen, lost.length > 0 && " would follow from");
    lists[support.depth].append(h("li", {}, box, lists[support.depth + 1]));
  }
  const instead = goal.status === "withdrawn" ? known.facts.filter((each) => each.status === "active" && each.fact[1] === goal.fact[1]) : [];
  const note = [claim(goal), !supports.length && ": no evidence yet", instead.length > 0 && `, but now ${instead.map(claim).join(", ")}`];
  return h("div", {}, node(`Goal ${goal.goal}`, goal.status, goal.status === "withdrawn", note), lists[0]);
}

/** A place that was derived keeps no supports once it is lost. These are the known facts that would give it back. */
function premises([predicate, thing, place], { facts, predicates }) {
  if (predicate !== "at") return [];
  const holds = new Set(predicates.filter(({ kind }) => kind === "hold").map(({ name }) => name));
  const placed = (holder) => facts.find(({ fact, value }) => value && spelled(fact) === spelled(["at", holder, place]));
  return facts
    .filter(({ fact, value }) => value && holds.has(fact[0]) && fact[1] === thing)
    .flatMap((hold) => (hold.fact[2] === place ? [hold] : placed(hold.fact[2]) ? [hold, placed(hold.fact[2])] : []));
}
