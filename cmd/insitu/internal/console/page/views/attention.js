// What has stopped or fails, and what to do about it.

import { h } from "../dom.js";
import { time } from "../format.js";
import { badge, card, nameOf, quiet, table, whole } from "../parts.js";

/** @import { State, Status } from "../types.js" */

/**
 * @param {string} before
 * @param {string} command
 */
const advice = (before, command) => [before, h("code", {}, command)];

/** @param {State} state */
function stoppedRules({ status: { stopped = [], config_flag }, plan }) {
  const rows = stopped.map((rule) => [nameOf(rule.name, plan?.labels ?? {}), whole(time(rule.since)), rule.tasks.join(", "), rule.cause]);
  const aside = h("span", {}, ...advice("remove the cause, then run ", `insitu resume ${config_flag}`));
  return rows.length > 0 && card("Stopped rules", aside, table(["Rule", "Since", "In", "Cause"], rows));
}

/** @param {Status} status */
function losses({ sites, config_flag }) {
  const rows = sites.flatMap((site) =>
    site.tasks
      .filter((task) => task.state === "stopped" && task.loss)
      .map((task) => [h("strong", {}, site.name), whole(task.name, task.version > 0 && quiet(` v${task.version}`)), task.waiting]),
  );
  const aside = h("span", {}, ...advice("to go on without what is gone, run ", `insitu resume ${config_flag} --accept-loss`));
  return rows.length > 0 && card("Tasks that have lost data", aside, table(["Site", "Task", "Cause"], rows));
}

/**
 * @param {Status} status
 * @param {boolean} onlyFailing
 */
export function adapters({ sites }, onlyFailing) {
  const rows = sites.flatMap((site) =>
    (site.adapters ?? [])
      .filter(({ state }) => !onlyFailing || state === "failing")
      .map(({ role, name, state, cause }) => [h("strong", {}, site.name), whole(`${role} ${name}`), badge(state), cause ?? ""]),
  );
  return rows.length > 0 && card(onlyFailing ? "Failing adapters" : "Adapters", null, table(["Site", "Adapter", "State", "Cause"], rows));
}

/** @param {State} state */
export const attention = (state) => [stoppedRules(state), losses(state.status), adapters(state.status, true)];
