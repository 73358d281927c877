// Draws an explanation in event time, with a lane for each site.

import { h, svg } from "../dom.js";
import { instant } from "../format.js";

/**
 * @import { Explanation } from "../types.js"
 * @typedef {{time: number, label: string, kind: string, title: string}} Mark
 */

/** Marks that are closer than this, in per cent of the width, lie below each other, up to maxLevels deep. */
const leastGap = 3.6;
const maxLevels = 4;
const levelHeight = 24;
const nameHeight = 20;

/** @param {Explanation} explanation */
function marksByLane({ events, findings }) {
  const bySite = Map.groupBy(events, ({ site }) => site);
  const lanes = [...bySite.keys()].sort().map((site) => ({
    name: site || "timers",
    marks: (bySite.get(site) ?? []).map(({ time, number, type, derived_by }) => ({
      time,
      label: String(number),
      kind: derived_by ? "derived" : "input",
      title: `Event ${number}: ${type}`,
    })),
  }));
  const marks = findings.flatMap(({ time, kind, text }, i) =>
    time === undefined ? [] : [{ time, label: findingLabel(i), kind: `finding ${toneOf(kind)}`, title: text }],
  );
  return marks.length ? [...lanes, { name: "findings", marks }] : lanes;
}

/**
 * Findings have letters, as the columns of a spreadsheet do, since events have numbers.
 * @param {number} index
 * @returns {string}
 */
export const findingLabel = (index) =>
  (index < 26 ? "" : findingLabel(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));

/** @param {string} kind Of a finding. */
export function toneOf(kind) {
  if (kind === "fired") return "good";
  if (["dead", "unknown", "early"].includes(kind)) return "bad";
  return kind === "filter" ? "warn" : "push";
}

/**
 * @param {Mark[]} marks
 * @param {(time: number) => number} at
 * @param {number} top
 */
function drawMarks(marks, at, top) {
  /** @type {number[]} Where the last mark of each level is. */
  const ends = [];
  const drawn = marks
    .toSorted((a, b) => a.time - b.time)
    .map(({ time, label, kind, title }) => {
      const x = at(time);
      const free = ends.findIndex((end) => x - end >= leastGap);
      const level = free >= 0 ? free : ends.length;
      const tip = svg("title", {}, `${title} (${instant(time)})`);
      if (level >= maxLevels) return svg("line", { class: "tick", x1: `${x}%`, x2: `${x}%`, y1: top - 4, y2: top + 1 }, tip);
      ends[level] = x;
      const y = top + (level + 0.5) * levelHeight;
      return svg(
        "g",
        { class: `mark ${kind}` },
        tip,
        svg("circle", { cx: `${x}%`, cy: y, r: 10.5 }),
        svg("text", { x: `${x}%`, y: y + 4 }, label),
      );
    });
  return { drawn, height: ends.length * levelHeight };
}

/** @param {Explanation} explanation */
export function drawLanes(explanation) {
  const lanes = marksByLane(explanation);
  /** @type {number | undefined} */
  const detected = explanation.detection?.["@time"];
  const times = [...lanes.flatMap(({ marks }) => marks.map(({ time }) => time)), ...(detected === undefined ? [] : [detected])];
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const at = (/** @type {number} */ time) => (last > first ? 4 + (92 * (time - first)) / (last - first) : 50);
  let top = 0;
  const rows = lanes.map(({ name, marks }) => {
    const { drawn, height } = drawMarks(marks, at, top + nameHeight);
    const band = svg("rect", { class: "band", y: top, width: "100%", height: nameHeight + height + 4, rx: 6 });
    const label = svg("text", { class: "quiet lane-name", x: 8, y: top + 14 }, name);
    top += nameHeight + height + 8;
    return { band, rest: svg("g", { class: "lane" }, label, ...drawn) };
  });
  const x = `${at(detected ?? first)}%`;
  const picture = svg(
    "svg",
    { class: "lanes", height: top, role: "img", "aria-label": "The events by site and time. The tables below have the same." },
    ...rows.map(({ band }) => band),
    detected !== undefined && svg("line", { class: "detected", x1: x, x2: x, y1: 0, y2: top }),
    ...rows.map(({ rest }) => rest),
  );
  const axis = h("div", { class: "axis quiet small" }, h("span", {}, instant(first)), h("span", {}, instant(last)));
  return lanes.length > 0 && h("div", {}, picture, axis);
}
