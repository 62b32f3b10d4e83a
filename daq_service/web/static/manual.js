// Manual speed and load. The fields hold only a change that is not yet sent.

import { send, sendConfirmed } from "./commands.js";
import { notify, onSubmit } from "./dialogs.js";
import { $, setText } from "./dom.js";
import { listen, now } from "./feed.js";
import { controlOf } from "./frame.js";
import { numberOf } from "./numbers.js";

const form = $("#manual-form");
const fields = [form.speed_rpm, form.load_percent];
let polled = null; // the situation in the latest poll
let seen = null; // the same, or the one that this form's last command led to
let sending = false;

/** What was typed for one situation must not be applied to the next. */
function follow(situation) {
  if (sending || situation === polled) return;
  if (situation !== seen && fields.some((field) => field.value)) {
    form.reset();
    // Otherwise the rest of a half-typed number would become the whole number.
    for (const field of fields) field.blur();
    notify("The rig's state changed, so the manual speed and load were cleared.", "warning");
  }
  seen = polled = situation;
}

listen((now) => {
  const [control, rig] = [controlOf(now), now.rig];
  if (!rig) return;
  if (control) follow(control.situation);
  const free = control?.state === "idle" || control?.state === "manual";
  const driven = rig.max_speed_rpm != null;
  form.speed_rpm.disabled = !free || !driven;
  form.load_percent.disabled = $("#apply").disabled = !free;
  for (const field of fields) {
    const value = control?.manual?.[field.name];
    field.placeholder = value == null ? "" : `now ${value}`;
  }
  const speed = driven ? `${rig.max_speed_rpm} rpm and ` : "";
  const limits = `Up to ${speed}${rig.max_load_percent} %. An empty field stays as it is.`;
  setText($("#manual-hint"), free ? limits : "Available while no test is running or paused.");
});

async function apply(speed, load) {
  const { manual, load_percent } = now.status.control;
  const body = { speed_rpm: speed, load_percent: load, seen };
  if (!speed || manual?.speed_rpm) {
    const changes = [speed != null && `${speed} rpm`, load != null && `${load} % load`];
    return send("set", body, `Set ${changes.filter(Boolean).join(" and ")}.`);
  }
  const applied = load ?? manual?.load_percent ?? load_percent;
  const loadText = applied == null ? "as it is set at the rig" : `${applied} %`;
  const text = `Speed: ${speed} rpm\nLoad: ${loadText}\nIt keeps turning until you stop it.`;
  return sendConfirmed("set", body, `Run at ${speed} rpm?`, text);
}

onSubmit(form, async () => {
  if (sending) return;
  const speed = numberOf(form.speed_rpm, 0, now.rig.max_speed_rpm);
  const load = numberOf(form.load_percent, 0, now.rig.max_load_percent);
  if (speed === null && load === null) return notify("Enter a speed, a load or both.", "warning");
  sending = true;
  const reply = await apply(speed, load).finally(() => (sending = false));
  if (!reply) return;
  form.reset();
  seen = reply.situation;
});
