// The Control view: pause, resume, reset, manual operation and the drive's readings.

import { resume, send, sendConfirmed } from "./commands.js";
import { $, rebuild, setText, terms, valueOf } from "./dom.js";
import { listen, now } from "./feed.js";
import { quantity } from "./format.js";
import { controlOf } from "./frame.js";

export { listSchedules as show } from "./starter.js";

const manual = $("#manual-form");

function showManual(rig, state) {
  const free = state === "idle" || state === "manual";
  Object.assign(manual.speed_rpm, {
    max: rig.max_speed_rpm,
    disabled: !free || rig.max_speed_rpm == null,
  });
  Object.assign(manual.load_percent, { max: rig.max_load_percent, disabled: !free });
  $("#apply").disabled = !free;
  const speed = rig.max_speed_rpm == null ? "" : `${rig.max_speed_rpm} rpm and `;
  const limits = `Up to ${speed}${rig.max_load_percent} %. An empty field stays as it is.`;
  setText($("#manual-hint"), free ? limits : "Available while no test is running or paused.");
}

function driveTerms(drive, rig) {
  if (!drive) return [["Link", rig.max_speed_rpm == null ? "The rig has no drive" : "No reading"]];
  return [
    ["Frequency", quantity(drive.frequency_hz, "Hz")],
    ["Current", quantity(drive.current_a, "A")],
    ["Torque", quantity(drive.torque_nm, "N·m")],
    ["Power", quantity(drive.power_w, "W")],
    ["Heat sink", quantity(drive.heatsink_c, "°C")],
    ["Mode", drive.bus_control ? "Auto" : "Hand or Off"],
    ["Alarms", drive.alarms.join("; ") || "None"],
    ["Warnings", drive.warnings.join("; ")],
  ];
}

listen((now) => {
  if (!now.rig) return;
  const control = controlOf(now);
  const state = control?.state;
  $("#pause").disabled = !["starting", "running", "manual"].includes(state);
  $("#resume").disabled = !control?.resumable || state === "tripped";
  $("#reset").disabled = !(state === "tripped" || control?.drive?.tripped);
  showManual(now.rig, state);
  rebuild($("#drive"), driveTerms(control?.drive, now.rig), terms);
});

$("#pause").onclick = () => send("pause");
$("#resume").onclick = resume;
$("#reset").onclick = () => send("reset");
manual.onsubmit = (event) => {
  event.preventDefault();
  const body = { speed_rpm: valueOf(manual.speed_rpm), load_percent: valueOf(manual.load_percent) };
  const { state, commanded_rpm } = now.status.control;
  if (!body.speed_rpm || (state === "manual" && commanded_rpm > 0)) send("set", body);
  else
    sendConfirmed(
      "set",
      body,
      `Run at ${body.speed_rpm} rpm?`,
      "It keeps turning until you stop it.",
    );
};
