// A small trend that fits in a line of text.

import { colour } from "./theme.js";

/** From 0 to `top` or the highest value, over [from, to] seconds. `limit` is drawn dashed. */
export function sparkline(canvas, [times, values], [from, to], top, limit) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  if (!width) return;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const ceiling = values.reduce((most, value) => Math.max(most, value ?? 0), top) || 1;
  const y = (value) => height - 1.5 - (value / ceiling) * (height - 3);
  pen.fillStyle = colour("line");
  pen.fillRect(0, height - 1, width, 1);
  pen.fillStyle = colour("dim");
  for (let x = 0; limit && x < width; x += 5) pen.fillRect(x, y(limit), 2, 1);
  let joined = false;
  times.forEach((time, at) => {
    const x = ((time - from) / (to - from)) * width;
    if (values[at] != null) pen[joined ? "lineTo" : "moveTo"](x, y(values[at]));
    joined = values[at] != null;
  });
  Object.assign(pen, { strokeStyle: colour("first"), lineWidth: 1.5, lineJoin: "round" });
  pen.stroke();
}
