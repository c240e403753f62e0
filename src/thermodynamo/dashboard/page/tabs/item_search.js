// The item browser's form, and the Query or the Scan that it stands for.

import { el } from "../dom.js";
import { choice, select } from "../parts.js";
import { RequestError } from "../server.js";
import { printable, TYPES } from "../text.js";

const pairs = (...values) => values.map((value) => [value, value]);
const SORT_TESTS = pairs("=", "begins_with", "<", "<=", ">", ">=", "between");
const FILTER_TESTS = pairs("=", "<>", "<", "<=", ">", ">=", "begins_with", "contains", "attribute_exists", "attribute_not_exists");

const field = (label, name, placeholder) =>
  el("label", { "data-key": `${name} ${label}` }, label, el("input", { name, placeholder, autocomplete: "off" }));

/** The index that is chosen, or null for the table, and its key. */
function source({ choices, overview: { schema } }) {
  const index = schema.indexes.find(({ name }) => name === choices.source);
  return { index: index?.name ?? null, key: (index ?? schema).key };
}

export function searchForm(known) {
  const { table, choices, overview: { schema } } = known;
  const { key } = source(known);
  const keyField = (part) => ({ name, type }, n) => field(printable(name), `${part}${n}`, TYPES[type]);
  return el("form", { "data-action": "findItems", "data-key": table.name },
    el("div.controls.wrapping", {},
      choice(choices, "source", "In", [["", `Table ${table.name}`], ...schema.indexes.map(({ name }) => [name, `Index ${name}`])]),
      key.partition.map(keyField("partition")),
      key.sort.length > 0 && [
        select("Sort key is", { name: "sortTest", "data-choice": "sortTest" }, SORT_TESTS, choices.sortTest),
        key.sort.map(keyField("sort")),
        choices.sortTest === "between" && field("and", "upper"),
        select("Order", { name: "order" }, pairs("ascending", "descending")),
      ]),
    el("div.controls.wrapping", {},
      field("Filter on", "filterName", "An attribute"),
      select("Test", { name: "filterTest" }, FILTER_TESTS),
      select("Type", { name: "filterType" }, Object.entries({ ...TYPES, BOOL: "boolean" })),
      field("Value", "filterValue"),
      el("button.primary", {}, "Find"),
      el("button", { type: "button", "data-action": "newItem" }, "New item")));
}

/** A search has a `kind` and a `request`. Its tests are [attribute, operator, ...values]. */
export function search(keyTests, filterTests = [], members = {}) {
  const names = {};
  const values = {};
  const placeholder = (known, sign, value) => {
    const name = sign + Object.keys(known).length;
    known[name] = value;
    return name;
  };
  const text = ([attribute, operator, ...operands]) => {
    const name = placeholder(names, "#n", attribute);
    const given = operands.map((value) => placeholder(values, ":v", value));
    if (operator === "between") return `${name} BETWEEN ${given.join(" AND ")}`;
    return /^\w/.test(operator) ? `${operator}(${[name, ...given].join(", ")})` : `${name} ${operator} ${given}`;
  };
  const unlessEmpty = (known) => (Object.keys(known).length ? known : undefined);
  const request = {
    ...members,
    KeyConditionExpression: keyTests.map(text).join(" AND ") || undefined,
    FilterExpression: filterTests.map(text).join(" AND ") || undefined,
    ExpressionAttributeNames: unlessEmpty(names),
    ExpressionAttributeValues: unlessEmpty(values),
  };
  return { kind: keyTests.length ? "query" : "scan", request };
}

function typed(type, text) {
  if (type !== "BOOL") return { [type]: type === "S" ? text : text.trim() };
  if (!/^(true|false)$/i.test(text.trim())) throw new RequestError("A boolean is true or false.");
  return { BOOL: /true/i.test(text) };
}

/** With a key it is a Query, and with none a Scan. */
export function searchOf(form, known) {
  const given = Object.fromEntries(new FormData(form));
  const { index, key } = source(known);
  const equalities = (part) =>
    key[part].flatMap(({ name, type }, n) => (given[part + n] ? [[name, "=", typed(type, given[part + n])]] : []));
  const sort = equalities("sort");
  const last = sort.at(-1); // In a sort key of several attributes, only the last may be a range.
  if (last) last[1] = given.sortTest;
  if (last?.[1] === "between") last.push(typed(Object.keys(last[2])[0], given.upper));
  const operands = () => (given.filterTest.endsWith("exists") ? [] : [typed(given.filterType, given.filterValue)]);
  const filter = given.filterName ? [[given.filterName, given.filterTest, ...operands()]] : [];
  const keyTests = [...equalities("partition"), ...sort];
  const backwards = keyTests.length > 0 && given.order === "descending";
  return search(keyTests, filter, { IndexName: index ?? undefined, ScanIndexForward: backwards ? false : undefined });
}
