import { link, withParameters } from "../address.js";
import { call } from "../api.js";
import { h, show } from "../dom.js";
import { time } from "../format.js";
import { badge, card, empty, fieldsOf, messageOf, noRules, notice, pager, table, whole } from "../parts.js";
import { chart } from "./chart.js";
import { Question, questionOf } from "./question.js";

/** @import { Entry, Found, View } from "../types.js" */

const pageSize = 50;
/** A search or a count costs more than a look at the newest, so it is repeated only this often. */
const refreshMillis = 5000;

/**
 * @param {string} text
 * @param {string} tone
 * @param {string} title
 */
const tag = (text, tone, title) => h("span", { title }, badge(text, tone));

/** @param {Entry} entry */
function row({ value, excerpt, withdrawn }) {
  const id = value?.["@id"] ?? excerpt?.match(/"@id":"(\w+)"/)?.[1];
  const why = id && h("a", { href: link("why", { id }) }, "Why");
  const isWithdrawn = withdrawn && tag("withdrawn", "warn", "A late event has shown it to be wrong");
  if (!value) return ["–", whole(badge("too long to show", "plain"), isWithdrawn), h("pre", {}, `${excerpt}…`), why];
  return [
    whole(time(value["@time"] ?? null)),
    whole(
      h(withdrawn ? "s" : "strong", {}, String(value["@type"])),
      " ",
      value["@partial"] && tag("partial", "warn", "May be affected by events or state that were lost"),
      value["@remove"] && badge("remove", "plain"),
      value["@late"] && tag("late", "plain", "Found when a late event came"),
      isWithdrawn,
    ),
    fieldsOf(value, (field, text) => link("detections", { field, value: text })),
    why,
  ];
}

/**
 * @param {Found} found
 * @param {URLSearchParams} parameters
 */
function results({ records, next, gone = [] }, parameters) {
  const question = Object.fromEntries(parameters);
  let none = empty("No detections yet", "They appear here as they are committed.");
  if (next) none = empty("None so far", "The search goes on with the older ones.");
  else if (question.before) none = empty("No older detection matches");
  else if (parameters.size) none = empty("No detection matches", "All that are retained were searched. A value must match exactly.");
  return [
    ...gone.map((site) => notice("warn", `The detections at ${site}, a former control site, cannot be read.`)),
    records.length ? table(["Event time (UTC)", "Rule", "Fields", ""], records.map(row), true) : none,
    pager("detections", question, next),
  ];
}

/** @returns {View} */
export function detectionsView() {
  const question = new Question("detections", "Search", false);
  const pause = h("button", { type: "button", "aria-pressed": "false" }, "Pause");
  const rates = h("div", { class: "stack" });
  const list = h("div", { class: "stack" });
  const tools = h("div", { class: "toolbar" }, h("a", { href: link("detections") }, "Clear the search"), pause);
  let paused = false;
  let shown = { address: "", at: 0, detections: -1 };

  /** @param {URLSearchParams} parameters */
  async function search(parameters) {
    const path = withParameters("detections/search", { ...questionOf(parameters), before: parameters.get("before"), limit: pageSize });
    try {
      show(list, ...results(await call(path), parameters));
    } catch (error) {
      show(list, notice("bad", `The search failed: ${messageOf(error)}`));
    }
  }

  /** @param {URLSearchParams} parameters */
  async function count(parameters) {
    const { from, to } = questionOf(parameters);
    try {
      show(rates, chart(await call(withParameters("detections/rates", { from, to })), parameters));
    } catch (error) {
      show(rates, notice("bad", `There are no rates: ${messageOf(error)}`));
    }
  }

  pause.addEventListener("click", () => {
    paused = !paused;
    pause.setAttribute("aria-pressed", String(paused));
    show(pause, paused ? "Resume" : "Pause");
  });
  return {
    root: h(
      "div",
      { class: "stack" },
      card("Search", "over all that is retained", question.root),
      rates,
      card("Newest first", tools, list),
    ),
    async update({ status, plan }, parameters) {
      if (!plan) return show(list, noRules());
      question.update(parameters, plan);
      const address = String(parameters);
      const isNew = address !== shown.address;
      if (paused && !isNew) return;
      if (isNew || status.now - shown.at >= refreshMillis) {
        shown = { address, at: status.now, detections: status.detections };
        await Promise.all([search(parameters), count(parameters)]);
      } else if (!address && status.detections !== shown.detections) {
        shown.detections = status.detections;
        await search(parameters);
      }
    },
  };
}
