// Explains a detection, or what a rule did with the events that have some value.

import { link, withParameters } from "../address.js";
import { call } from "../api.js";
import { h, onButton, show } from "../dom.js";
import { counted, instant } from "../format.js";
import { badge, card, empty, fieldsOf, messageOf, noRules, notice, quiet, table, whole } from "../parts.js";
import { drawLanes, findingLabel, toneOf } from "./lanes.js";
import { Question, questionOf } from "./question.js";

/** @import { Explanation, Place, View } from "../types.js" */

/** @param {Place} place */
const where = ({ file, line, column }) => `${file}:${line}:${column}`;

/**
 * @param {Place | undefined} place
 * @param {string} sentence Which may quote it already.
 */
const quoted = (place, sentence) =>
  place && h("div", { class: "small" }, quiet(`${where(place)} `), !sentence.includes(place.text) && h("code", {}, place.text));

/** @param {Explanation} explanation */
function subject({ rule, version, place, detection }) {
  const origin = h("a", { href: link("versions", { version }) }, `version ${version}, ${where(place)}`);
  return card(
    detection ? `${rule} fired at ${instant(detection["@time"])} UTC` : `What ${rule} did`,
    origin,
    detection && fieldsOf(detection),
    h("pre", { class: "listing" }, place.text),
  );
}

/** @param {Explanation} explanation */
function findingsOf({ rule, findings }) {
  const rows = findings.map((finding, i) => [
    h("strong", {}, findingLabel(i)),
    badge(finding.kind, toneOf(finding.kind)),
    h(
      "div",
      { class: "prose" },
      finding.rule !== rule && finding.rule && quiet(`${finding.rule}: `),
      finding.text,
      quoted(finding.place, finding.text),
    ),
    finding.time !== undefined && whole(instant(finding.time)),
    (finding.events ?? []).map((number) => `#${number}`).join(" "),
  ]);
  return rows.length > 0 && card("Findings", null, table(["", "Kind", "What happened", "Time (UTC)", "Events"], rows, true));
}

/** @param {Explanation} explanation */
function eventsOf({ rule, events }) {
  const rows = events.map(({ number, site, time, type, record, derived_by, roles }) => [
    h("strong", {}, `#${number}`),
    whole(instant(time)),
    site || quiet("a timer"),
    h("div", { class: "prose" }, h("strong", {}, type), derived_by && quiet(` made by ${derived_by}`), fieldsOf(record)),
    h(
      "div",
      { class: "prose" },
      ...(roles ?? []).map((role) =>
        h("div", {}, role.text, role.rule !== rule && quiet(` in ${role.rule}`), quoted(role.place, role.text)),
      ),
    ),
  ]);
  const body = rows.length ? table(["", "Time (UTC)", "Site", "Event", "Its part"], rows, true) : empty("No event had a part in this");
  return card("Events", counted(rows.length, "event"), body);
}

/** @param {Explanation} answer */
function explained(answer) {
  const explanation = { ...answer, events: answer.events ?? [], findings: answer.findings ?? [] };
  const lanes = drawLanes(explanation);
  const legend = `a hollow event is derived${answer.detection ? ", and the line is the detection" : ""}`;
  return [
    ...(answer.notes ?? []).map((note) => notice("warn", note)),
    subject(explanation),
    lanes && card("Timeline", legend, lanes),
    findingsOf(explanation),
    eventsOf(explanation),
  ];
}

/** @returns {View} */
export function whyView() {
  const question = new Question("why", "Explain", true);
  const form = card("Why did a rule not fire?", "name it, and the events that you mean", question.root);
  const outcome = h("div", { class: "stack", "aria-live": "polite" });
  /** @type {?string} The address whose answer is shown. An explanation is costly, so it is asked for once. */
  let shown = null;
  const askAgain = () => {
    shown = null;
  };
  question.root.addEventListener("submit", askAgain);
  onButton(outcome, askAgain);

  /** @param {URLSearchParams} parameters */
  async function explain(parameters) {
    const id = parameters.get("id");
    if (!id && !parameters.has("rule")) {
      return show(
        outcome,
        empty("To see why a rule did fire", "open a row of the ", h("a", { href: link("detections") }, "detections"), "."),
      );
    }
    show(outcome, notice("plain", "Reading the sites' logs…"));
    try {
      show(outcome, ...explained(await call(withParameters("why", id ? { id } : questionOf(parameters)))));
    } catch (error) {
      show(
        outcome,
        notice("bad", `There is no explanation: ${messageOf(error)}`),
        h("p", {}, h("button", { type: "button" }, "Try again")),
      );
    }
  }

  return {
    root: h("div", { class: "stack" }, form, outcome),
    async update({ plan }, parameters) {
      form.hidden = !plan || parameters.has("id");
      if (!plan) return show(outcome, card("Explanations", null, noRules()));
      question.update(parameters, plan);
      if (shown === String(parameters)) return;
      shown = String(parameters);
      await explain(parameters);
    },
  };
}
