// The pieces that tabs are made of.

import { el } from "./dom.js";
import { printable } from "./text.js";

export const fact = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

export const code = (text) => el("code", {}, printable(text));

export const quiet = (...words) => el("p.quiet", {}, words);

export const tabCard = (name, ...content) =>
  el("section.card.tab", { "data-key": name, "aria-label": name }, content);

/** `options` are pairs of a value and its words. */
export const select = (label, attributes, options, chosen) =>
  el("label", { "data-key": label }, label,
    el("select", { "aria-label": label, ...attributes },
      options.map(([value, words]) => el("option", { value, "data-key": value, selected: value === chosen && "" }, words))));

/** A list to choose from, whose value the page keeps in `choices` under `name`. */
export const choice = (choices, name, label, options) => select(label, { "data-choice": name }, options, choices[name]);

/** A table. A heading that ends in # is over figures. Each row has a `key`, its `cells` and any `tone`.
 *  On a narrow screen a row becomes a block, in which each cell has its heading. */
export function grid(headings, rows) {
  const labels = headings.map((each) => each.replace(/#$/, ""));
  const kind = (n) => (labels[n] === headings[n] ? "" : ".figure");
  return el("table", {},
    el("thead", {}, el("tr", {}, labels.map((label, n) => el(`th${kind(n)}`, {}, label)))),
    el("tbody", {}, rows.map(({ key, tone, cells }) =>
      el(tone ? `tr.${tone}` : "tr", { "data-key": key },
        cells.map((cell, n) => el(`td${kind(n)}`, { "data-label": labels[n] }, cell))))));
}

/** What `draw` makes of a tab's answer, once there is one. */
export function whenFetched(fetched, draw) {
  if (!fetched) return quiet("Looking…");
  return fetched.error ? quiet(printable(fetched.error.message)) : draw(fetched.answer);
}
