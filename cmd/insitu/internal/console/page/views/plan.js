import { h, show } from "../dom.js";
import { byteRate, count, counted, duration } from "../format.js";
import { badge, card, empty, nameOf, noRules, quiet, table, whole } from "../parts.js";

/** @import { Channel, Plan, Statement, View } from "../types.js" */

/** A page with more rows than this would be slow, and no help. */
const maxStatements = 500;

/** @param {Statement} statement */
function why({ name, reason, alternatives }) {
  if (!alternatives.length) return reason;
  const others = alternatives.map((other) => h("li", {}, `Not ${other.strategy}: ${other.reason}`));
  return h("details", { "data-key": name }, h("summary", {}, reason), h("ul", {}, ...others));
}

/** @param {Plan} plan */
export function statementsOf({ statements, estimate, labels }) {
  const rows = statements
    .slice(0, maxStatements)
    .map((s) => [
      nameOf(s.name, labels),
      badge(s.strategy),
      whole(s.coordinator ?? quiet("each site")),
      byteRate(s.bytes),
      duration(s.latency),
      why(s),
    ]);
  const basis = estimate.sampled ? `measured on ${count(estimate.sampled)} records` : "estimates";
  const total = `About ${byteRate(estimate.bytes)} cross between sites, where centralising needs ${byteRate(estimate.central)} at best. These are ${basis}.`;
  return [
    table(["Statement", "Strategy", "Runs at", "Sends #", "Latency #", "Why"], rows, true),
    statements.length > maxStatements && h("p", {}, `${count(statements.length - maxStatements)} more are in the REST API's plan.`),
    h("p", { class: "quiet small" }, total),
  ];
}

/** @param {Channel} channel */
function cargoOf({ cargo, fields }) {
  const types = Object.entries(fields).map(([type, names]) => `${type}(${names.join(", ")})`);
  if (cargo === "reports") return "keys with a trigger or a violation";
  if (cargo === "requests") return "pull requests";
  if (cargo === "claims") return "claims: a short hash of each new key";
  if (cargo === "referrals") return "the homes of keys that are taken";
  if (cargo === "dispatches") return `away from home: ${types.join(", ")}`;
  if (cargo === "replies") return `on request: ${types.join(", ")}`;
  return cargo === "detections" ? cargo : types.join(", ") || "marks only";
}

/** @param {Plan} plan */
function channels({ links }) {
  const pairs = Map.groupBy(links, ({ from, to }) => `${from} → ${to}`);
  const rows = [...pairs.keys()].sort().map((pair) => {
    const cargoes = [...new Set(pairs.get(pair)?.map(cargoOf))];
    return [whole(pair), h("div", {}, ...cargoes.map((cargo) => h("div", {}, h("code", {}, cargo))))];
  });
  return card("What crosses between sites", null, rows.length ? table(["Link", "Carries"], rows) : empty("Nothing"));
}

/** @returns {View} */
export function planView() {
  const root = h("div", { class: "stack" });
  return {
    root,
    update({ plan }) {
      if (!plan) return show(root, card("Statements", null, noRules()));
      const facts = `version ${plan.version}, control site ${plan.control}, ${counted(plan.shards, "shard")}`;
      show(root, card("Statements", facts, ...statementsOf(plan)), channels(plan));
    },
  };
}
