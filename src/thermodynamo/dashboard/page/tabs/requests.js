// The tab with the latest requests.

import { el } from "../dom.js";
import { choice, code, grid, quiet, tabCard, whenFetched } from "../parts.js";
import { counted, figure, keyText, spoken, time, valueText } from "../text.js";
import { badge } from "../verdict.js";
import { askLog, scope, scopeChoice } from "./request_log.js";

const KINDS = [["", "All requests"], ["throttled", "Throttled"], ["failed", "Failed"], ["scans", "Scans"]];
const MOST_ACTIONS = 3;

export const aboutRequests = true;

export const ask = (known) =>
  askLog(known, "requests", { only: known.choices.only, contains: known.choices.contains?.trim() });

const line = (label, text) => el("div", {}, label && el("span.quiet", {}, `${label} `), code(text));

const sortText = ({ name, operator, values }) => `${name} ${operator} ${values.map(valueText).join(" and ")}`;

function asked({ actions, expressions, call_site }) {
  const keyed = actions.filter(({ key }) => key);
  return [
    keyed.slice(0, MOST_ACTIONS).map(({ key, sort_conditions }) =>
      line(null, [keyText(key), ...sort_conditions.map(sortText)].join(", "))),
    keyed.length > MOST_ACTIONS && quiet(`${figure(keyed.length)} keys in all`),
    Object.entries(expressions)
      .filter(([kind]) => kind !== "key_condition")
      .map(([kind, text]) => line(spoken(kind), text)),
    call_site && line("From", call_site),
  ];
}

const result = ({ error, throttle, fault, scan }) => [
  throttle && badge("bad", "Throttled"),
  fault && badge("warn", "Fault"),
  scan && badge("warn", "Scan"),
  el("div", {}, throttle ?? error ?? "OK"),
];

function row(request, shownTable) {
  const { id, operation, tables, index, read_units: read, write_units: write } = request;
  const units = [read > 0 && `${figure(read)} RCU`, write > 0 && `${figure(write)} WCU`].filter(Boolean);
  const where = [!shownTable && tables.join(", "), index].filter(Boolean).join(" / ");
  return {
    key: id,
    tone: (request.error || request.throttle) && "bad",
    cells: [
      el("time", { datetime: request.time }, time(request.time).slice(11)),
      [el("b", {}, operation), where && line(null, where)],
      asked(request),
      request.items_read > 0 && `${figure(request.items_returned)} of ${figure(request.items_read)} read`,
      units.join(", ") || null,
      result(request),
    ],
  };
}

export function view(known) {
  const { choices, fetched } = known;
  const list = ({ requests }) =>
    (requests.length
      ? [quiet(`${counted(requests.length, "request")}, latest first. The item browser's are not logged.`),
        grid(["Time", "Operation", "Asked for", "Items#", "Units#", "Result"],
          requests.toReversed().map((each) => row(each, scope(known))))]
      : quiet("No recent request matches. New ones appear here as they come."));
  return tabCard("Requests",
    el("div.controls.wrapping", {},
      scopeChoice(known),
      choice(choices, "only", "Show", KINDS),
      el("label.wide", { "data-key": "contains" }, "Containing",
        el("input", { type: "search", "data-choice": "contains", value: choices.contains, placeholder: "An operation, index, key or error" })),
      el("button", { "data-action": "toggle", value: "hold" }, choices.hold ? "Follow" : "Hold")),
    whenFetched(fetched, list));
}
