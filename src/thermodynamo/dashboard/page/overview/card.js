// One table or global index: its backlog, capacity, heat and throttles, and their controls.

import { bar, trend } from "./charts.js";
import { el } from "../dom.js";
import { fact } from "../parts.js";
import { heatMap } from "./heat_map.js";
import { counted, duration, figure, keyText, percent, size, spoken } from "../text.js";
import { badge, indexCondition } from "../verdict.js";

const MOST_KEYS = 5;

const rate = (rates) => (rates.length ? figure(rates.at(-1)) : "–");

export function card(state, recent, badgeOfTable) {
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
    isIndex && backlog(state, recent),
    el("section", { "data-key": "capacity" },
      el("div.lanes", {}, lane(state, "write", recent), lane(state, "read", recent)),
      capacityForms(state)),
    heatMap(state),
    hotKeys(state.hot_keys),
    throttles(state.throttles, recent),
    localIndexes(Object.entries(state.local_indexes ?? {})));
}

const contents = (state) => `${counted(state.items, "item")}, ${size(state.bytes)}`;

function backlog(index, recent) {
  const { entries, lag_seconds, eta_seconds, drain_per_second, paused } = index.backlog;
  const [tone] = indexCondition(index);
  return el(`section.backlog.${tone}`, { "data-key": "backlog" },
    el("h4", {}, "Backlog"),
    el("p.reading", {}, el("b", {}, figure(entries)), entries === 1 ? " entry" : " entries"),
    trend(recent.backlog),
    el("dl.facts", {},
      fact("Lag", duration(lag_seconds)),
      fact("Drains at", entries ? `${figure(drain_per_second)}/s` : "–"),
      fact("Catches up in", eta_seconds === null ? "paused" : duration(eta_seconds)),
      index.backfill && fact("Built in", duration(index.backfill.eta_seconds))),
    el("div.controls", {},
      el("button", { "data-action": paused ? "resume" : "pause" }, paused ? "Resume" : "Pause"),
      el("button", { "data-action": "drain", title: "Applies the whole backlog now, free of charge" }, "Drain")));
}

function lane(state, access, recent) {
  const { capacity, demand, burst, consumed, throttling, auto_scaling: scaling } = state[access];
  return el(`div.lane.${throttling ? "bad" : "plain"}`, {},
    el("h4", {}, access === "write" ? "Writes" : "Reads", " ", throttling && badge("bad", "throttled")),
    el("p.reading", {}, el("b", {}, rate(recent.rates[access])), ` of ${figure(capacity)}/s used`),
    trend(recent.rates[access], capacity),
    el("dl.rows", {},
      fact("Asked for", `${figure(demand)}/s`),
      (state.billing_mode === "PROVISIONED" || state[access].maximum > 0) && fact("Burst left", figure(burst)),
      fact("Used so far", figure(consumed)),
      Boolean(scaling?.target) &&
        fact(`Scales at ${percent(scaling.target)}`, `${figure(scaling.min)} to ${figure(scaling.max)}`)));
}

/** A field left empty keeps its value, so a refresh has nothing to type over. */
function unitsForm(kind, verb, field) {
  const input = (access) => {
    const { label, ...attributes } = field(access);
    return el("label", {}, label, el("input", { name: access, type: "number", min: 1, step: 1, autocomplete: "off", ...attributes }));
  };
  return el("form.controls", { "data-action": "capacity", "data-kind": kind, "data-key": kind },
    input("write"), input("read"), el("button", {}, verb));
}

function capacityForms(state) {
  if (state.billing_mode === "PROVISIONED") {
    return unitsForm("provisioned", "Set capacity", (access) => ({ label: `${spoken(access)} units`, placeholder: state[access].capacity }));
  }
  return [
    unitsForm("maximum", "Set maximum", (access) =>
      ({ label: `Max ${access}s/s`, placeholder: state[access].maximum ?? "none", min: 0, title: "0 removes the maximum" })),
    unitsForm("warm", "Pre-warm", (access) => ({ label: `Warm ${access}s/s` })),
  ];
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

function throttles(byReason, recent) {
  const reasons = Object.entries(byReason).sort((a, b) => b[1] - a[1]);
  const throttled = recent.rates.throttled;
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
