// Shows a version's files, and how they differ from those of the version before.

import { link } from "../address.js";
import { difference } from "../difference.js";
import { h } from "../dom.js";
import { count, counted } from "../format.js";
import { card, fatesOf, quiet } from "../parts.js";

/** @import { File, Rules, Version } from "../types.js" */

/** So many lines are shown on each side of a change, and so many at most. */
const context = 3;
const maxLines = 2000;
const signs = { kept: "  ", added: "+ ", removed: "− " };

/** @param {?Rules} rules */
const filesOf = (rules) => (rules ? [...rules.queries, ...(rules.network ? [rules.network] : [])] : []);

/**
 * @param {string} name
 * @param {string} before
 * @param {string} after
 */
function changes(name, before, after) {
  const lines = difference(before, after);
  const isNear = (/** @type {number} */ i) => lines.slice(Math.max(0, i - context), i + context + 1).some(({ kind }) => kind !== "kept");
  const drawn = lines.flatMap(({ kind, text }, i) => {
    if (isNear(i)) return [h("div", { class: `change ${kind}` }, signs[kind] + text)];
    return i === 0 || isNear(i - 1) ? [h("div", { class: "quiet" }, "  ⋯")] : [];
  });
  const more = drawn.length > maxLines && quiet(`and ${count(drawn.length - maxLines)} more lines`);
  return h("div", {}, h("strong", {}, name), h("pre", { class: "listing" }, ...drawn.slice(0, maxLines), more));
}

/**
 * @param {Version} version
 * @param {Rules} rules
 * @param {?Rules} base Those of the version that it was to follow.
 * @param {boolean} isLive
 */
export function listing(version, rules, base, isLive) {
  const [before, after] = [filesOf(base), filesOf(rules)];
  const textOf = (/** @type {File[]} */ files, /** @type {string} */ name) =>
    files.flatMap((file) => (file.name === name ? [file.text] : [])).join("\n");
  const changed = [...new Set([...after, ...before].map(({ name }) => name))].filter(
    (name) => textOf(before, name) !== textOf(after, name),
  );
  const back = !isLive && h("a", { href: link("rules", { from: rules.version }) }, "Go back to these rules");
  const whole = after.map(({ name, text }) =>
    h("details", { "data-key": `${rules.version}/${name}`, open: !base }, h("summary", {}, name), h("pre", { class: "listing" }, text)),
  );
  return [
    base &&
      card(
        `From version ${base.version} to version ${rules.version}`,
        version.reason,
        fatesOf(version.fates ?? [], rules.labels, base.labels),
        ...changed.map((name) => changes(name, textOf(before, name), textOf(after, name))),
        !changed.length && h("p", {}, quiet("The files are the same.")),
      ),
    card(`The files of version ${rules.version}`, counted(rules.shards, "shard"), ...whole, back && h("p", {}, back)),
  ];
}
