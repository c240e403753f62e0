// One table or global index: its backlog, capacity, heat and throttles, and their controls.

import { bar, trend } from "./charts.js";
import { el } from "./dom.js";
import { heatMap } from "./heat_map.js";
import { counted, duration, figure, keyText, percent, size } from "./text.js";
import { badge, indexCondition } from "./verdict.js";

const MOST_KEYS = 5;

const fact = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

const rate = (rates) => (rates.length ? figure(rates.at(-1)) : "–");

export function card(state, history, badgeOfTable) {
  const isIndex = "backlog" in state;
  const kind = isIndex ? "Index" : "Table";
  const mode = state.billing_mode === "PROVISIONED" ? "Provisioned" : "On demand";
  const attributes = {
    "data-key": `${kind} ${state.name}`,
    "aria-label": `${kind} ${state.name}`,
    "data-index": isIndex && state.name,
  };
  return el("section.card", attributes,
    el("header", {},
      el("h3", {}, el("span.quiet", {}, `${kind} `), state.name),
      isIndex ? badge(...indexCondition(state)) : badgeOfTable,
      el("p.quiet", {}, `${mode}, ${contents(state)}`)),
    isIndex && backlog(state, history),
    el("section", { "data-key": "capacity" },
      el("div.lanes", {}, lane(state, "write", history), lane(state, "read", history)),
      capacityForm(state)),
    heatMap(state),
    hotKeys(state.hot_keys),
    throttles(state.throttles, history),
    localIndexes(Object.entries(state.local_indexes ?? {})));
}

const contents = (state) => `${counted(state.items, "item")}, ${size(state.bytes)}`;

function backlog(index, history) {
  const { entries, lag_seconds, eta_seconds, drain_per_second, paused } = index.backlog;
  const [tone] = indexCondition(index);
  return el(`section.backlog.${tone}`, { "data-key": "backlog" },
    el("h4", {}, "Backlog"),
    el("p.reading", {}, el("b", {}, figure(entries)), entries === 1 ? " entry" : " entries"),
    trend(history.backlog),
    el("dl.facts", {},
      fact("Lag", duration(lag_seconds)),
      fact("Drains at", entries ? `${figure(drain_per_second)}/s` : "–"),
      fact("Catches up in", eta_seconds === null ? "paused" : duration(eta_seconds)),
      index.backfill && fact("Built in", duration(index.backfill.eta_seconds))),
    el("div.controls", {},
      el("button", { "data-action": paused ? "resume" : "pause" }, paused ? "Resume" : "Pause"),
      el("button", { "data-action": "drain", title: "Applies the whole backlog now, free of charge" }, "Drain")));
}

function lane(state, access, history) {
  const { capacity, demand, burst, consumed, throttling, auto_scaling: scaling } = state[access];
  return el(`div.lane.${throttling ? "bad" : "plain"}`, {},
    el("h4", {}, access === "write" ? "Writes" : "Reads", " ", throttling && badge("bad", "throttled")),
    el("p.reading", {}, el("b", {}, rate(history.rates[access])), ` of ${figure(capacity)}/s used`),
    trend(history.rates[access], capacity),
    el("dl.rows", {},
      fact("Asked for", `${figure(demand)}/s`),
      (state.billing_mode === "PROVISIONED" || state[access].maximum > 0) && fact("Burst left", figure(burst)),
      fact("Used so far", figure(consumed)),
      Boolean(scaling?.target) &&
        fact(`Scales at ${percent(scaling.target)}`, `${figure(scaling.min)} to ${figure(scaling.max)}`)));
}

/** A field left empty keeps its value, so a refresh has nothing to type over. */
function capacityForm(state) {
  const isProvisioned = state.billing_mode === "PROVISIONED";
  const field = (access, label) =>
    el("label", {}, label,
      el("input", {
        name: access, type: "number", min: 1, step: 1, autocomplete: "off",
        placeholder: isProvisioned && state[access].capacity,
      }));
  return el("form.controls", { "data-action": "capacity" },
    field("write", isProvisioned ? "Write units" : "Warm writes/s"),
    field("read", isProvisioned ? "Read units" : "Warm reads/s"),
    el("button", {}, "Set capacity"));
}

function hotKeys(keys) {
  const row = ({ key, share, access, partition }) =>
    el("li", {},
      el("code", {}, keyText(key)),
      el("span.quiet", {}, `${percent(share)} of ${access}s, on ${partition}`),
      bar(share));
  return el("section", { "data-key": "keys" },
    el("h4", {}, "Hot keys"),
    keys.length
      ? el("ul.keys", {}, keys.slice(0, MOST_KEYS).map(row))
      : el("p.quiet", {}, "No key stands out."));
}

function throttles(byReason, history) {
  const reasons = Object.entries(byReason).sort((a, b) => b[1] - a[1]);
  const throttled = history.rates.throttled;
  return el("section", { "data-key": "throttles" },
    el("h4", {}, "Throttles", throttled.at(-1) > 0 && el("span.quiet", {}, ` ${rate(throttled)}/s now`)),
    reasons.length
      ? el("dl.rows", {}, reasons.map(([reason, count]) => fact(reason, figure(count))))
      : el("p.quiet", {}, "None so far."));
}

const localIndexes = (indexes) =>
  indexes.length > 0 &&
  el("section", { "data-key": "local" },
    el("h4", {}, "Local indexes"),
    el("dl.rows", {}, indexes.map(([name, index]) => fact(name, contents(index)))));
