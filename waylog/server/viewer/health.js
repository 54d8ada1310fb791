// Why nothing is showing: what was rejected, what waits, and what has yet to be processed.

import { aside, code, facts, h, section, table } from "./dom.js";
import { counted, number, time } from "./format.js";
import { recent } from "./pages.js";
import { auditLink } from "./route.js";
import { worded } from "./wording.js";

const JOBS = { perceiver: "turns frames into labels", sequencer: "puts inputs in order", projector: "folds them into the memory" };

export async function health(route, summary) {
  const { records, pages } = await recent("rejects", route);
  const where = ({ file, line }) => [file, line && `line ${line}`].filter(Boolean).join(", ") || "live";
  const reject = ({ offset, value }) => [[reason(offset, value), h("br"), aside(where(value))], excerpt(value)];
  const content = [
    h("h2", {}, "Health"),
    h("p", { className: "answer" }, diagnosis(summary).join("\n")),
    facts({ Scope: summary.scope, Objects: number(summary.objects), Captions: number(summary.captions), "Last heard": summary.span && time(summary.span[1]) }),
    h("h3", {}, "Lag"),
    table(["Processor", "What it does", "Records behind"], Object.entries(summary.lag).map(([role, lag]) => [role, JOBS[role], number(lag)])),
    section("Rejects, newest first", records, (all) => Object.assign(table(["Reason", "Record"], all.map(reject)), { className: "stacked" })),
    pages,
  ];
  return { content };
}

/** A record without a scope has no trail in this one. */
const reason = (offset, { reason }) => (reason.startsWith("the key is no scope's name") ? worded(reason) : auditLink("rejects", offset, worded(reason)));

/** An excerpt is the sender's own text, unless Waylog has described the record by its time. */
function excerpt({ excerpt }) {
  const [, what, when] = excerpt.match(/^(frame of .*|\S+, recorded|\w+) at (-?\d+\.\d+)$/) ?? [];
  return what ? [what, " at ", time(+when)] : excerpt && code(excerpt);
}

function diagnosis({ lag, waiting, rejects, faults, span }) {
  const behind = lag.sequencer + lag.projector;
  const findings = [
    faults > 0 && `Set aside after a fault in Waylog: ${counted(faults, "record")}. Live tasks were paused. Please report the reason below.`,
    rejects > 0 && `Rejected: ${counted(rejects, "record")}. The reasons are below.`,
    waiting > 0 && `Waiting for a pose: ${counted(waiting, "observation")}. Each needs poses of its robot from around its time, on the same clock.`,
    lag.perceiver > 0 && `Waiting for a perceiver: ${counted(lag.perceiver, "frame")}. If that does not fall, ask whoever runs the server to start one.`,
    behind > 0 && `Still to be processed: ${counted(behind, "record")}.`,
  ].filter(Boolean);
  if (findings.length) return findings;
  return [span ? "All that has arrived is in the memory." : "Nothing has been observed in this scope. Check that the robot sends to this server and this scope."];
}
