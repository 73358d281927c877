import { h, show } from "../dom.js";
import { byteRate, count, duration, isTime, rate, size, time } from "../format.js";
import { badge, card, empty, noRules, notice, quiet, table, whole } from "../parts.js";
import { adapters } from "./attention.js";
import { undeclared } from "./undeclared.js";

/** @import { State, Status, Task, View } from "../types.js" */

/** @param {State} state */
function counts({ status: { sites }, rates }) {
  const types = [...new Set(sites.flatMap((site) => Object.keys(site.events)))].sort();
  const rows = sites.map((site) => {
    const events = new Map(Object.entries(site.events));
    return [
      h("strong", {}, site.name),
      ...types.map((type) => count(events.get(type) ?? 0)),
      rate(rates.events(site.name)),
      count(site.dead_letters),
    ];
  });
  return card(
    "Events by type",
    "that reached the rules",
    table(["Site", ...types.map((type) => `${type} #`), "Now #", "Dead letters #"], rows),
  );
}

/** @param {State} state */
function links({ status, rates }) {
  const rows = status.links
    .toSorted((a, b) => b.bytes - a.bytes)
    .map((link) => [link.from, link.to, byteRate(rates.bytes(link)), size(link.bytes)]);
  const body = rows.length ? table(["From", "To", "Now #", "In all #"], rows) : empty("Nothing has passed between sites");
  return card("Links", "since the reading process started", body);
}

/**
 * @param {Task} task
 * @param {Status} status
 */
function progress({ mark, drained }, { clock, now }) {
  if (drained !== null) return quiet("drained");
  return clock === "wall" && isTime(mark) ? duration(now - mark) : time(mark);
}

/** @param {Status} status */
function tasks(status) {
  const rows = status.sites.flatMap((site) =>
    site.tasks.map((task, i) => [
      i === 0 && h("strong", {}, site.name),
      whole(task.name, task.version > 0 && quiet(` v${task.version}`)),
      badge(task.state),
      progress(task, status),
      count(task.lag),
      count(task.state_size),
      count(task.counts.faults),
      quiet(task.waiting),
    ]),
  );
  const headings = [
    "Site",
    "Task",
    "State",
    status.clock === "wall" ? "Behind #" : "Mark #",
    "Unread #",
    "Kept #",
    "Faults #",
    "Waits for",
  ];
  return card("Tasks", null, notice("plain", h("strong", {}, "Holding time back: "), status.held_by), table(headings, rows));
}

/** @returns {View} */
export function sitesView() {
  const root = h("div", { class: "stack" });
  return {
    root,
    update(state) {
      if (state.plan) show(root, counts(state), undeclared(state.status), tasks(state.status), adapters(state.status, false), links(state));
      else show(root, card("Sites", state.status.sites.map((site) => site.name).join(", "), noRules()));
    },
  };
}
