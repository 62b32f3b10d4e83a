// The alarms that are active or await acknowledgement, and the health of rigwatch's own pipeline.

import { send } from "./commands.js";
import { $, badge, el, hint, rebuild } from "./dom.js";
import { bytes, capital, clock, duration, plural } from "./format.js";

const LOW_DISK_H = 2;
const IN_SIGHT = 3;
const LATE_S = 10;

function alarmItem({ raised, cleared, acknowledged }) {
  const onclick = () => send("acknowledge", { alarm_id: raised.alarm_id });
  return el(
    "li",
    {},
    cleared ? badge("neutral", "Cleared") : badge(raised.level, capital(raised.level)),
    hint(clock(raised.time_ns / 1e9)),
    el("p", { title: raised.text }, raised.text),
    acknowledged ? hint("Acknowledged") : el("button", { onclick }, "Acknowledge"),
  );
}

export function showAlarms({ alarms }) {
  const rank = (alarm) =>
    4 * alarm.cleared + 2 * alarm.acknowledged + (alarm.raised.level !== "alarm");
  const sorted = alarms.toSorted(
    (a, b) => rank(a) - rank(b) || b.raised.time_ns - a.raised.time_ns,
  );
  $("#alarms").hidden = !alarms.length;
  $("#alarms h2").textContent = plural(alarms.length, "alarm");
  $("#more-alarms").textContent =
    alarms.length > IN_SIGHT ? `Scroll for ${alarms.length - IN_SIGHT} more` : "";
  $("#acknowledge-all").disabled = alarms.every((alarm) => alarm.acknowledged);
  rebuild($("#alarms ul"), sorted, () => sorted.map(alarmItem));
}

export function showPipeline({ status, faults }) {
  const gaps = status.sources.reduce((sum, source) => sum + source.gaps, 0);
  const hours = status.disk_hours_left;
  const left = hours == null ? "" : `, ${duration(hours * 3600)} of recording`;
  const items = [
    ...faults.map((fault) => ["alarm", capital(fault)]),
    [gaps ? "warning" : "good", gaps ? `${plural(gaps, "gap")} in this run` : "No gaps"],
    [
      status.backlog_s > LATE_S ? "warning" : "good",
      `Scoring backlog ${status.backlog_s.toFixed(1)} s`,
    ],
    [
      hours != null && hours < LOW_DISK_H ? "warning" : "good",
      `Disk: ${bytes(status.disk_free_bytes)} free${left}`,
    ],
    [
      "neutral",
      status.run_kind === "buffer"
        ? "Recording to the rolling buffer"
        : `Run ${status.run_id ?? "not open"}`,
    ],
  ];
  rebuild($("#pipeline"), items, () =>
    items.map(([tone, text]) => el("li", {}, tone === "neutral" ? text : badge(tone, text))),
  );
}

$("#acknowledge-all").onclick = () => send("acknowledge");
