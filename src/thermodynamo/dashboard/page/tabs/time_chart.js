// <time-chart>: a uPlot chart. Its attributes are JSON: `lines`, and `columns` with the times first.

import { figure } from "../text.js";

const HEIGHT = 170;
const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60);
const DARK = matchMedia("(prefers-color-scheme: dark)");

const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 16);

/** A legend shows the value under the pointer, or else the latest. */
const reading = (format) => (plot, value, line, position) => {
  const shown = position === null ? plot.data[line]?.at(-1) : value;
  return shown === null || shown === undefined ? "–" : format(shown);
};

class TimeChart extends HTMLElement {
  static observedAttributes = ["columns"];
  #plot;
  #resizes = new ResizeObserver(() => this.#plot?.setSize({ width: this.clientWidth, height: HEIGHT }));
  #redraw = () => this.#draw();

  connectedCallback() {
    this.#draw();
    this.#resizes.observe(this);
    DARK.addEventListener("change", this.#redraw);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    DARK.removeEventListener("change", this.#redraw);
    this.#plot.destroy();
    this.#plot = null;
  }

  attributeChangedCallback() {
    this.#plot?.setData(this.#json("columns"));
  }

  #json(name) {
    return JSON.parse(this.getAttribute(name));
  }

  /** A canvas can't use the page's variables, so the browser is asked what one comes to. */
  #colour(name) {
    this.style.outlineColor = `var(--${name})`;
    return getComputedStyle(this).outlineColor;
  }

  #draw() {
    const rule = { stroke: this.#colour("line"), width: 1 };
    const axis = { stroke: this.#colour("quiet"), grid: rule, ticks: rule };
    const line = ({ label, colour }) => ({
      label,
      stroke: this.#colour(colour),
      value: reading(figure),
      ...(colour === "quiet" ? { dash: [5, 4], points: { show: false } } : { width: 2 }),
    });
    this.#plot?.destroy();
    this.#plot = new uPlot({
      width: this.clientWidth,
      height: HEIGHT,
      padding: [10, 18, 0, 0],
      cursor: { y: false, drag: { x: false }, sync: { key: "history" } },
      scales: { x: { time: false }, y: { range: (plot, least, most) => [0, most * 1.1 || 1] } },
      axes: [
        { ...axis, size: 30, incrs: TICKS_S, values: (plot, ticks) => ticks.map(clock) },
        { ...axis, size: 58, values: (plot, ticks) => ticks.map((tick) => tick.toLocaleString("en")) },
      ],
      series: [{ label: "At", value: reading(clock) }, ...this.#json("lines").map(line)],
    }, this.#json("columns"), this);
  }
}

customElements.define("time-chart", TimeChart);
