// Small drawings. Each repeats a figure that is written beside it.

import { el } from "../dom.js";
import { SAMPLES } from "./recent.js";

const frame = (spec, width, ...shapes) =>
  el(spec, { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": true }, shapes);

/** The latest value is at the right edge. A `limit` is a dashed line. */
export function trend(values, limit = 0) {
  const top = Math.max(limit, ...values) * 1.1 || 1;
  const y = (value) => (99 - (value / top) * 98).toFixed(1);
  const width = Math.min(SAMPLES - 1, Math.max(10, values.length - 1));
  const first = width - values.length + 1;
  const points = values.map((value, n) => `${first + n},${y(value)}`).join(" ");
  return frame(
    "svg.trend",
    width,
    el("polygon", { points: `${first},100 ${points} ${width},100` }),
    el("polyline", { points }),
    limit > 0 && el("line", { x1: 0, x2: width, y1: y(limit), y2: y(limit) }),
  );
}

export const bar = (share) =>
  frame("svg.bar", 100, el("rect", { height: 100, width: (Math.min(share, 1) * 100).toFixed(1) }));
