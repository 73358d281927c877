// Compares two texts, line by line.

/** @typedef {{kind: "kept" | "added" | "removed", text: string}} Line */

/** With more pairs of lines than this between the first change and the last, all of those count as changed. */
const maxPairs = 4_000_000;

/**
 * @param {Line["kind"]} kind
 * @param {string[]} texts
 * @returns {Line[]}
 */
const all = (kind, texts) => texts.map((text) => ({ kind, text }));

/**
 * Keeps the longest sequence of lines that both have.
 * @param {string[]} before
 * @param {string[]} after
 */
function align(before, after) {
  const width = after.length + 1;
  const lengths = new Uint16Array((before.length + 1) * width);
  const shared = (/** @type {number} */ i, /** @type {number} */ j) => lengths[i * width + j] ?? 0;
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      lengths[i * width + j] = before[i] === after[j] ? 1 + shared(i + 1, j + 1) : Math.max(shared(i + 1, j), shared(i, j + 1));
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < before.length && j < after.length) {
    const kind = before[i] === after[j] ? "kept" : shared(i + 1, j) >= shared(i, j + 1) ? "removed" : "added";
    lines.push({ kind, text: (kind === "added" ? after[j] : before[i]) ?? "" });
    if (kind !== "added") i++;
    if (kind !== "removed") j++;
  }
  return [...lines, ...all("removed", before.slice(i)), ...all("added", after.slice(j))];
}

/** @param {string} text */
const split = (text) => (text ? text.replace(/\n$/, "").split("\n") : []);

/**
 * @param {string} beforeText
 * @param {string} afterText
 */
export function difference(beforeText, afterText) {
  const [before, after] = [split(beforeText), split(afterText)];
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [old, fresh] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
  const middle = old.length * fresh.length > maxPairs ? [...all("removed", old), ...all("added", fresh)] : align(old, fresh);
  return [...all("kept", before.slice(0, head)), ...middle, ...all("kept", before.slice(before.length - tail))];
}
