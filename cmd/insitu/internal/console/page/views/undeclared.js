// The events that no rule has seen, since none declares their type.

import { h } from "../dom.js";
import { count, sum } from "../format.js";
import { card, quiet, table } from "../parts.js";

/** @import { Status } from "../types.js" */

/** @param {Status} status */
export function undeclared({ sites, version }) {
  const rows = sites.flatMap(({ name, skipped, undeclared = {} }) => {
    const named = Object.entries(undeclared).map(([type, n]) => [name, h("code", {}, type), count(n)]);
    const others = skipped - sum(Object.values(undeclared));
    return others > 0 ? [...named, [name, quiet("others"), count(others)]] : named;
  });
  const aside = `skipped by version ${version}; a type's name must match in case too`;
  return rows.length > 0 && card("Events of undeclared types", aside, table(["Site", "Type", "Events #"], rows));
}
