// The address holds the view and what it shows, as in #detections?rule=Unpaid, so that it can be shared.

export function here() {
  const [view = "", ...rest] = location.hash.slice(1).split("?");
  return { view, parameters: new URLSearchParams(rest.join("?")) };
}

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

/**
 * Adds the parameters that are not empty.
 * @param {string} path
 * @param {Parameters} parameters
 */
export function withParameters(path, parameters) {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value || value === 0 ? [[name, String(value)]] : []));
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * @param {string} view
 * @param {Parameters} [parameters]
 */
export const link = (view, parameters = {}) => withParameters(`#${view}`, parameters);
