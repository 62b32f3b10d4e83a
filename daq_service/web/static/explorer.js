// A trend that zooms from all of history down to the waveform under one point.

import { get } from "./api.js";
import { Chart, drawLimit } from "./chart.js";
import { notify, report } from "./dialogs.js";
import { $, setChoices, setText } from "./dom.js";
import { now } from "./feed.js";
import { channelNames, modelName, moment, nameAndUnit } from "./format.js";
import { withBreaks } from "./recent.js";
import { Signals } from "./signals.js";

const FIRST = ["severity", "anomaly_score", "rms_g", "rms_a"];
const SHORTEST_S = 2;
const form = $("#trend-form");
const chart = new Chart($("#history-plot"), {
  x: "time",
  dated: true,
  band: true,
  onZoom: (from, to) => zoom([from, to]),
  onPick: (time) => pick(time).catch(report),
  draw: (plot) => chosen()?.quantity === "anomaly_score" && drawLimit(plot, 1, "limit"),
});
const signals = new Signals($("#history-signals"), (from, to) =>
  showMoment(from, to - from).catch(report),
);
let known = []; // what can be drawn
let span = null; // [from, to] in seconds, or null for everything
let place = null; // the run, channel and sample whose signals are shown
let asked = 0;
let changed;

export const onQuantity = (listener) => (changed = listener);

/** The chosen channel, model and quantity. A model's name covers all its versions. */
export function chosen() {
  if (!form.quantity.value) return null;
  const [model, quantity] = JSON.parse(form.quantity.value);
  return { channel: form.channel.value, model, quantity };
}

function titleOf(model, quantity) {
  const [name, unit] = nameAndUnit(quantity);
  const facts = Object.entries(now.rig?.models ?? {}).find(([id]) => modelName(id) === model)?.[1];
  const severity = quantity === "severity" ? (facts?.severity_unit ?? "level") : null;
  return `${name} (${unit ?? severity ?? "ratio"})`;
}

export const chosenTitle = () => (chosen() ? titleOf(chosen().model, chosen().quantity) : "");

function offerQuantities() {
  const rank = ({ quantity }) =>
    FIRST.includes(quantity) ? FIRST.indexOf(quantity) : FIRST.length;
  const own = known
    .filter((each) => each.channel === form.channel.value)
    .sort((a, b) => rank(a) - rank(b));
  const choices = own
    .map(({ model, quantity }) => [modelName(model), quantity])
    .map((key) => [JSON.stringify(key), `${titleOf(...key)}, from ${key[0]}`]);
  setChoices(form.quantity, [...new Map(choices)]);
}

export async function listQuantities() {
  known = await get("api/quantities");
  const modelled = known.filter((each) => each.kind === "bundle");
  const channels = new Set([...modelled, ...known].map((each) => each.channel));
  setChoices(
    form.channel,
    Array.from(channels, (name) => [name, name]),
  );
  offerQuantities();
  await draw();
}

async function draw() {
  const number = ++asked;
  if (!chosen()) return chart.show(null, {}, "Nothing has been scored yet");
  const trend = await get("api/trend", { ...chosen(), start_s: span?.[0], end_s: span?.[1] });
  if (number !== asked) return;
  const view = { xRange: span, yLabel: chosenTitle() };
  chart.show(withBreaks(trend, "mean", "minimum", "maximum"), view, "No values in this span");
}

function zoom(wanted, button) {
  const middle = wanted && (wanted[0] + wanted[1]) / 2;
  const half = wanted && Math.max(wanted[1] - wanted[0], SHORTEST_S) / 2;
  span = wanted && [Math.max(middle - half, 0), Math.min(middle + half, 9e9)];
  for (const each of $("#spans").children)
    each.ariaPressed = each.dataset.seconds ? each === button : null;
  draw().catch(report);
}

function scale(factor) {
  const [from, to] = span ?? [chart.plot.scales.x.min, chart.plot.scales.x.max];
  const change = ((to - from) * (factor - 1)) / 2;
  if (from != null) zoom([from - change, to + change]);
}

async function pick(time) {
  const [times, means] = chart.plot.data;
  const nearest = times
    .filter((_, at) => means[at] != null)
    .reduce((best, each) => (Math.abs(each - time) < Math.abs(best - time) ? each : best));
  const { channel } = chosen();
  const found = await get("api/locate", { channel, time_s: nearest });
  if (!found) return notify("Nothing was scored near that time.", "warning");
  place = { ...found, channel: channelNames(channel)[0] };
  await showMoment(0, 1);
}

async function showMoment(skip_s, seconds) {
  const { run_id, channel, first_sample, time_ns } = place;
  const query = { channel, first_sample, skip_s: Math.max(skip_s, 0), seconds };
  const view = await get(`api/runs/${encodeURIComponent(run_id)}/signal`, query);
  setText(
    $("#moment-title"),
    `From ${moment(time_ns / 1e9)} in run ${run_id}. Drag on the waveform to zoom.`,
  );
  $("#moment").hidden = false;
  signals.show(view, "These samples were not kept");
}

form.onchange = (event) => {
  if (event.target === form.channel) offerQuantities();
  draw().catch(report);
  changed();
};
for (const button of $("#spans").querySelectorAll("[data-seconds]")) {
  const seconds = Number(button.dataset.seconds);
  const end = () => (now.status?.time_ns ?? Date.now() * 1e6) / 1e9;
  button.ariaPressed = !seconds;
  button.onclick = () => zoom(seconds ? [end() - seconds, end()] : null, button);
}
$("#zoom-in").onclick = () => scale(1 / 4);
$("#zoom-out").onclick = () => scale(4);
$("#moment-close").onclick = () => ($("#moment").hidden = true);
