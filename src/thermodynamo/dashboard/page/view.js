// Draws the whole page from its state.

import { card } from "./card.js";
import { el } from "./dom.js";
import { RequestError } from "./server.js";
import { events, findings } from "./story.js";
import { counted, duration, figure, printable, time } from "./text.js";
import { banner, conditionBadge, conditionWords, verdict } from "./verdict.js";

const MOST_LINKS = 12;
const ADVANCES = [["1 minute", "+1m", 60], ["10 minutes", "+10m", 600], ["1 hour", "+1h", 3600]];
const SLOW_MS = 3000;

const conditionOf = ({ tables, table }) => tables.find(({ name }) => name === table.name).condition;

export function title({ overview, failure }) {
  if (failure) return "No answer · Thermodynamo";
  if (!overview?.table) return "Thermodynamo";
  return `${overview.table.name}: ${conditionWords(conditionOf(overview))} · Thermodynamo`;
}

export function view(known) {
  const { overview, failure, notice } = known;
  return [
    masthead(known),
    overview?.tables.length > 1 && tableLinks(overview, known.filter),
    el(failure ? "main.stale" : "main", {},
      failure ? silence(known) : overview?.table && verdict(overview.table, conditionOf(overview), overview.capacity === "real"),
      overview && (overview.table ? panels(known) : welcome())),
    el("div.notice", { role: "status" },
      notice && el(`p.${notice.tone}`, {}, printable(notice.words))),
  ];
}

function masthead({ overview, failure, waitMs }) {
  return el("header.masthead", {},
    el("h1", {}, el("img", { src: "/_thermo/page/icon.svg", alt: "" }), "Thermodynamo"),
    !failure && waitMs > SLOW_MS &&
      el("p.quiet", {}, `Refreshing every ${duration(waitMs / 1000)}, to spare the server `,
        el("button", { "data-action": "refresh" }, "Refresh")),
    overview && el("div.controls", { role: "group", "aria-label": "Clock" },
      el("span.clock", {},
        el("time", { datetime: overview.now }, `${time(overview.now)} UTC`),
        el("span.quiet", {}, ` ${overview.clock} clock`)),
      ADVANCES.map(([words, label, seconds]) =>
        el("button", { "data-action": "advance", value: seconds, "aria-label": `${label}: advance the clock ${words}` }, label))));
}

function tableLinks({ tables, table }, filter) {
  const isMany = tables.length > MOST_LINKS;
  const matches = tables.filter(({ name }) => !isMany || name.toLowerCase().includes(filter));
  const more = matches.length - MOST_LINKS;
  const link = ({ name, condition }) =>
    el("a", { href: `#/${name}`, "data-key": name, "aria-current": name === table.name && "page" },
      name, condition !== "ok" && conditionBadge(condition));
  const find = `Find among ${counted(tables.length, "table")}`;
  return el("nav", { "aria-label": "Tables" },
    isMany && el("input", { type: "search", name: "filter", placeholder: find, "aria-label": find }),
    matches.slice(0, MOST_LINKS).map(link),
    more > 0 && el("span.quiet", {}, `and ${figure(more)} more`),
    !matches.length && el("span.quiet", {}, "No table has that in its name."));
}

function silence({ overview, failure }) {
  const since = overview ? ` What is shown is from ${time(overview.now)} UTC.` : "";
  const reason = failure instanceof RequestError ? failure.message : `Is it still running at ${location.origin}?`;
  return banner("bad", "The server is not answering", `${reason}${since} This page keeps trying.`);
}

function panels({ overview, histories, found }) {
  const { table } = overview;
  return el("div.panels", {},
    findings(found),
    el("div.cards", { "data-key": table.name },
      card(table, histories.get(null), conditionBadge(conditionOf(overview))),
      Object.values(table.indexes).map((index) => card(index, histories.get(index.name)))),
    events(table.events));
}

const welcome = () =>
  el("section.card.welcome", {},
    el("h2", {}, "No tables yet"),
    el("p", {}, `Point an AWS SDK at ${location.origin}, with any credentials and region, and create one. It will appear here. For example:`),
    el("pre", {}, [
      `aws dynamodb create-table --endpoint-url ${location.origin}`,
      "--table-name orders --billing-mode PAY_PER_REQUEST",
      "--attribute-definitions AttributeName=id,AttributeType=S",
      "--key-schema AttributeName=id,KeyType=HASH",
    ].join(" \\\n  ")),
    el("p", {}, "Or watch an index get hot, on a server of its own:"),
    el("pre", {}, "thermodynamo demo --port 0"));
