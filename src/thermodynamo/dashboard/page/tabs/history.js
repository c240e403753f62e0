// The tab that charts a table's metrics, which the server keeps by the minute.

import { el } from "../dom.js";
import { choice, quiet, tabCard, whenFetched } from "../parts.js";
import { get } from "../server.js";
import "./time_chart.js";

const SPANS = [["15", "15 minutes"], ["60", "1 hour"], ["360", "6 hours"], ["1440", "24 hours"]];
const LEAST_MINUTES = 10;
const DEFAULT_MINUTES = "60";
// Each chart's title and lines. A line has the server's column, a label and a colour of the page.
const CHARTS = [
  ["Write units a second", [["write_units", "Used", "plain"], ["write_limit", "Capacity", "quiet"]]],
  ["Read units a second", [["read_units", "Used", "plain"], ["read_limit", "Capacity", "quiet"]]],
  ["Throttles a second", [["write_throttles", "Writes", "bad"], ["read_throttles", "Reads", "warn"]]],
  ["Backlog", [["backlog_entries", "Entries", "warn"]]],
];

export const ask = ({ table, choices }) =>
  table && get(["tables", table.name, "history"], { minutes: choices.minutes ?? DEFAULT_MINUTES });

function charts(name, columns, seconds, first) {
  const chart = ([title, lines]) =>
    el("figure", { "data-key": title },
      el("figcaption", {}, title),
      el("time-chart", {
        lines: JSON.stringify(lines.map(([, label, colour]) => ({ label, colour }))),
        columns: JSON.stringify([seconds, ...lines.map(([column]) => columns[column])].map((each) => each.slice(first))),
      }));
  return el("section", { "data-key": name, "aria-label": `History of ${name}` },
    el("h3", {}, name),
    el("div.charts", {}, CHARTS.filter(([, [[column]]]) => column in columns).map(chart)));
}

export function view({ table, choices, fetched, recent }) {
  const all = ({ seconds, table: own, indexes }) => {
    // The minutes before the table was there are left out.
    const first = Math.max(0, Math.min(own.write_units.findIndex((each) => each !== null), seconds.length - LEAST_MINUTES));
    return [...recent.keys()]
      .filter((name) => !name || Object.hasOwn(indexes, name))
      .map((name) => charts(name ? `Index ${name}` : `Table ${table.name}`, name ? indexes[name] : own, seconds, first));
  };
  return tabCard("History",
    el("div.controls.wrapping", {},
      choice({ minutes: DEFAULT_MINUTES, ...choices }, "minutes", "The last", SPANS),
      quiet("By the minute, in UTC. Point at a chart to read it.")),
    whenFetched(fetched, all));
}
