// Calls the REST API. Paths are relative, so that a proxy can serve the console under any prefix.

/** @import { Problem } from "./types.js" */

const tokenKey = "insitu-token";

/** A little longer than the server waits for its brokers. */
const patience = 35_000;

export class Refusal extends Error {
  /**
   * @param {number} code The HTTP status.
   * @param {{error: string, problems?: Problem[]}} body
   */
  constructor(code, body) {
    super(body.error);
    this.code = code;
    this.problems = body.problems ?? [];
  }
}

/** @param {string} token */
export const setToken = (token) => sessionStorage.setItem(tokenKey, token);

export const forgetToken = () => sessionStorage.removeItem(tokenKey);

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;

/**
 * Keeps the digits of a long that a double would round, in the events and rows that people read.
 * @param {string} key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(key, value, context) {
  const rounds = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return rounds && !["mark", "drained", "cutover", "retired"].includes(key) ? context?.source : value;
}

/**
 * Takes the place of the browser's own words, such as "Failed to fetch".
 * @returns {never}
 */
function noAnswer() {
  throw new Error("the controller does not answer");
}

/**
 * Gets a path or, given a body, posts to it.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(path, body) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(tokenKey)}`);
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal: AbortSignal.timeout(patience) };
  const response = await fetch(`api/v1/${path}`, request).catch(noAnswer);
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw new Refusal(response.status, { error: `the server answered ${response.status} ${response.statusText}` });
  }
  const answer = JSON.parse(await response.text().catch(noAnswer), keepDigits);
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}
