// The pieces that views are made of.

import { link } from "./address.js";
import { h } from "./dom.js";
import { field } from "./format.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Fate, Labels, Status } from "./types.js"
 */

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} body
 */
export function card(title, aside, ...body) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), aside && h("span", { class: "quiet small" }, aside));
  return h("section", { class: "card", "aria-label": title }, head, ...body);
}

/**
 * A heading that ends in # is that of a column of numbers.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {boolean} [flows] On a narrow screen each row then flows as text, with no headings. Its cells must speak for themselves.
 */
export function table(headings, rows, flows) {
  const kinds = headings.map((heading) => ({ class: heading.endsWith(" #") ? "number" : undefined }));
  const head = h("tr", {}, ...headings.map((heading, i) => h("th", kinds[i], heading.replace(/ #$/, ""))));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, i) => h("td", kinds[i], cell))));
  return h("div", { class: "scroll" }, h("table", { class: flows && "flows" }, h("thead", {}, head), h("tbody", {}, ...body)));
}

/**
 * @param {string} text
 * @param {string} [tone] A state, a strategy and a fate each have their own.
 */
export const badge = (text, tone = text) => h("span", { class: `badge ${tone}` }, text);

/**
 * @param {"good" | "warn" | "bad" | "plain"} tone
 * @param {Child[]} body
 */
export const notice = (tone, ...body) => h("div", { class: `notice ${tone}` }, ...body);

/** @param {Child[]} body */
export const quiet = (...body) => h("span", { class: "quiet" }, ...body);

/** @param {Child[]} body Kept on one line. */
export const whole = (...body) => h("span", { class: "whole" }, ...body);

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), ...advice);

export function noRules() {
  const advice = ["Write some in the ", h("a", { href: "#rules" }, "rule editor"), ", or run "];
  return empty("No rules have been applied", ...advice, h("code", {}, "insitu apply"), ".");
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {Status} status */
export const readOnly = ({ may_change }) =>
  !may_change && notice("plain", "Your token only reads. To change something, sign out and give the other one.");

const envelope = ["@type", "@time", "@id", "@partial", "@remove", "@late"];

/**
 * @param {Record<string, unknown>} record An event or a detection.
 * @param {(field: string, value: string) => string} [linkOf] Gives the address that a value leads to.
 */
export function fieldsOf(record, linkOf) {
  const fields = Object.entries(record)
    .filter(([name]) => !envelope.includes(name))
    .map(([name, content]) => {
      const value = h("code", {}, field(content));
      const title = "Find the detections with this value";
      return h("span", {}, quiet(`${name} `), linkOf ? h("a", { href: linkOf(name, field(content)), title }, value) : value);
    });
  return h("div", { class: "fields" }, ...fields);
}

/**
 * @param {string} view
 * @param {Record<string, string>} parameters Those of the page that is shown.
 * @param {string | number | undefined} older Where the next page begins, if there is one.
 */
export function pager(view, parameters, older) {
  const newest = parameters.before && h("a", { href: link(view, { ...parameters, before: null }) }, "Newest");
  const next = older && h("a", { class: "apart", href: link(view, { ...parameters, before: older }) }, "Older");
  return Boolean(newest || next) && h("div", { class: "toolbar pager" }, newest, next || null);
}

/**
 * Shows a statement that has no name by its first words.
 * @param {string} name
 * @param {Labels} labels
 */
export const nameOf = (name, labels) => (Object.hasOwn(labels, name) ? h("code", { title: name }, labels[name]) : h("strong", {}, name));

/**
 * @param {Fate[]} fates
 * @param {Labels} labels
 * @param {Labels} formerLabels Those of the version before.
 */
export function fatesOf(fates, labels, formerLabels) {
  const rows = fates
    .filter(({ fate }) => fate !== "kept")
    .map(({ name, fate, reason }) => [nameOf(name, fate === "removed" ? formerLabels : labels), badge(fate), quiet(reason)]);
  return rows.length > 0 && table(["Changed", "Its state", "Why"], rows);
}
