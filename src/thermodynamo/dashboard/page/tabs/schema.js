// The tab with a table's keys, indexes and options.

import { el } from "../dom.js";
import { code, fact, grid, tabCard } from "../parts.js";
import { counted, figure, size, TYPES } from "../text.js";

const attributes = (list) =>
  list.map(({ name, type }) => el("div", {}, code(name), el("span.quiet", {}, ` ${TYPES[type]}`)));

const projection = ({ projection: kind, included }) =>
  (kind === "INCLUDE" ? ["Keys and ", code(included.join(", "))] : { ALL: "All", KEYS_ONLY: "Keys only" }[kind]);

const row = (name, kind, key, projected, { items, bytes }) => ({
  key: `${kind} ${name}`,
  cells: [el("b", {}, name), kind, attributes(key.partition), attributes(key.sort), projected, figure(items), size(bytes)],
});

export function view({ table, overview: { schema } }) {
  const indexRow = (index) =>
    row(index.name, index.local ? "Local index" : "Global index", index.key, projection(index),
      (index.local ? table.local_indexes : table.indexes)[index.name]);
  return tabCard("Schema",
    el("dl.facts", {},
      fact("Status", schema.status),
      fact("Capacity mode", table.billing_mode === "PROVISIONED" ? "Provisioned" : "On demand"),
      fact("TTL", schema.ttl ? code(schema.ttl) : "Off"),
      fact("Stream", schema.stream ?? "Off"),
      fact("Point-in-time recovery", schema.recovery_days ? counted(schema.recovery_days, "day") : "Off"),
      fact("Deletion protection", schema.deletion_protection ? "On" : "Off")),
    grid(["Name", "Kind", "Partition key", "Sort key", "Projection", "Items#", "Size#"],
      [row(table.name, "Table", schema.key, null, table), ...schema.indexes.map(indexRow)]));
}
