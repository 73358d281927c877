// Draws the sites, and the bytes that flow between them.

import { svg } from "../dom.js";
import { byteRate, rate, size } from "../format.js";

/**
 * @import { Link, Site, State } from "../types.js"
 * @typedef {{x: number, y: number}} Point
 */

const box = { width: 116, height: 52 };
/** With more links than this, only the busiest are labelled. */
const maxLabels = 14;
const maxNameLength = 13;

/** @param {State} state The coordinators, the busiest first. */
function coordinatorsOf({ plan }) {
  const all = (plan?.statements ?? []).flatMap((statement) => statement.coordinator ?? []);
  const load = (/** @type {string} */ name) => all.filter((other) => other === name).length;
  return [...new Set(all)].sort((a, b) => load(b) - load(a));
}

/**
 * Puts the hub in the middle and the others on a ring. Too few for a ring all go on it.
 * @param {string[]} names
 * @param {string} hub
 */
function layOut(names, hub) {
  const ring = names.length > 3 ? names.filter((name) => name !== hub) : names;
  const scale = Math.max(1, ring.length / 9);
  const width = 700 * scale;
  const height = names.length > 2 ? 430 * scale : 200;
  const first = names.length === 3 ? -Math.PI / 2 : ring.length === 2 ? Math.PI : -Math.PI / 2 - Math.PI / ring.length;
  const corners = ring.length === 4 ? 1.3 : 1; // four sites can go out to the corners
  /** @type {Map<string, Point>} */
  const places = new Map([[hub, { x: width / 2, y: height / 2 }]]);
  ring.forEach((name, i) => {
    const angle = first + (2 * Math.PI * i) / ring.length;
    const reach = ring.length > 1 ? corners : 0;
    places.set(name, {
      x: width / 2 + reach * (width / 2 - box.width / 2 - 8) * Math.cos(angle),
      y: height / 2 + reach * (height / 2 - box.height / 2 - 12) * Math.sin(angle),
    });
  });
  return { width, height, places };
}

/**
 * Returns where the way from a site's middle towards a point leaves its box.
 * @param {Point} site
 * @param {Point} towards
 */
function edge(site, towards) {
  const [dx, dy] = [towards.x - site.x, towards.y - site.y];
  const part = Math.min((box.width / 2 + 5) / Math.abs(dx), (box.height / 2 + 5) / Math.abs(dy));
  return { x: site.x + dx * part, y: site.y + dy * part };
}

/**
 * A link bends to its right, so that the two directions lie apart.
 * @param {Link & {rate: ?number}} link
 * @param {Point} from
 * @param {Point} to
 * @param {number} weight From 0 to 1.
 * @param {boolean} labelled
 */
function drawLink(link, from, to, weight, labelled) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const right = { x: (from.y - to.y) / length, y: (to.x - from.x) / length };
  const bend = { x: (from.x + to.x) / 2 + right.x * length * 0.15, y: (from.y + to.y) / 2 + right.y * length * 0.15 };
  const [start, end] = [edge(from, bend), edge(to, bend)];
  const d = `M${start.x} ${start.y}Q${bend.x} ${bend.y} ${end.x} ${end.y}`;
  const thickness = (1.5 + 5 * weight).toFixed(1);
  const heading = (Math.atan2(end.y - bend.y, end.x - bend.x) * 180) / Math.PI;
  const label = { x: (start.x + 2 * bend.x + end.x) / 4 + right.x * 30, y: (start.y + 2 * bend.y + end.y) / 4 + right.y * 15 + 4 };
  return svg(
    "g",
    {},
    svg("title", {}, `${link.from} to ${link.to}: ${byteRate(link.rate)}, ${size(link.bytes)} in all`),
    svg("path", { class: "wire", d, "stroke-width": thickness }),
    svg("path", { class: link.rate ? "flow" : "wire", d, "stroke-width": thickness }),
    svg("path", { class: "arrow", d: "M4 0-9 6.5v-13z", transform: `translate(${end.x} ${end.y}) rotate(${heading})` }),
    labelled && svg("text", { class: "rate", ...label }, byteRate(link.rate)),
  );
}

/**
 * @param {Site} site
 * @param {Point} place
 * @param {boolean} coordinates
 * @param {State} state
 */
function drawSite(site, { x, y }, coordinates, { status, rates }) {
  const down =
    status.version > 0 && site.tasks.some((task) => task.version <= status.version && task.state !== "running" && task.drained === null);
  const trouble = site.problem ? "out of reach" : down && "not running";
  const roles = [coordinates && "coordinator", site.name === status.control && "control"].filter(Boolean);
  const name = site.name.length > maxNameLength ? `${site.name.slice(0, maxNameLength - 1)}…` : site.name;
  const kind = `site ${coordinates ? "coordinator" : ""} ${trouble ? "bad" : ""}`;
  return svg(
    "g",
    { transform: `translate(${x} ${y})` },
    svg("title", {}, site.problem ?? site.name),
    svg("rect", { class: kind, x: -box.width / 2, y: -box.height / 2, ...box, rx: 10 }),
    svg("text", { class: "name", y: roles.length ? -9 : -2 }, name),
    svg("text", { class: "quiet", y: roles.length ? 5 : 14 }, trouble || rate(rates.events(site.name)).replace("/s", " events/s")),
    svg("text", { class: "role", y: 19 }, roles.join(", ")),
  );
}

/** @param {State} state */
export function drawNetwork(state) {
  const { sites, links, control } = state.status;
  const coordinators = coordinatorsOf(state);
  const names = sites.map((site) => site.name);
  const { width, height, places } = layOut(names, coordinators[0] ?? control);
  const place = (/** @type {string} */ name) => /** @type {Point} */ (places.get(name));
  // A link that an earlier version used keeps its total for ever, and is left out once it is still.
  const planned = (/** @type {Link} */ link) => state.plan?.links.some(({ from, to }) => from === link.from && to === link.to);
  const flows = links
    .map((link) => ({ ...link, rate: state.rates.bytes(link) }))
    .filter((link) => planned(link) || (link.rate ?? 0) >= 100);
  const ranked = flows.map((link) => link.rate ?? 0).sort((a, b) => b - a);
  const [most, least] = [ranked[0] || 1, ranked[maxLabels] ?? -1];
  return svg(
    "svg",
    {
      class: "network",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": "The sites and their links. The Sites view has the same in tables.",
    },
    ...flows.map((link) => drawLink(link, place(link.from), place(link.to), (link.rate ?? 0) / most, (link.rate ?? 0) > least)),
    ...sites.map((site) => drawSite(site, place(site.name), coordinators.includes(site.name), state)),
  );
}
