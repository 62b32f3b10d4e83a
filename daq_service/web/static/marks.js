// The machine's own frequencies, drawn and named on a spectrum.

import { font } from "./chart.js";
import { colour } from "./theme.js";

export const NAMES_PX = 54;
const TONES = { shaft: "dim", mesh: "third" };
const ROLLING = ["outer", "inner", "ball"];
const LONGEST_PART = 6;

/** "front BPFO" is just "BPFO" while no other bearing has one. A long part name loses its middle. */
function shortName(mark, marks) {
  const [, part, line] = mark.name.match(/^(.*?) (2 x BSF|\S+)$/);
  const alone =
    mark.kind !== "shaft" && marks.filter((other) => other.kind === mark.kind).length === 1;
  const brief = part.length > LONGEST_PART ? `${part.slice(0, 2)}…${part.slice(-3)}` : part;
  return `${alone ? "" : `${brief} `}${line.replace("2 x ", "2×")}`;
}

/** `harmonics` gives, for each kind of line to be drawn, how many of its multiples. */
export function drawMarks(plot, marks, harmonics) {
  const [{ ctx: pen, bbox }, scale] = [plot, devicePixelRatio];
  const multiples = (mark) => harmonics[ROLLING.includes(mark.kind) ? "rolling" : mark.kind] ?? 0;
  const lines = marks
    .flatMap((mark) =>
      Array.from({ length: multiples(mark) }, (_, at) => ({ mark, order: at + 1 })),
    )
    .map((line) => ({
      ...line,
      x: Math.round(plot.valToPos(line.order * line.mark.frequency_hz, "x", true)),
    }))
    .filter(({ x }) => x >= bbox.left && x <= bbox.left + bbox.width)
    .sort((a, b) => a.x - b.x);
  // Names stand above the plot, clear of the peaks. Where they crowd, multiples are omitted.
  const pitch = 18 * scale;
  const room = Math.floor(bbox.width / pitch);
  const shown =
    lines.length > room ? lines.filter(({ order }) => order === 1).slice(0, room) : lines;
  const places = spread(
    shown.map(({ x }) => x),
    pitch,
    bbox.left + bbox.width - 2 * pitch,
  );
  shown.forEach(({ mark, order, x }, at) => {
    const tone = colour(TONES[mark.kind] ?? "second");
    pen.save();
    Object.assign(pen, { strokeStyle: tone, fillStyle: tone, lineWidth: scale, font: font(scale) });
    Object.assign(pen, { textAlign: "left", textBaseline: "middle" });
    pen.stroke(new Path2D(`M${x + 0.5} ${bbox.top}L${places[at] + 0.5} ${bbox.top - 7 * scale}`));
    pen.setLineDash([2 * scale, 3 * scale]);
    pen.stroke(new Path2D(`M${x + 0.5} ${bbox.top}v${bbox.height}`));
    pen.translate(places[at] + scale, bbox.top - 10 * scale);
    pen.rotate(-0.7);
    pen.fillText(shortName(mark, marks) + (order > 1 ? ` ×${order}` : ""), 0, 0);
    pen.restore();
  });
}

/** Rising positions, moved so that they are `pitch` apart and none lies beyond `last`. */
function spread(positions, pitch, last) {
  let edge = -Infinity;
  const pushed = positions.map((x) => (edge = Math.max(x, edge + pitch)));
  return pushed.map((x, at) => Math.min(x, last - (pushed.length - 1 - at) * pitch));
}
