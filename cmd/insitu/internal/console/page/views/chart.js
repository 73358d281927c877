// Draws how many detections each rule has had over time.

import { link } from "../address.js";
import { h, svg } from "../dom.js";
import { count, counted, duration, sum, time } from "../format.js";
import { card, quiet } from "../parts.js";

/** @import { RuleRates } from "../types.js" */

const maxDrawn = 10;
const height = 30;
/** With fewer steps than this, the bars do not grow any wider. */
const leastSteps = 24;

/**
 * @param {RuleRates} rates
 * @param {RuleRates["rules"][number]} rule
 * @param {Record<string, string>} question
 */
function bars({ from, step }, { name, counts }, question) {
  const most = Math.max(...counts);
  const width = 100 / Math.max(counts.length, leastSteps);
  const drawn = counts.map((n, i) => {
    const start = from + i * step;
    const own = Math.max(2, (height * n) / most);
    return (
      n > 0 &&
      svg(
        "a",
        { href: link("detections", { ...question, rule: name, from: start, to: start + step }), tabindex: -1 },
        svg("title", {}, `${counted(n, "detection")} from ${time(start)}`),
        svg("rect", { class: "mine", x: `${i * width}%`, y: height - own, width: `${0.85 * width}%`, height: own }),
      )
    );
  });
  return svg("svg", { class: "rate-bars", height, role: "img", "aria-label": `${name}: at most ${count(most)} in a step` }, ...drawn);
}

/**
 * @param {RuleRates} rates
 * @param {URLSearchParams} parameters
 */
export function chart(rates, parameters) {
  const { before: _, ...question } = Object.fromEntries(parameters);
  const rules = rates.rules.filter(({ name }) => !question.rule || name === question.rule).sort((a, b) => sum(b.counts) - sum(a.counts));
  const steps = Math.max(rules[0]?.counts.length ?? 0, leastSteps);
  const rows = rules
    .slice(0, maxDrawn)
    .flatMap((rule) => [
      h("a", { href: link("detections", { ...question, rule: rule.name }) }, rule.name),
      bars(rates, rule, question),
      h("span", { class: "number" }, count(sum(rule.counts))),
    ]);
  const axis = h(
    "div",
    { class: "axis quiet small" },
    h("span", {}, time(rates.from)),
    h("span", {}, time(rates.from + steps * rates.step)),
  );
  return (
    rules.length > 0 &&
    card(
      "Rate of each rule",
      `a bar is ${duration(rates.step)}, of all values; each rule has its own scale`,
      h("div", { class: "bars rates" }, ...rows, h("span"), axis),
      rules.length > maxDrawn && h("p", {}, quiet(`${counted(rules.length - maxDrawn, "rule")} with fewer can be searched for by name.`)),
      !rates.complete && h("p", {}, quiet("The oldest detections are not counted, since they are not in the index.")),
    )
  );
}
