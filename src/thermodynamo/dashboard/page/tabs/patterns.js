// The tab with the access patterns of recent requests.

import { el } from "../dom.js";
import { code, grid, quiet, tabCard, whenFetched } from "../parts.js";
import { counted, figure } from "../text.js";
import { badge } from "../verdict.js";
import { askLog, scope, scopeChoice } from "./request_log.js";

const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD", roundingMode: "halfEven" });

export const aboutRequests = true;

export const ask = (known) => askLog(known, "patterns");

function row(pattern, shownTable) {
  const { operation, kind, table, index, key, filter, calls, throttled, read_units: read, write_units: write } = pattern;
  const where = [!shownTable && table, index].filter(Boolean).join(" / ");
  const what = operation.toLowerCase().startsWith(kind) ? operation : `${operation} (${kind})`;
  return {
    key: JSON.stringify([what, table, index, key, filter]),
    cells: [
      [el("b", {}, what), where && el("div", {}, code(where))],
      [key ? code(key) : badge("warn", "Scan"), filter && el("div", {}, el("span.quiet", {}, "Filter "), code(filter))],
      figure(calls),
      throttled > 0 && badge("bad", figure(throttled)),
      calls > 0 && `${figure((read + write) / calls)} ${write ? "WCU" : "RCU"}`,
      pattern.items_read > 0 && `${figure(pattern.items_returned)} of ${figure(pattern.items_read)} read`,
      calls > 0 && DOLLARS.format(pattern.usd_per_million),
    ],
  };
}

export function view(known) {
  const list = ({ requests, total, patterns }) =>
    (total
      ? [quiet(`${counted(total, "pattern")} in the server's latest ${counted(requests, "request")}, the dearest`,
          total > patterns.length ? ` ${figure(patterns.length)}` : "", " first. Units include those of indexes, and a million calls are priced on demand."),
        grid(["Operation", "Key", "Calls#", "Throttled#", "A call#", "Items#", "Per million#"],
          patterns.map((each) => row(each, scope(known))))]
      : quiet("No recent request has read or written an item."));
  return tabCard("Patterns", el("div.controls.wrapping", {}, scopeChoice(known)), whenFetched(known.fetched, list));
}
