// The panels that list a table's findings and events.

import { el } from "./dom.js";
import { counted, figure, keyText, printable, time } from "./text.js";
import { badge } from "./verdict.js";

const TONES = { error: "bad", warning: "warn", note: "plain" };
const EVENTS = {
  "split": "Split",
  "split-refused": "No split",
  "isolation": "Hot key isolated",
  "scaling": "Auto scaling",
  "scaling-refused": "Auto scaling failed",
  "scheduled-action": "Scheduled scaling",
  "back-pressure-on": "Writes blocked",
  "back-pressure-off": "Writes resumed",
};
// The members of a fix that say how much.
const AMOUNTS = {
  shards: (count) => `${figure(count)} ways`,
  write: (units) => counted(units, "write unit"),
  read: (units) => counted(units, "read unit"),
  table_read: (units) => `${counted(units, "read unit")} on the table`,
  units: (units) => counted(units, "unit"),
  to: (stamp) => `to ${stamp}`,
};

const spoken = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("-", " ");

const panel = (name, aside, content) =>
  el(`section.card.${name.toLowerCase()}`, { "data-key": name, "aria-label": name },
    el("h3", {}, name, aside && el("span.aside.quiet", {}, aside)), content);

const keyLine = (label, key) => key && el("p.quiet", {}, label, el("code", {}, keyText(key)));

function fix({ action, effect, ...members }) {
  // The effect of sharding names any capacity that must come with it.
  const names = "shards" in members ? ["shards"] : Object.keys(AMOUNTS).filter((name) => name in members);
  const amounts = names.map((name) => AMOUNTS[name](members[name]));
  const how = amounts.length ? ` (${amounts.join(", ")})` : "";
  return el("li", {}, el("b", {}, spoken(action), how, ": "), printable(effect));
}

/** The most important is always open. */
function finding({ code, severity, index, key, message, fixes }, position) {
  const heading = [badge(TONES[severity], severity), ` ${spoken(code)}`, index && el("span.quiet", {}, ` in ${index}`)];
  const body = [el("p", {}, printable(message)), keyLine("Key ", key), el("ol", {}, fixes.map(fix))];
  return position
    ? el("details", { "data-key": `${code} ${index}` }, el("summary", {}, heading), body)
    : el("article", {}, el("h4", {}, heading), body);
}

/** `outcome` is null until the server has been asked. */
export function findings(outcome) {
  if (!outcome) return panel("Findings", null, el("p.quiet", {}, "Looking…"));
  const found = outcome.answer?.findings ?? [];
  return panel("Findings", `as of ${time(outcome.at).slice(11)}`,
    found.length ? found.map(finding) : el("p.quiet", {}, printable(outcome.error?.message ?? outcome.answer.summary)));
}

const event = ({ time: stamp, kind, index, key, cause }) =>
  el("li", {},
    el("h4", {}, EVENTS[kind] ?? spoken(kind), index && el("span.quiet", {}, ` ${index}`),
      el("time.quiet", { datetime: stamp }, time(stamp).slice(5))),
    el("p", {}, cause),
    keyLine("Busiest key ", key));

export const events = (log) =>
  panel("Events", null, log.length
    ? el("ol", { tabindex: 0, "aria-label": "Latest first" }, log.toReversed().map(event))
    : el("p.quiet", {}, "No splits, scaling or blocked writes so far."));
