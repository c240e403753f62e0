// What is wrong, in a word and in a sentence. A sign and the words say all that the colour does.

import { el } from "./dom.js";
import { counted, duration, percent } from "./text.js";

const SIGNS = { bad: "✕", warn: "▲", good: "✓", plain: "•" };
const CONDITIONS = {
  blocked: ["bad", "Writes blocked"],
  throttling: ["bad", "Throttling"],
  paused: ["warn", "Index paused"],
  behind: ["warn", "Index behind"],
  strained: ["warn", "Needs attention"],
  ok: ["good", "Healthy"],
};

const sign = (tone) => el("span.sign", { "aria-hidden": true }, SIGNS[tone]);

export const badge = (tone, words) => el(`span.badge.${tone}`, {}, sign(tone), words);

export const conditionBadge = (condition) => badge(...CONDITIONS[condition]);

export const conditionWords = (condition) => CONDITIONS[condition][1];

const blocks = ({ backlog, write }) => backlog.pushing_back && write.throttling;

export function indexCondition(index) {
  const { backlog, backfill } = index;
  if (backlog.paused) return blocks(index) ? ["bad", "Paused, blocking writes"] : ["warn", "Paused"];
  if (backlog.pushing_back) return [blocks(index) ? "bad" : "warn", backlog.too_old ? "Lag too long" : "Buffer full"];
  if (index.read.throttling) return ["bad", "Throttling reads"];
  if (backfill) return ["warn", `Backfilling ${percent(backfill.progress)}`];
  return backlog.entries ? ["warn", "Behind"] : ["good", "Up to date"];
}

/** Only the headline is announced, as the detail changes with each refresh. */
export const banner = (tone, headline, detail) =>
  el(`section.banner.${tone}`, { "data-key": "banner" },
    sign(tone),
    el("div", {}, el("h2", { "aria-live": "polite" }, headline), el("p", {}, detail)));

export function verdict(table, condition, enforced) {
  const [tone] = CONDITIONS[condition];
  const indexes = Object.values(table.indexes);
  if (condition === "blocked") {
    const index = indexes.find(blocks);
    const state = index.backlog.paused ? "is paused" : "is too far behind";
    return banner(tone, `Writes to ${table.name} are blocked: index ${index.name} ${state}`, backlogText(index));
  }
  if (condition === "throttling") {
    const accesses = ["write", "read"].filter((access) => [table, ...indexes].some((each) => each[access].throttling));
    const what = accesses.map((access) => `${access}s`).join(" and ");
    return banner(tone, `${table.name} is throttling ${what}`, "Requests were throttled in the last 10 seconds.");
  }
  if (condition === "strained") {
    return banner(tone, `${table.name} needs attention`, "It is asked for more than it can keep giving. The findings say why.");
  }
  if (condition === "ok") {
    const detail = enforced
      ? "It is taking requests, and no index has a backlog."
      : "This server runs with --capacity off, so it counts but never throttles or queues.";
    return banner(tone, `${table.name} is healthy`, detail);
  }
  const index = indexes.find(({ backlog }) => (condition === "paused" ? backlog.paused : backlog.entries));
  const outlook = index.backlog.pushing_back ? `and the next write to ${table.name} will be throttled` : `but ${table.name} still takes writes`;
  return banner(tone, `Index ${index.name} is ${condition}, ${outlook}`, backlogText(index));
}

function backlogText({ backlog }) {
  const queued = `Its backlog is ${counted(backlog.entries, "entry", "entries")}`;
  if (backlog.paused) return `${queued}, and it applies none until it is resumed or drained.`;
  const lag = `the oldest from ${duration(backlog.lag_seconds)} ago`;
  return `${queued}, ${lag}. If writes stopped, it would catch up in ${duration(backlog.eta_seconds)}.`;
}
