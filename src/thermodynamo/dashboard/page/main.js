// The page's entry point: holds its state, polls the server, and handles clicks.

import { ACTIONS } from "./actions.js";
import { update } from "./dom.js";
import { followTable } from "./overview/panels.js";
import { Poller } from "./poller.js";
import { address, readAddress, TABS } from "./routes.js";
import { get, getFindings, RequestError } from "./server.js";
import { conditionOf } from "./verdict.js";
import { title, view } from "./view.js";

const NOTICE_MS = { good: 4000, bad: 15_000 };

const page = document.getElementById("page");
const known = {
  route: readAddress(),
  overview: null,
  table: null, // The state of the table in `route`, if it exists.
  failure: null,
  found: null, // The outcome of asking for findings.
  fetched: null, // The outcome of the open tab's own `ask`.
  recent: new Map(), // By index name, or null for the table, in the order of their cards.
  items: {}, // The item browser's state.
  choices: {}, // What the reader has chosen, by the name of the control.
  notice: null,
  waitMs: 0,
};

function draw() {
  update(page, view(known));
  document.title = title(known);
}

// Between them, these three keep the server busy for at most 4% of the time.
const overviews = new Poller({
  leastMs: 1000,
  share: 0.02,
  ask: () => get(known.route.table ? ["overview", known.route.table] : ["overview"]),
  show({ answer, error }) {
    const hasReturned = known.failure && answer;
    Object.assign(known, { failure: error, waitMs: overviews.waitMs });
    if (error?.status === 401) overviews.stop(); // Or the browser would ask for a key every second.
    if (answer) take(answer);
    if (hasReturned) findings.now();
    draw();
  },
});

const findings = new Poller({
  leastMs: 2000,
  share: 0.01,
  ask: async () => (known.table && !known.failure ? getFindings(known.table.name) : null),
  show(outcome) {
    if (outcome.answer || outcome.error instanceof RequestError) known.found = { ...outcome, at: outcome.answer?.now ?? known.overview.now };
    draw();
  },
});

const tabData = new Poller({
  leastMs: 1000,
  share: 0.01,
  ask: async () => known.overview && !known.failure && TABS[known.route.tab].ask?.(known),
  show(outcome) {
    if (!outcome.answer && !(outcome.error instanceof RequestError)) return;
    known.fetched = outcome;
    draw();
  },
});

function take(overview) {
  const { route } = known;
  // Naming it in the address keeps the page on it, even when another table gets worse.
  if (!route.table && overview.table) {
    route.table = overview.table.name;
    history.replaceState(null, "", address(route));
  }
  const table = overview.table?.name === route.table ? overview.table : null;
  // Between two refreshes, a table may have been deleted and made again with another key.
  const hasAnotherKey = table && JSON.stringify(overview.schema.key) !== JSON.stringify(known.overview?.schema?.key);
  const isAnother = !known.overview || table?.name !== known.table?.name || hasAnotherKey;
  const before = conditionOf(known);
  Object.assign(known, { overview, table });
  if (isAnother) {
    Object.assign(known, { found: null, fetched: null, recent: new Map(), items: {} });
    tabData.now();
  }
  // Findings take a forecast, so they are asked for less often, but must not lag the banner.
  if (isAnother || conditionOf(known) !== before) findings.now();
  if (table) known.recent = followTable(known.recent, table, overview.seconds);
}

let noticeTimer;

function tell(tone, words) {
  clearTimeout(noticeTimer);
  known.notice = words ? { tone, words } : null;
  if (words) noticeTimer = setTimeout(tell, NOTICE_MS[tone]);
  draw();
}

const busy = new WeakSet(); // The controls whose action is under way.

async function act(control) {
  if (busy.has(control)) return;
  busy.add(control);
  const index = control.closest("[data-index]")?.dataset.index;
  try {
    tell("good", await ACTIONS[control.dataset.action]({ control, known, table: known.table, index }));
  } catch (error) {
    tell("bad", error instanceof RequestError ? error.message : "The server did not answer.");
  }
  busy.delete(control);
  page.querySelector("dialog:not([open])")?.showModal();
  for (const poller of [overviews, findings, tabData]) poller.now();
}

page.addEventListener("click", (event) => {
  const { target, detail: clicks } = event;
  if (!target.matches("button")) return;
  // The second click of a double click would repeat the first, or land on what took its place.
  if (clicks > 1) event.preventDefault();
  else if (target.dataset.action) act(target);
});
page.addEventListener("submit", (event) => {
  event.preventDefault();
  act(event.target);
});
page.addEventListener("input", ({ target }) => {
  const { choice } = target.dataset;
  if (!choice) return;
  known.choices[choice] = target.value;
  draw();
  tabData.now();
});
page.addEventListener("close", () => (ACTIONS.closeItem({ known }), draw()), { capture: true });
addEventListener("hashchange", () => {
  Object.assign(known, { route: readAddress(), fetched: null });
  // Another table is drawn once its state has come.
  if (known.route.table === known.table?.name) draw();
  overviews.now();
  tabData.now();
});

draw();
overviews.now();
