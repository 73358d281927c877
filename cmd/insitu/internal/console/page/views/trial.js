// Shows what an edit would have changed in recent history.

import { h } from "../dom.js";
import { count, counted, time } from "../format.js";
import { card, empty, fieldsOf, notice, quiet, table, whole } from "../parts.js";

/** @import { Trial } from "../types.js" */

/**
 * @param {string} title
 * @param {Trial["added"]} listed
 * @param {number} total
 */
function alerts(title, listed, total) {
  const rows = listed.map((alert) => [whole(time(alert["@time"])), h("strong", {}, String(alert["@type"])), fieldsOf(alert)]);
  const aside = total > rows.length ? `the first ${count(rows.length)} of ${count(total)}` : null;
  return total > 0 && card(title, aside, table(["Event time (UTC)", "Rule", "Fields"], rows, true));
}

/** @param {Trial} trial */
export function tried({ from, to, events, rules, added, lost, notes }) {
  const total = (/** @type {"added" | "lost"} */ kind) => rules.reduce((n, rule) => n + rule[kind], 0);
  const rows = rules.map((rule) => [h("strong", {}, rule.name), ...[rule.before, rule.after, rule.added, rule.lost].map(count)]);
  return [
    card(
      `It adds ${counted(total("added"), "alert")} and loses ${count(total("lost"))}`,
      `${counted(events, "event")} from ${time(from)} to ${time(to)} UTC`,
      ...notes.map((note) => notice("warn", note)),
      rows.length ? table(["Rule", "Live rules #", "Your edit #", "Added #", "Lost #"], rows) : empty("Neither gives an alert"),
      h("p", { class: "small" }, quiet("Both start with empty windows and tables. An alert whose fields change is lost, and added anew.")),
    ),
    alerts("Added alerts", added, total("added")),
    alerts("Lost alerts", lost, total("lost")),
  ];
}
