import { h, show, svg } from "../dom.js";
import { byteRate, count, duration, isTime, rate, size, sum, time } from "../format.js";
import { badge, card, noRules, quiet } from "../parts.js";
import { eventsAt } from "../rates.js";
import { attention } from "./attention.js";
import { drawNetwork } from "./network.js";

/** @import { Plan, Saving, State, Status, View } from "../types.js" */

/**
 * @param {string} label
 * @param {string} value
 * @param {string} detail
 */
function figure(label, value, detail) {
  const body = [h("p", { class: "quiet" }, label), h("p", { class: "large" }, value), h("p", { class: "quiet small" }, detail)];
  return h("div", { class: "card figure" }, ...body);
}

/** @param {State} state */
function figures({ status, rates }) {
  const flows = status.links.flatMap((link) => rates.bytes(link) ?? []);
  const skipped = sum(status.sites.map((site) => site.skipped));
  const [day, hour] = isTime(status.mark) ? time(status.mark).split(" ") : [];
  return h(
    "div",
    { class: "figures" },
    figure("Events", rate(rates.events()), `${count(sum(status.sites.map(eventsAt)))} in all`),
    figure("Detections", count(status.detections), rates.detections() === null ? "in all" : `${rate(rates.detections())} now`),
    figure("Between sites", byteRate(flows.length ? sum(flows) : null), `${size(sum(status.links.map((link) => link.bytes)))} in all`),
    status.clock === "wall" && isTime(status.mark)
      ? figure("Lag", duration(status.now - status.mark), `mark at ${hour} UTC`)
      : figure("Complete until", hour ?? "–", day ? `${day} UTC, in event time` : "time has not started"),
    figure(
      "Dead letters",
      count(sum(status.sites.map((site) => site.dead_letters))),
      skipped ? `and ${count(skipped)} of undeclared types` : "rejected records",
    ),
  );
}

/**
 * @param {string} title
 * @param {number} mine
 * @param {number} central
 * @param {(n: number) => string} write
 */
function comparison(title, mine, central, write) {
  const row = (/** @type {string} */ label, /** @type {number} */ value, /** @type {string} */ kind) => [
    quiet(label),
    svg(
      "svg",
      { class: "bar" },
      svg("rect", { class: kind, width: `${(100 * value) / (Math.max(mine, central) || 1)}%`, height: 10, rx: 3 }),
    ),
    h("span", { class: "number" }, write(value)),
  ];
  return [
    h("p", { class: "small" }, title),
    h("div", { class: "bars small" }, ...row("this plan", mine, "mine"), ...row("central", central, "other")),
  ];
}

/** @param {Saving} saving */
function measured({ bytes, watching, central, central_measured }) {
  const least = 1.05; // which rounds to more than 1
  const saves = bytes > 0 && central >= least * bytes;
  const sizes = central_measured ? "" : " The sizes of central's events are assumed; apply the rules with a sample to measure them.";
  return [
    h("p", { class: "large" }, saves ? `${(central / bytes).toFixed(1)} times fewer bytes` : "No saving at this load"),
    ...comparison("Measured over the last minute", bytes, central, byteRate),
    h("p", { class: "quiet small" }, `Watching takes ${byteRate(watching)} more.${sizes}`),
  ];
}

/**
 * @param {Status} status
 * @param {Plan} plan
 */
function saving(status, { estimate }) {
  return card(
    "Against centralising",
    `version ${status.version}`,
    ...(status.saving ? measured(status.saving) : [h("p", { class: "quiet" }, "No saving has been measured.")]),
    ...comparison("As the planner estimated", estimate.bytes, estimate.central, byteRate),
  );
}

/** @param {Status} status */
function holding({ held_by, versions }) {
  const changing = versions.filter((version) => version.state !== "live");
  return card(
    "What time is waiting for",
    h("a", { href: "#sites" }, "all tasks"),
    h("p", {}, held_by),
    ...changing.map(({ version, state, note }) => h("p", {}, badge(state), ` version ${version} `, quiet(note))),
  );
}

/** @returns {View} */
export function overviewView() {
  const root = h("div", { class: "stack" });
  return {
    root,
    update(state) {
      const { status, plan } = state;
      const side = plan ? h("div", { class: "stack" }, saving(status, plan), holding(status)) : h("div", { class: "card" }, noRules());
      const network = card("Network", "bytes counted on the sockets", drawNetwork(state));
      show(root, ...attention(state), figures(state), h("div", { class: "split" }, network, side));
    },
  };
}
