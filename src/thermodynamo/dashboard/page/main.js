// The page's entry point: holds its state, polls the server, and handles clicks.

import { ACTIONS } from "./actions.js";
import { update } from "./dom.js";
import { History } from "./history.js";
import { Poller } from "./poller.js";
import { getFindings, getOverview, RequestError } from "./server.js";
import { title, view } from "./view.js";

const NOTICE_MS = { good: 4000, bad: 15_000 };

const page = document.getElementById("page");
const known = {
  overview: null,
  failure: null,
  found: null,
  histories: new Map(), // By index name, or null for the table.
  notice: null,
  filter: "",
  waitMs: 0,
};

function draw() {
  update(page, view(known));
  document.title = title(known);
}

const wantedTable = () => location.hash.match(/^#\/([\w.-]{3,255})$/)?.slice(1) ?? [];

// Between them, these two keep the server busy for at most 3% of the time.
const overviews = new Poller({
  leastMs: 1000,
  share: 0.02,
  ask: () => getOverview(wantedTable()),
  show({ answer, error }) {
    const hasReturned = known.failure && answer;
    Object.assign(known, { failure: error, waitMs: overviews.waitMs });
    if (answer) take(answer);
    if (hasReturned) findings.now();
    draw();
  },
});

const findings = new Poller({
  leastMs: 2000,
  share: 0.01,
  async ask() {
    const table = known.overview?.table;
    return table && !known.failure ? getFindings(table.name) : null;
  },
  show(outcome) {
    if (outcome.answer || outcome.error instanceof RequestError) known.found = { ...outcome, at: outcome.answer?.now ?? known.overview.now };
    draw();
  },
});

const conditionOf = (overview) => overview?.tables.find(({ name }) => name === overview.table?.name)?.condition;

function take(overview) {
  const { table, seconds } = overview;
  const isAnother = table?.name !== known.overview?.table?.name;
  const hasChanged = conditionOf(overview) !== conditionOf(known.overview);
  known.overview = overview;
  if (isAnother) {
    known.found = null;
    known.histories.clear();
  }
  // Findings take a forecast, so they are asked for less often, but must not lag the banner.
  if (isAnother || hasChanged) findings.now();
  if (!table) return;
  // Naming it in the address keeps the page on it, even when another table gets worse.
  if (wantedTable()[0] !== table.name) history.replaceState(null, "", `#/${table.name}`);
  const states = [[null, table], ...Object.entries(table.indexes)];
  known.histories = new Map(states.map(([name]) => [name, known.histories.get(name) ?? new History()]));
  for (const [name, state] of states) known.histories.get(name).add(state, seconds);
}

let noticeTimer;

function tell(tone, words) {
  clearTimeout(noticeTimer);
  known.notice = words ? { tone, words } : null;
  if (words) noticeTimer = setTimeout(tell, NOTICE_MS[tone]);
  draw();
}

async function act(control) {
  const index = control.closest("[data-index]")?.dataset.index;
  try {
    tell("good", await ACTIONS[control.dataset.action]({ control, table: known.overview.table, index }));
  } catch (error) {
    tell("bad", error instanceof RequestError ? error.message : "The server did not answer.");
  }
  overviews.now();
  findings.now();
}

page.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-action]")) act(target);
});
page.addEventListener("submit", (event) => {
  event.preventDefault();
  act(event.target);
});
page.addEventListener("input", ({ target }) => {
  if (target.name !== "filter") return;
  known.filter = target.value.trim().toLowerCase();
  draw();
});
addEventListener("hashchange", () => overviews.now());

draw();
overviews.now();
