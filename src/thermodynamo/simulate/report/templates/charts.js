// Draws the report's charts with uPlot. Labels are text in the page, and not in the canvas, so that
// they are sharp on paper and keep their size. Nothing from the data is ever parsed as markup.
"use strict";
const report = JSON.parse(document.getElementById("data").textContent);
const root = document.documentElement;
const HEIGHT = 150, PAPER_WIDTH = 330;
const STEPS = [1, 2, 5, 10, 15, 30, ...[1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map(m => m * 60),
  ...[1, 2, 4, 7, 14, 28].map(d => d * 86400)];
const STYLES = {
  good: { colour: "--good", width: 1.6 },
  area: { colour: "--good", width: 1.6, fill: "--area" },
  wide: { colour: "--wide", width: 5 },
  limit: { colour: "--ink", width: 1.2, dash: [6, 3] },
  warn: { colour: "--warn", width: 1.6, dash: [8, 2, 2, 2] },
  bad: { colour: "--bad", width: 2, dash: [2, 2] },
};
let palette = {};
const colour = name => () => palette[name] ??= getComputedStyle(root).getPropertyValue(name);
const digits = options => new Intl.NumberFormat("en-US", options).format;
const compact = digits({ notation: "compact", maximumSignificantDigits: 3 });
const plain = digits({ maximumSignificantDigits: 5 });
const dated = report.start !== null;
const origin = report.start ?? 0;

function duration(seconds, inHours = report.in_hours) {
  let rest = Math.round(seconds), text = "";
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]].slice(inHours ? 1 : 0)) {
    if (rest >= length) text += Math.floor(rest / length) + unit;
    rest %= length;
  }
  return text || "0s";
}

function dateParts(time) {
  const [weekday, day, month, , clock] = new Date(Math.round(time) * 1000).toUTCString().split(/,? /);
  return { day: `${weekday} ${+day} ${month}`, clock: clock.replace(/:00$/, "") };
}

const moment = time => dated ? Object.values(dateParts(time)).join(" ") : duration(time);

function timeLabel(time, n) {
  if (!dated) return duration(time);
  const { day, clock } = dateParts(time);
  return clock === "00:00" ? day.replace(" ", "\n") : n ? clock : `${clock}\n${day.slice(4)}`;
}

function spelled(value, scale, number) {
  if (scale === "duration") return duration(value);
  if (scale === "share") return `${number(value * 100)}%`;
  return (scale === "dollars" ? "$" : "") + number(value);
}

function place(parent, kind, text, style, title = "") {
  const label = Object.assign(document.createElement("span"), { className: kind, textContent: text, title });
  Object.assign(label.style, style);
  parent.append(label);
}

// Ticks, failing spans, actions and events, for the span of time that is in view.
function annotate(plot, chart, layer, heat) {
  const { min, max } = plot.scales.x, width = plot.bbox.width / uPlot.pxRatio;
  const share = seconds => (seconds + origin - min) / (max - min);
  const left = seconds => ({ left: `${100 * share(seconds)}%` });
  const apart = (items, pixels) => {
    let last = -Infinity;
    return items.filter(([at]) => share(at) >= 0 && share(at) <= 1
      && share(at) * width >= last + pixels && (last = share(at) * width, true));
  };
  layer.replaceChildren();
  for (const [since, until] of chart.bands) {
    const [from, to] = [Math.max(0, share(since)), Math.min(1, share(until))];
    if (from < to) place(layer, "band", "", { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
  }
  plot.ticks[0].forEach((time, n) => place(layer, "label x", timeLabel(time, n), left(time - origin)));
  for (const value of heat ? [] : plot.ticks[1]) {
    place(layer, "label y", spelled(value, chart.scale, compact), { top: `${plot.valToPos(value, "y")}px` });
  }
  for (const [at] of apart(report.actions, 0)) place(layer, "action", "", left(at));
  apart(report.actions, 28).forEach(([at, letter], n, shown) => {
    const last = apart(report.actions, 0).findLast(([each]) => each < (shown[n + 1]?.[0] ?? Infinity))[1];
    place(layer, "label letter", last === letter ? letter : `${letter}-${last}`, left(at));
  });
  for (const [at, glyph, cause] of apart(chart.marks, 11)) {
    place(layer, "label mark", glyph, left(at), `${moment(at + origin)}: ${cause}`);
  }
  heat?.setAttribute("viewBox", `${min - origin} 0 ${max - min} ${report.heat_rows}`);
}

// Shows each line's value under the pointer: its extreme there, so that a thin spike can be read.
function readOut(plot, chart, figure) {
  const x = plot.cursor.left, times = plot.data[0];
  figure.classList.toggle("reading", x >= 0);
  if (x < 0) return;
  const [from, time, to] = [-2, 0, 2].map(pixels => plot.posToVal(x + pixels, "x"));
  const next = Math.max(1, times.findLastIndex((at, n) => at <= time && n < times.length - 1) + 1);
  const part = (time - times[next - 1]) / (times[next] - times[next - 1] || 1);
  figure.querySelector(".when").textContent = moment(time);
  figure.querySelectorAll(".value").forEach((cell, n) => {
    const { values, peak } = chart.lines[n];
    const here = values[next - 1] + (values[next] - values[next - 1]) * Math.min(1, part);
    const near = values.filter((_, i) => times[i] >= from && times[i] <= to);
    const value = (peak.startsWith("lowest") ? Math.min : Math.max)(here, ...near);
    const exists = to >= times[0] && from <= times.at(-1); // An index may come or go in the run.
    cell.textContent = exists ? spelled(value, chart.scale, plain) : "";
  });
}

function yAxis(chart) {
  const top = Math.max(...chart.lines.map(line => line.values.reduce((a, b) => Math.max(a, b))), 0);
  if (chart.scale === "log") {
    // Linear below 1, so that zero has a place.
    const powers = Math.max(1, Math.ceil(Math.log10(top))), stride = Math.ceil(powers / 4);
    const splits = [0];
    for (let power = powers; power >= stride / 2; power -= stride) splits.splice(1, 0, 10 ** power);
    return { scale: { distr: 4, range: () => [0, 10 ** powers] }, splits };
  }
  const most = chart.scale === "share" ? Math.max(1, top) : top || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const steps = chart.scale === "duration" ? STEPS : [1, 2, 2.5, 5, 10, 20].map(n => n * power);
  const step = steps.find(each => each * 4 >= most) ?? most;
  const splits = Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, n) => n * step);
  return { scale: { range: () => [0, splits.at(-1)] }, splits };
}

function draw(figure, width) {
  const chart = report.charts[figure.dataset.chart], holder = figure.querySelector(".plot");
  const layer = Object.assign(document.createElement("div"), { className: "layer" });
  const heat = figure.querySelector(".heat-map"), y = yAxis(chart);
  const axis = (n, more) => ({
    grid: { stroke: colour("--rule"), width: 1, show: !heat },
    ticks: { stroke: colour("--rule"), width: 1, size: 4, show: !n },
    values: (plot, splits) => ((plot.ticks ??= [])[n] = splits).map(() => ""),
    ...more,
  });
  const space = (plot, _, min, max) => (dated ? 54 : 26 + 7 * duration(max - (max - min) / 7.3).length
    * Math.min(1, max / (max - min) / 2));
  const plot = new uPlot({
    width, height: HEIGHT, padding: [30, 24, 0, 0], legend: { show: false },
    cursor: { y: false, points: { show: false }, sync: { key: "time" }, drag: { setScale: false },
      bind: { dblclick: () => () => zoom() } },
    scales: { x: { time: false, min: origin, max: origin + report.duration }, y: y.scale },
    axes: [axis(0, { size: dated ? 36 : 22, incrs: STEPS, space }), axis(1, { size: 48, splits: () => y.splits, filter: () => y.splits })],
    series: [{}, ...(heat ? [{ points: { show: false } }] : chart.lines.map(({ style }) => ({
      stroke: colour(STYLES[style].colour), fill: STYLES[style].fill && colour(STYLES[style].fill),
      width: STYLES[style].width, dash: STYLES[style].dash?.map(n => n * uPlot.pxRatio), points: { show: false },
    })))],
    hooks: {
      draw: [plot => annotate(plot, chart, layer, heat)],
      setCursor: [plot => readOut(plot, chart, figure)],
      setSelect: [plot => {
        const { left, width } = plot.select;
        if (width > 3 && plot.cursor.event) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      }],
    },
  }, [chart.seconds.map(at => at + origin), ...(heat ? [[0, 0]] : chart.lines.map(line => line.values))], holder);
  plot.over.append(layer);
  if (heat) plot.over.prepend(heat);
  return plot;
}

const figures = [...document.querySelectorAll("[data-chart]")];
const onPaper = () => root.classList.contains("paper") || matchMedia("print").matches;
// All are measured before any is drawn, or the page would be laid out again for each.
const widths = () => figures.map(figure => onPaper() ? PAPER_WIDTH : figure.clientWidth);
const plots = widths().map((width, n) => draw(figures[n], width));

// Shows the same span of time on every chart, or the whole run.
function zoom(from = origin, to = origin + report.duration) {
  const min = Math.max(origin, from), max = Math.min(origin + report.duration, Math.max(to, min + 5));
  root.classList.toggle("zoomed", max - min < report.duration);
  queueMicrotask(() => plots.forEach(plot => {
    plot.setSelect({ left: 0, width: 0 }, false);
    plot.setScale("x", { min, max });
  }));
}

function fit() {
  palette = {};
  widths().forEach((width, n) => plots[n].batch(plot => plot.setSize({ width, height: HEIGHT })));
}

for (const button of document.querySelectorAll("[data-span]")) {
  button.onclick = () => zoom(...JSON.parse(button.dataset.span).map(at => at + origin));
}
for (const [event, paper] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    root.classList.toggle("paper", paper);
    if (paper) for (const folded of document.querySelectorAll("details")) folded.open = true;
    fit();
  });
}
addEventListener("resize", fit);
for (const query of ["print", "(prefers-color-scheme: dark)"]) matchMedia(query).onchange = fit;
