// The tab that finds and edits items. A number is text throughout, so it keeps all its digits.

import { el } from "../dom.js";
import { code, grid, quiet, tabCard, whenFetched } from "../parts.js";
import { clipped, counted, figure, HIDDEN, keyText, printable, valueText } from "../text.js";
import { keyOf, showPage } from "./item_actions.js";
import { search, searchForm } from "./item_search.js";

const MOST_ATTRIBUTES = 8;

/** The tab opens with a scan, and reads again only when it is asked to. */
export async function ask(known) {
  if (!known.table || known.items.page) return null;
  await showPage(known, search([]));
  return {};
}

function results({ search: { kind }, starts, page }, { key }) {
  const keyNames = [...key.partition, ...key.sort].map(({ name }) => name);
  const row = (item) => {
    const others = Object.entries(item).filter(([name]) => !keyNames.includes(name));
    const itemKey = keyOf(item, key);
    return {
      key: JSON.stringify(itemKey),
      cells: [
        ...keyNames.map((name) => code(clipped(valueText(item[name])))),
        el("div.attributes", {},
          others.slice(0, MOST_ATTRIBUTES).map(([name, value]) =>
            el("span", {}, el("span.quiet", {}, `${printable(clipped(name))} `), code(clipped(valueText(value))))),
          others.length > MOST_ATTRIBUTES && el("span.quiet", {}, `${figure(others.length)} in all`)),
        el("button.small", { "data-action": "openItem", value: JSON.stringify(itemKey), "aria-label": `Edit ${keyText(itemKey)}` }, "Edit"),
      ],
    };
  };
  return el("section", {},
    el("div.controls.wrapping.pager", {},
      quiet(`Page ${starts.length} of a ${kind}: ${counted(page.items.length, "item")} of ${figure(page.read)} read.`,
        page.next ? " There is more to read." : ""),
      starts.length > 1 && el("button", { "data-action": "previousItems", "data-key": "previous" }, "Previous"),
      page.next && el("button", { "data-action": "nextItems", "data-key": "next" }, "Next")),
    // A space keeps a name that ends in # from being taken for a heading over figures.
    page.items.length > 0 && grid([...keyNames.map((name) => `${printable(name)} `), "Attributes", "#"], page.items.map(row)));
}

/** DynamoDB's JSON, an attribute to a line, with what a browser would hide as escapes. */
function itemText(item) {
  const escaped = (found) => found.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
  const json = (value) => JSON.stringify(value).replace(HIDDEN, escaped);
  return `{\n${Object.entries(item).map(([name, value]) => `  ${json(name)}: ${json(value)}`).join(",\n")}\n}`;
}

const editor = ({ old, shown, error }) =>
  el("dialog.card", { "aria-label": "Item" },
    el("form", { "data-action": "saveItem" },
      el("h3", {}, old ? "Edit item" : "New item"),
      quiet("In DynamoDB's JSON: ", code('{"S":"text"}, {"N":"1.5"}, {"B":"base64"}, {"SS":["a","b"]}'), " and so on."),
      el("textarea", { name: "json", rows: 14, spellcheck: "false", "aria-label": "Item as JSON" }, itemText(shown)),
      el("p.error", { role: "alert" }, error && printable(error)),
      el("div.controls", {},
        el("button.primary", {}, "Save"),
        el("button", { type: "button", "data-action": "closeItem" }, "Cancel"),
        old && el("button.apart", { type: "button", "data-action": "deleteItem" }, "Delete"))));

export function view(known) {
  const { items, fetched, overview: { schema } } = known;
  return tabCard("Items",
    quiet("Give a key to query, or none to scan. Nothing here spends capacity."),
    searchForm(known),
    items.page ? results(items, schema) : whenFetched(fetched, () => null),
    items.edited && editor(items.edited));
}
