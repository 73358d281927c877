import { call } from "../api.js";
import { h, show } from "../dom.js";
import { field, time } from "../format.js";
import { badge, card, empty, noRules, quiet, table, whole } from "../parts.js";

/** @import { Entry, Records, View } from "../types.js" */

/** The page keeps the newest maxKept, and shows at most maxShown of those that match. */
const maxKept = 1000;
const maxShown = 200;
const envelope = ["@type", "@time", "@id", "@partial", "@remove", "@late"];

/**
 * @param {Entry} entry
 * @param {Set<unknown>} withdrawn the ids of those that no longer stand
 */
function row({ value, excerpt }, withdrawn) {
  if (!value) return ["–", badge("too long to show", "plain"), h("pre", {}, `${excerpt}…`)];
  const fields = Object.entries(value)
    .filter(([name]) => !envelope.includes(name))
    .map(([name, content]) => h("span", {}, quiet(`${name} `), h("code", {}, field(content))));
  const partial = h("span", { title: "May be affected by events or state that were lost" }, badge("partial", "warn"));
  return [
    whole(time(value["@time"] ?? null)),
    whole(
      h("strong", { title: `@id ${value["@id"]}` }, `${value["@type"]} `),
      value["@partial"] && partial,
      value["@remove"] && badge("remove", "plain"),
      value["@late"] && h("span", { title: "Found when a late event came" }, badge("late", "plain")),
      withdrawn.has(value["@id"]) && h("span", { title: "A late event has shown it to be wrong" }, badge("withdrawn", "warn")),
    ),
    h("div", { class: "fields" }, ...fields),
  ];
}

/** @returns {View} */
export function detectionsView() {
  const filter = h("input", { type: "search", placeholder: "Filter by rule or value", "aria-label": "Filter", size: 28 });
  const pause = h("button", { type: "button", "aria-pressed": "false" }, "Pause");
  const gap = h("span", { class: "quiet small apart" });
  const list = h("div");
  /** @type {Entry[]} Newest first. */
  let kept = [];
  let next = 0;
  let paused = false;

  function render() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = (/** @type {Entry} */ { value, excerpt }) =>
      Object.entries(value ?? { excerpt }).some(([name, content]) => name !== "@id" && field(content).toLowerCase().includes(wanted));
    const withdrawn = new Set(kept.flatMap(({ value }) => (value?.["@type"] === "@withdrawn" ? [value.of] : [])));
    const rows = kept
      .filter(matches)
      .slice(0, maxShown)
      .map((entry) => row(entry, withdrawn));
    if (rows.length) show(list, table(["Event time (UTC)", "Rule", "Fields"], rows));
    else if (kept.length) show(list, empty("None of the latest detections matches"));
    else show(list, empty("No detections yet", "They appear here as they are committed."));
  }

  filter.addEventListener("input", render);
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.setAttribute("aria-pressed", String(paused));
    show(pause, paused ? "Resume" : "Pause");
  });
  return {
    root: card("Latest detections", "newest first; insitu tail prints them all", h("div", { class: "toolbar" }, filter, pause, gap), list),
    async update({ plan }) {
      if (!plan) return show(list, noRules());
      if (paused) return;
      /** @type {Records} */
      const news = await call(`detections?from=${next}&limit=${maxShown}`);
      if (paused) return;
      show(gap, news.skipped && next > 0 && "More came than are shown");
      kept = [...news.records.reverse(), ...(news.next < next ? [] : kept)].slice(0, maxKept);
      next = news.next;
      render();
    },
  };
}
