import { link } from "../address.js";
import { call } from "../api.js";
import { h, show, svg } from "../dom.js";
import { isTime, time } from "../format.js";
import { badge, card, noRules, notice, quiet, table, whole } from "../parts.js";
import { listing } from "./listing.js";

/** @import { Rules, Status, Version, View } from "../types.js" */

const maxDrawn = 12;
const maxListed = 200;
const rowHeight = 30;

/** @param {Version} version */
const committed = ({ state }) => ["live", "draining", "retired"].includes(state);

/**
 * Draws, in event time, when each version published and for how long it then drained.
 * @param {Version[]} versions Oldest first.
 * @param {Status} status
 */
function timeline(versions, { mark, clock }) {
  const cutovers = versions.map((version) => version.cutover).filter(isTime);
  const last = Math.max(...cutovers, isTime(mark) ? mark : -Infinity);
  const earliest = Math.min(...cutovers, last);
  // The first version has no cutover. On the wall clock it began when it was made; otherwise it is given some room.
  const made = clock === "wall" ? (versions[0]?.proposed ?? earliest) : earliest;
  const first = Math.min(made, earliest - Math.max((last - earliest) / 5, 1));
  const at = (/** @type {?number} */ instant, /** @type {number} */ otherwise) =>
    isTime(instant) ? 5 + 94 * Math.min(1, Math.max(0, (instant - first) / (last - first))) : otherwise;
  const height = versions.length * rowHeight;
  const rows = versions.map((version, i) => {
    const y = i * rowHeight + 6;
    const span = (/** @type {string} */ kind, /** @type {number} */ from, /** @type {number} */ to, /** @type {string} */ title) =>
      svg(
        "rect",
        { class: `span ${kind}`, x: `${from}%`, y, width: `${Math.max(to - from, 0.4)}%`, height: 18, rx: 4 },
        svg("title", {}, title),
      );
    const label = svg("text", { y: y + 14 }, `v${version.version}`);
    if (!committed(version))
      return svg("g", {}, label, svg("text", { class: "quiet", x: "99%", y: y + 14, "text-anchor": "end" }, version.state));
    const next = versions.slice(i + 1).find(committed);
    const [from, to] = [at(version.cutover, 5), next ? at(next.cutover, 5) : 99];
    const drained = version.state === "draining" ? 99 : at(version.retired, to);
    return svg(
      "g",
      {},
      label,
      span(next ? "retired" : "live", from, to, `publishes from ${isTime(version.cutover) ? time(version.cutover) : "the start"}`),
      drained > to && span("drain", to, drained, "finishes what was open at the cutover"),
      isTime(version.cutover) && svg("line", { class: "cutover", x1: `${from}%`, x2: `${from}%`, y1: 0, y2: height }),
    );
  });
  return svg(
    "svg",
    { class: "timeline", height: height + 22, role: "img", "aria-label": "The versions in event time. The table below has the same." },
    ...rows,
    svg("text", { class: "quiet", x: "5%", y: height + 16 }, versions[0]?.version === 1 ? "the start" : time(isTime(first) ? first : null)),
    svg("text", { class: "quiet", x: "99%", y: height + 16, "text-anchor": "end" }, isTime(last) ? time(last) : "time has not started"),
  );
}

/** @param {Version} version */
function row({ version, state, proposed, cutover, retired, reason, note, fates = [], statements = [] }) {
  const coordinators = [...new Set(statements.flatMap((statement) => statement.coordinator ?? []))];
  // One that only has a number for a name is shown, by its first words, with the version's rules.
  const changes = fates
    .filter(({ name, fate }) => fate !== "kept" && !/^Statement\d+$/.test(name))
    .map(({ name, fate }) => h("span", {}, badge(fate), ` ${name}`));
  return [
    h("a", { class: "whole", href: link("versions", { version }) }, `Version ${version}`),
    badge(state),
    whole(time(proposed)),
    whole(time(cutover)),
    whole(time(retired)),
    coordinators.join(", ") || "–",
    h("div", { class: "prose" }, reason, h("div", { class: "fields" }, ...changes), quiet(note)),
  ];
}

/** @returns {View} */
export function versionsView() {
  const overview = h("div", { class: "stack" });
  const details = h("div", { class: "stack" });
  /** @type {Version[]} */
  let versions = [];
  let running = "";
  let askedAt = 0;
  let listed = "";

  /** @param {Version | undefined} version */
  async function list(version) {
    const wanted = `${version?.version} ${version?.state}`;
    if (listed === wanted) return;
    if (version) {
      /** @type {Rules} */
      const rules = await call(`rules?version=${version.version}`);
      const base = rules.base ? await call(`rules?version=${rules.base}`) : null;
      show(details, ...listing(version, rules, base, version.state === "live"));
    } else show(details, notice("bad", "There is no such version."));
    listed = wanted;
  }

  return {
    root: h("div", { class: "stack" }, overview, details),
    async update({ status }, parameters) {
      // The history has every version's statements, so it is fetched seldom unless those that run have changed.
      if (running !== JSON.stringify(status.versions) || status.now - askedAt > 10_000) {
        versions = await call("versions");
        [running, askedAt] = [JSON.stringify(status.versions), status.now];
      }
      if (!versions.length) return show(overview, card("Timeline", null, noRules()));
      const headings = ["Version", "State", "Made", "Cutover", "Drained", "Coordinator", "Why"];
      show(
        overview,
        card(
          "Timeline",
          "in event time; a dotted line is a cutover, and an amber bar a drain",
          timeline(versions.slice(-maxDrawn), status),
        ),
        card("History", "times are UTC; a version opens to its rules", table(headings, versions.slice(-maxListed).reverse().map(row))),
      );
      const chosen = Number(parameters.get("version") ?? versions.length);
      const isNewChoice = parameters.has("version") && !listed.startsWith(`${chosen} `);
      await list(versions.find(({ version }) => version === chosen));
      if (isNewChoice) details.scrollIntoView({ block: "start" });
    },
  };
}
