// A run's report and files.

import { link } from "./api.js";
import { notify, report } from "./dialogs.js";
import { el, setChoices } from "./dom.js";

const FORMATS = [
  ["estimates", "Results (CSV)"],
  ["tdms", "Samples (TDMS)"],
  ["hdf5", "Samples (HDF5)"],
  ["mat", "Samples (MAT)"],
  ["csv", "Samples (CSV)"],
  ["parquet", "Samples (Parquet)"],
];

/** Fetched rather than linked, so that a refusal is shown here and not saved as the file. */
async function save(address) {
  notify("Preparing the file…", "active");
  const response = await fetch(address);
  if (!response.ok) throw new Error((await response.json()).detail);
  const download = response.headers.get("Content-Disposition").match(/filename="(.+)"/)?.[1] ?? "";
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  notify(`${download} is ready.`);
}

export function downloads(run) {
  const path = `api/runs/${encodeURIComponent(run.run_id)}`;
  const [format, step] = [
    el("select", { ariaLabel: "What to download" }),
    el("select", { ariaLabel: "Which part" }),
  ];
  setChoices(format, FORMATS);
  setChoices(step, [
    ["", "Whole run"],
    ...new Map(run.steps.map((each) => [String(each.step), `Step ${each.step}`])),
  ]);
  const open = () =>
    link(`${path}/report`)
      .then((href) => el("a", { href, target: "_blank" }).click())
      .catch(report);
  const download = () =>
    link(`${path}/export`, { format: format.value, step: step.value }).then(save).catch(report);
  return el(
    "div",
    { className: "buttons" },
    el("button", { className: "primary", onclick: open }, "Open report"),
    format,
    step,
    el("button", { onclick: download }, "Download"),
  );
}
