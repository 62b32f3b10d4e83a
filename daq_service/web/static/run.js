// One run: its facts, trend, steps, findings, alarms, gaps and events.

import { get } from "./api.js";
import { Chart } from "./chart.js";
import { correctionForm } from "./corrections.js";
import { badge, el, hint, table, terms } from "./dom.js";
import { downloads } from "./downloads.js";
import { chosen, chosenTitle } from "./explorer.js";
import { now } from "./feed.js";
import { capital, duration, moment, number, timeUnit } from "./format.js";
import { withBreaks } from "./recent.js";

const OUTCOMES = { completed: "good", stopped: "neutral", tripped: "alarm", failed: "alarm" };
const when = (record) => moment(record.time_ns / 1e9);

export const lengthOf = (run) =>
  run.ended_ns ? duration((run.ended_ns - run.started_ns) / 1e9) : null;

export function outcomeOf({ run_id, outcome }) {
  if (outcome) return badge(OUTCOMES[outcome], capital(outcome));
  return run_id === now.status?.run_id
    ? badge("active", "Recording")
    : badge("warning", "No end recorded");
}

function stepRows(run, channel) {
  const estimates = run.step_estimates.filter((each) => each.channel === channel);
  return run.steps.map((step) => {
    const own = step.completed ? estimates.filter((each) => each.step === step.step) : [];
    const all = (key, write = number) =>
      own
        .filter((each) => each[key] != null)
        .map((each) => write(each[key]))
        .join(", ") || null;
    const remarks = [
      step.label,
      !step.completed && "incomplete",
      step.excluded && "excluded",
      step.note,
    ];
    const withheld = own.length
      ? `${Math.round(100 * Math.max(...own.map((each) => each.withheld)))} %`
      : null;
    return [
      String(step.step),
      number(step.speed_rpm),
      number(step.load_percent),
      all("severity_median", (value) => number(+value.toFixed(3))),
      all("anomaly_score_median"),
      withheld,
      remarks.filter(Boolean).join("; "),
    ];
  });
}

function section(title, total, headings, rows, open = false) {
  const count = total > rows.length ? `the first ${rows.length} of ${total}` : total;
  return (
    total > 0 &&
    el(
      "details",
      { open },
      el("summary", {}, `${title} (${count})`),
      el("div", { className: "scroll" }, table(headings, rows)),
    )
  );
}

function sections(run, channel) {
  const { counts } = run;
  const steps = [
    "#Step",
    "#rpm",
    "#Load %",
    "#Severity",
    "#Anomaly",
    "#Withheld",
    "Label and notes",
  ];
  return [
    section(
      `Steps, with medians of ${channel ?? "no channel"}`,
      counts.steps,
      steps,
      stepRows(run, channel),
      true,
    ),
    section(
      "Findings",
      counts.findings,
      ["Channel", "Part", "Fault", "#Strength", "#Windows"],
      run.findings.map((each) => [
        each.channel,
        each.part,
        each.fault,
        number(each.strength),
        String(each.windows),
      ]),
    ),
    section(
      "Alarm log",
      counts.alarms,
      ["Time", "Level", "Change", "Text"],
      run.alarms.map((each) => [when(each), each.level, each.change, each.text]),
    ),
    section(
      "Gaps",
      counts.gaps,
      ["Time", "Source", "#Samples", "Cause"],
      run.gaps.map((each) => [
        when(each),
        each.source,
        each.end_sample == null ? "to the end" : String(each.end_sample - each.first_sample),
        each.cause,
      ]),
    ),
    section(
      "Events",
      counts.events,
      ["Time", "Kind", "Text"],
      run.events.map((each) => [when(each), each.kind, each.text]),
    ),
  ];
}

export class RunPanel {
  constructor(id, onEdit) {
    const box = el("section", { className: "panel run" });
    Object.assign(this, { id, onEdit, box, plot: el("div", { className: "plot" }) });
    this.chart = new Chart(this.plot, { band: true });
  }

  async load() {
    const [run, trend] = await Promise.all([
      get(`api/runs/${encodeURIComponent(this.id)}`),
      chosen() && get("api/trend", { ...chosen(), run_id: this.id }),
    ]);
    const [times, ...values] = trend
      ? withBreaks(trend, "mean", "minimum", "maximum")
      : [[], [], [], []];
    this.data = [times.map((time) => time - run.started_ns / 1e9), ...values];
    const facts = terms([
      ["Run", run.run_id],
      ["Started", [moment(run.started_ns / 1e9), lengthOf(run)].filter(Boolean).join(", for ")],
      [
        "Label",
        [
          run.label,
          run.severity != null && `severity ${run.severity}`,
          run.excluded && "excluded from training",
        ]
          .filter(Boolean)
          .join(", "),
      ],
      ["Ended by", run.cause],
      ["Note", run.note],
    ]);
    const title = el("h2", {}, run.specimen ?? "No specimen", hint(run.schedule ?? run.kind));
    this.box.replaceChildren(
      ...[
        el("div", { className: "heading" }, title, outcomeOf(run)),
        downloads(run),
        this.plot,
        el("dl", {}, ...facts),
        ...sections(run, chosen()?.channel),
        correctionForm(run, this.onEdit),
      ].filter(Boolean),
    );
  }
}

/** Draws the runs on the same axes, so that their heights can be compared. */
export function shareScales(panels) {
  const loaded = panels.filter((panel) => panel.data);
  const all = (column) =>
    loaded.flatMap((panel) => panel.data[column]).filter((value) => value != null);
  const longest = Math.max(1, ...all(0));
  const [unit, seconds] = timeUnit(longest);
  const view = {
    xLabel: `Time from the start (${unit})`,
    xRange: [0, longest / seconds],
    yLabel: chosenTitle(),
    yRange: all(1).length
      ? uPlot.rangeNum(Math.min(...all(2)), Math.max(...all(3)), 0.1, true)
      : null,
  };
  for (const {
    chart,
    data: [times, ...values],
  } of loaded) {
    chart.show(
      [times.map((time) => time / seconds), ...values],
      view,
      "This run has no values of the quantity chosen above",
    );
  }
}
