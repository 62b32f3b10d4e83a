// Choosing a schedule, looking at its profile, and starting it.

import { get } from "./api.js";
import { Chart } from "./chart.js";
import { sendConfirmed } from "./commands.js";
import { onSubmit } from "./dialogs.js";
import { $, setChoices, setText, textOf } from "./dom.js";
import { listen, now } from "./feed.js";
import { bytes, capital, duration, plural, timeUnit } from "./format.js";
import { controlOf } from "./frame.js";
import { severityOf } from "./numbers.js";

const [form, summary] = [$("#start-form"), $("#preview-summary")];
const speedChart = new Chart($("#preview-speed"), { fill: true });
const loadChart = new Chart($("#preview-load"), { fill: true, tone: "second" });
let preview = null;

function describe({ summary: { steps, duration_s, bytes: size, prompts }, highest }) {
  const parts = [plural(steps, "step"), `about ${duration(duration_s)}`, `${bytes(size)} on disk`];
  if (prompts) parts.push(plural(prompts, "prompt"));
  return `${parts.join(", ")}; up to ${highest.speed_rpm} rpm and ${highest.load_percent} % load`;
}

function showPreview(found, fault) {
  preview = found;
  setText(summary, found ? describe(found) : fault);
  summary.className = found ? "" : "fault";
  const [unit, seconds] = timeUnit(found?.summary.duration_s ?? 0);
  const plot = (chart, values, yLabel) => {
    const view = {
      xLabel: `Time (${unit})`,
      yLabel,
      yRange: [0, Math.max(1, ...(values ?? [])) * 1.1],
    };
    chart.show(
      values && [found.time_s.map((time) => time / seconds), values],
      view,
      `${yLabel} over the schedule`,
    );
  };
  plot(speedChart, found?.speed_rpm, "Speed (rpm)");
  plot(loadChart, found?.load_percent, "Load (%)");
  for (const key of ["specimen", "label", "severity"]) {
    form[key].placeholder =
      found?.schedule[key] ?? (key === "specimen" ? "the part under test" : "if known");
  }
  enable();
}

async function loadPreview() {
  const name = form.schedule.value;
  showPreview(null, "");
  if (!name) return;
  const path = `api/schedules/${name.split("/").map(encodeURIComponent).join("/")}`;
  const outcome = await get(path).then(
    (found) => [found],
    (error) => [null, error.message],
  );
  if (name === form.schedule.value) showPreview(...outcome);
}

export async function listSchedules() {
  const names = await get("api/schedules");
  const prompt = names.length ? "Choose one…" : "The rig's schedule folder holds no .yaml file";
  setChoices(form.schedule, [["", prompt], ...names.map((name) => [name, name])]);
  await loadPreview();
}

function discards() {
  const { state, resumes } = controlOf(now) ?? {};
  return state === "idle" && resumes
    ? `A new start discards the place in ${resumes}. It can then no longer be resumed.`
    : "";
}

function enable() {
  const warning = discards();
  $("#start").disabled = !preview || controlOf(now)?.state !== "idle";
  $("#start").classList.toggle("primary", !warning);
  $("#discards").hidden = !warning;
  setText($("#discards"), warning);
}

listen(enable);
form.schedule.onchange = loadPreview;
onSubmit(form, async () => {
  const labels = {
    specimen: textOf(form.specimen),
    label: textOf(form.label),
    severity: severityOf(form.severity),
  };
  const named = Object.entries(labels).map(
    ([key, value]) => `${capital(key)}: ${value ?? preview.schedule[key] ?? "none given"}`,
  );
  const text = `${discards()}\n\n${named.join("\n")}\n${describe(preview)}.`.trim();
  const body = { schedule: preview.schedule, ...labels };
  if (await sendConfirmed("start", body, `Start ${form.schedule.value}?`, text))
    location.hash = "#live";
});
