// What the tabs that read the log of requests have in common.

import { choice } from "../parts.js";
import { get } from "../server.js";

/** The name of the table whose requests are shown, or null for all. */
export const scope = ({ choices, route }) => (choices.scope ? null : route.table);

export const scopeChoice = ({ choices, route }) =>
  route.table && choice(choices, "scope", "Of", [["", route.table], ["all", "All tables"]]);

/** Asks only if the question is new, or there have been requests since it was last answered. */
export async function askLog(known, call, filters = {}) {
  const { overview, fetched, choices } = known;
  const parameters = { table: scope(known), ...filters };
  const question = JSON.stringify(parameters);
  const last = fetched?.answer;
  const isCurrent = last?.upTo === overview.last_request || (call === "requests" && choices.hold);
  if (last?.question === question && isCurrent) return null;
  return Object.assign(await get([call], parameters), { question, upTo: overview.last_request });
}
