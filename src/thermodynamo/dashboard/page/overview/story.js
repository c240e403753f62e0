// The panels that list a table's findings and events.

import { el } from "../dom.js";
import { fixesOf, fixItem } from "../fixes.js";
import { keyText, printable, spoken, time } from "../text.js";
import { badge } from "../verdict.js";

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

const panel = (name, aside, content) =>
  el(`section.card.${name.toLowerCase()}`, { "data-key": name, "aria-label": name },
    el("h3", {}, name, aside && el("span.aside.quiet", {}, aside)), content);

const keyLine = (label, key) => key && el("p.quiet", {}, label, el("code", {}, keyText(key)));

/** The most important is always open. */
function finding({ code, severity, index, key, message, fixes }, position) {
  const heading = [badge(TONES[severity], severity), ` ${spoken(code)}`, index && el("span.quiet", {}, ` in ${index}`)];
  const body = [el("p", {}, printable(message)), keyLine("Key ", key), el("ol", {}, fixesOf({ fixes, index }).map(fixItem))];
  return position
    ? el("details", { "data-key": `${code} ${index}` }, el("summary", {}, heading), body)
    : el("article", {}, el("h4", {}, heading), body);
}

/** `outcome` is null until the server has been asked. */
export function findings(outcome, condition) {
  if (!outcome) return panel("Findings", null, el("p.quiet", {}, "Looking…"));
  const found = outcome.answer?.findings ?? [];
  // The server's summary is of capacity alone, so it may call a table healthy that is not.
  const summary = condition === "ok" ? outcome.answer?.summary : "No findings about its capacity.";
  return panel("Findings", `as of ${time(outcome.at).slice(11)}`,
    found.length ? found.map(finding) : el("p.quiet", {}, printable(outcome.error?.message ?? summary)));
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
