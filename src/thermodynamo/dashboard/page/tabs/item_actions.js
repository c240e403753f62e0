// What the item browser's controls do to its state, `known.items`: the `search` that was made, the
// `starts` of its pages so far, the last `page`, and the item that is being `edited`.

import { post, RequestError } from "../server.js";
import { search, searchOf } from "./item_search.js";

const call = (table, verb, body) => post(["tables", table.name, "items", verb], body);

export const keyOf = (item, { partition, sort }) =>
  Object.fromEntries([...partition, ...sort].map(({ name }) => [name, item[name]]));

export async function showPage({ table, items }, wanted, starts = [undefined]) {
  const page = await call(table, wanted.kind, { ...wanted.request, ExclusiveStartKey: starts.at(-1) });
  Object.assign(items, { search: wanted, starts, page });
}

/** A failure is shown in the editor, which keeps what was typed. */
async function change(known, readNew) {
  const { table, items } = known;
  let done;
  try {
    ({ done } = await call(table, "edit", { old: items.edited.old, new: readNew() }));
  } catch (error) {
    const isExplained = error instanceof RequestError || error instanceof SyntaxError;
    if (items.edited) items.edited.error = isExplained ? error.message : "The server did not answer.";
    return null;
  }
  const isCopy = done === "created" && items.edited?.old;
  items.edited = null;
  await showPage(known, items.search, items.starts);
  return isCopy ? "Saved a copy under the new key. The old item is still there." : `The item was ${done}.`;
}

function parsed(text) {
  const item = JSON.parse(text);
  if (item === null) throw new RequestError("An item is a JSON object."); // To the server, null is a delete.
  return item;
}

export const ITEM_ACTIONS = {
  findItems: ({ control, known }) => showPage(known, searchOf(control, known)),

  nextItems: ({ known, known: { items } }) => showPage(known, items.search, [...items.starts, items.page.next]),

  previousItems: ({ known, known: { items } }) => showPage(known, items.search, items.starts.slice(0, -1)),

  newItem({ known: { items, overview: { schema: { key } } } }) {
    const blanks = [...key.partition, ...key.sort].map(({ name, type }) => [name, { [type]: "" }]);
    items.edited = { old: null, shown: Object.fromEntries(blanks) };
  },

  /** It is read again from the table, as an index may have only a part of it, or an old one. */
  async openItem({ control, table, known: { items } }) {
    const tests = Object.entries(JSON.parse(control.value)).map(([name, value]) => [name, "=", value]);
    const [old] = (await call(table, "query", search(tests).request)).items;
    if (!old) throw new RequestError("That item is no longer in the table.");
    items.edited = { old, shown: old };
  },

  saveItem: ({ control: form, known }) => change(known, () => parsed(form.elements.json.value)),

  deleteItem: ({ known }) => confirm("Delete this item?") && change(known, () => null),

  closeItem({ known: { items } }) {
    items.edited = null;
  },
};
