// The form that corrects a run's or a step's labels, and takes notes.

import { send } from "./commands.js";
import { notify, onSubmit } from "./dialogs.js";
import { el } from "./dom.js";
import { numberOf } from "./numbers.js";

export function correctionForm(run, onEdit) {
  const field = (text, properties, className = "") =>
    el("label", { className }, text, el("input", properties));
  const steps = new Map(run.steps.map((step) => [String(step.step), step]));
  const choices = [
    ["", "The whole run"],
    ...Array.from(steps.keys(), (step) => [step, `Step ${step}`]),
  ];
  const form = el(
    "form",
    {},
    el(
      "label",
      {},
      "Applies to",
      el(
        "select",
        { name: "step", onchange: fill },
        ...choices.map(([value, text]) => el("option", { value }, text)),
      ),
    ),
    field("Specimen", { name: "specimen", maxLength: 200 }),
    field("Label", { name: "label", maxLength: 200 }),
    field("Severity", { name: "severity", inputMode: "decimal" }),
    field("Note", { name: "note", maxLength: 10000 }, "wide"),
    field("Exclude from training", { name: "exclude", type: "checkbox" }, "inline"),
    el("button", { className: "primary" }, "Save"),
  );
  const target = () => steps.get(form.step.value) ?? run;

  function fill() {
    for (const key of ["specimen", "label", "severity", "note"])
      form[key].defaultValue = form[key].value = target()[key] ?? "";
    form.exclude.checked = target().excluded;
    form.severity.required = target().severity != null; // it can be corrected, but not removed
  }

  // Only what was changed is sent, or a note on the run would overwrite each step's own label.
  onSubmit(form, async () => {
    const changed = (field, read) => (field.value === field.defaultValue ? null : read(field));
    const text = (key) => [key, changed(form[key], (field) => field.value.trim())];
    const edits = {
      ...Object.fromEntries(["specimen", "label", "note"].map(text)),
      severity: changed(form.severity, numberOf),
      exclude: form.exclude.checked === target().excluded ? null : form.exclude.checked,
    };
    if (Object.values(edits).every((value) => value === null))
      return notify("Nothing was changed, so nothing was saved.", "warning");
    const body = { ...edits, step: Number(form.step.value) || null };
    if (await send(`runs/${encodeURIComponent(run.run_id)}/edits`, body)) await onEdit();
  });
  fill();
  return el("details", {}, el("summary", {}, "Correct labels, add a note"), form);
}
