// Writes numbers and times for people. Times are UTC, as in insitu status.

const whole = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en-GB", { maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export const short = (n) => rounded.format(n);

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let unit = 0;
  while (bytes / 1000 ** unit >= 999.5 && unit < units.length - 1) unit++;
  return `${short(bytes / 1000 ** unit)} ${units[unit]}`;
}

/** @param {?number} bytes */
export const byteRate = (bytes) => (bytes === null ? "–" : `${size(bytes)}/s`);

/** @param {?number} n */
export const rate = (n) => (n === null ? "–" : `${n >= 100 ? count(n) : short(Math.round(n * 10) / 10)}/s`);

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, millis) / 1000;
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  if (seconds < 100 * 60) return `${count(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${short(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

/**
 * Tells an instant from the marks that stand for the start and the end of time.
 * @param {?number} mark
 * @returns {mark is number}
 */
export const isTime = (mark) => mark !== null && Math.abs(mark) <= 8.64e15;

/** @param {?number} mark */
export function time(mark) {
  if (mark === null) return "–";
  if (!isTime(mark)) return Number(mark) < 0 ? "the start" : "the end";
  return new Date(mark).toISOString().slice(0, -5).replace("T", " ");
}

/** @param {number} millis Written with its milliseconds, if it has any. */
export const instant = (millis) =>
  isTime(millis) && millis % 1000 ? `${time(millis)}${new Date(millis).toISOString().slice(-5, -1)}` : time(millis);

/** @param {unknown} value A field of an event. */
export const field = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);
