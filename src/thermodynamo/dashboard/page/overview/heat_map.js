// Partitions in key order, each filled as high as it is hot.

import { el } from "../dom.js";
import { counted, duration, figure, percent, size } from "../text.js";

const MOST_TILES = 16;
const MOST_CELLS = 600;
const MOST_NOTES = 3;
const LEVELS = [0.25, 0.5, 0.8, 1];

/** Demand in the busiest second of the last minute, as a share of the nearer of its two caps. */
function measured(partition) {
  const [write, read] = [partition.write, partition.read].map((lane) => lane.peak / lane.capacity);
  return { ...partition, heat: Math.max(write, read), access: read > write ? "read" : "write" };
}

const level = ({ heat }) => `heat-${heat ? 1 + LEVELS.filter((least) => heat >= least).length : 0}`;

const hotter = (a, b) => b.heat - a.heat;

function summary(partition) {
  const { id, heat, access } = partition;
  return `${id} is at ${percent(heat)} of its ${access} cap of ${figure(partition[access].capacity)}/s.`;
}

const tip = (each) => `${summary(each)} It holds ${counted(each.items, "item")}, ${size(each.bytes)}.`;

function outlook({ split }) {
  if (split?.status === "splitting") return ` It splits in ${duration(split.eta_seconds)}.`;
  if (split?.why) return ` No split can help: ${split.why}.`;
  return split ? " It may split if this lasts." : "";
}

const tile = (partition) =>
  el(`li.tile.${level(partition)}`, { title: tip(partition) },
    el("span", {}, partition.id), el("b", {}, percent(partition.heat)));

function cells(partitions, perCell) {
  return Array.from({ length: Math.ceil(partitions.length / perCell) }, (_, n) => {
    const [hottest] = partitions.slice(n * perCell, (n + 1) * perCell).sort(hotter);
    return el(`i.cell.${level(hottest)}`, { title: tip(hottest) });
  });
}

const legend = () =>
  el("p.legend.quiet", { "aria-hidden": true },
    "idle", [0, 1, 2, 3, 4, 5].map((n) => el(`i.cell.heat-${n}`, {})), "over the cap");

export function heatMap(state) {
  const partitions = state.partitions.map(measured);
  const perCell = Math.ceil(partitions.length / MOST_CELLS);
  const isFew = partitions.length <= MOST_TILES;
  const noted = partitions
    .filter((each) => each.split || (isFew ? each.heat >= 1 : each.heat > 0))
    .sort(hotter)
    .slice(0, MOST_NOTES);
  const grouping = perCell > 1 ? `. A cell is the hottest of ${perCell}` : "";
  return el("section", { "data-key": "heat" },
    el("h4", {}, counted(partitions.length, "partition"),
      el("span.quiet", {}, ` peak demand against the cap${grouping}`)),
    isFew
      ? el("ul.tiles", {}, partitions.map(tile))
      : [el("div.cells", { role: "img", "aria-label": "Heat map. The hottest are listed below." },
          cells(partitions, perCell)), legend()],
    noted.map((each) => el("p.note", {}, summary(each), outlook(each))));
}
