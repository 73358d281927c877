import assert from "node:assert/strict";
import { test } from "node:test";
import { difference } from "../page/difference.js";

test("a difference has both texts, and changes no more than it must", () => {
  const lines = (/** @type {string} */ letters) => [...letters].join("\n");
  for (const [before, after, kept] of /** @type {const} */ ([
    ["", "ab", 0],
    ["ab", "", 0],
    ["aa", "aaa", 2],
    ["abcabba", "cbabac", 4],
    ["xaby", "xbay", 3],
  ])) {
    const found = difference(lines(before), lines(after));
    const without = (/** @type {string} */ left) => found.flatMap(({ kind, text }) => (kind === left ? [] : text)).join("");
    assert.deepEqual([without("added"), without("removed"), found.filter(({ kind }) => kind === "kept").length], [before, after, kept]);
  }
});
