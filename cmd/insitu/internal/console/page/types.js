// What the page uses of the schemas in openapi.yaml, and what its views have in common.

/**
 * @typedef {{name: string, text: string}} File
 * @typedef {{file: string, line: number, column: number, message: string}} Problem
 * @typedef {{name: string, fate: string, reason: string}} Fate
 * @typedef {{events: number, pushed: number, pulls: number, faults: number}} Counts
 * @typedef {{name: string, version: number, state: string, mark: ?number, drained: ?number, counts: Counts,
 *   lag: number, state_size: number, waiting: string, loss?: number}} Task
 * @typedef {{role: string, name: string, state: string, cause?: string}} Adapter
 * @typedef {{name: string, since: ?number, cause: string, tasks: string[]}} StoppedRule
 * @typedef {{name: string, problem?: string, events: Record<string, number>, dead_letters: number, tasks: Task[],
 *   adapters?: Adapter[], skipped: number, undeclared?: Record<string, number>}} Site
 * @typedef {{from: string, to: string, bytes: number}} Link
 * @typedef {{bytes: number, watching: number, central: number, central_measured: boolean}} Saving
 * @typedef {{name: string, strategy: string, coordinator: ?string, bytes: number, latency: number, reason: string,
 *   alternatives: {strategy: string, reason: string}[]}} Statement
 * @typedef {{version: number, state: string, proposed: number, cutover: ?number, retired: ?number, reason: string,
 *   note: string, fates?: Fate[], statements?: Statement[]}} Version
 * @typedef {{name: string, version: number, control: string, mark: ?number, detections: number, held_by: string,
 *   sites: Site[], links: Link[], versions: Version[], now: number, clock: string, problems: string[],
 *   stopped?: StoppedRule[], saving?: Saving, began: number, may_change: boolean, config_flag: string}} Status
 * @typedef {Record<string, string>} Labels
 * @typedef {{from: string, to: string, cargo: string, fields: Record<string, string[]>}} Channel
 * @typedef {{version: number, reason: string, control: string, shards: number, fates: Fate[], statements: Statement[],
 *   links: Channel[], estimate: {bytes: number, central: number, sampled: number}, labels: Labels}} Plan
 * @typedef {{version: number, base: number, queries: File[], network: ?File, shards: number, stores: string[], labels: Labels}} Rules
 * @typedef {{offset: number, written: number, value?: Record<string, any>, excerpt?: string, withdrawn?: boolean, resent?: boolean}} Entry
 * @typedef {{records: Entry[], next: number, skipped: boolean, older?: number}} Records
 * @typedef {{records: Entry[], next?: string, gone?: string[]}} Found
 * @typedef {{from: number, step: number, rules: {name: string, counts: number[]}[], complete: boolean}} RuleRates
 * @typedef {{offset: number, sent: boolean, reason?: string}} Sending
 * @typedef {{name: string, before: number, after: number, added: number, lost: number}} TriedRule
 * @typedef {{from: number, to: number, events: number, rules: TriedRule[], added: Record<string, any>[],
 *   lost: Record<string, any>[], notes: string[]}} Trial
 * @typedef {{file: string, line: number, column: number, text: string}} Place
 * @typedef {{number: number, site: string, time: number, type: string, record: Record<string, unknown>, derived_by?: string,
 *   roles?: {rule: string, text: string, place?: Place}[]}} Evidence
 * @typedef {{kind: string, rule: string, time?: number, text: string, place?: Place, events?: number[]}} Finding
 * @typedef {{rule: string, version: number, place: Place, detection?: Record<string, any>, events: Evidence[],
 *   findings: Finding[], notes?: string[]}} Explanation
 * @typedef {{task: string, mark: number, columns: string[], rows: Record<string, unknown>[], total: number, behind?: string}} Answer
 */

/**
 * @typedef {object} State What is known at one poll.
 * @property {Status} status
 * @property {?Plan} plan Null until rules have been applied.
 * @property {import("./rates.js").Rates} rates
 *
 * @typedef {object} View
 * @property {HTMLElement} root
 * @property {(state: State, parameters: URLSearchParams) => void | Promise<void>} update Called at each poll while the view is
 *   shown, and when the address changes, one call at a time.
 * @property {boolean} [keepsEdits] Set if it is to outlast its deployment. Any other view is then made anew.
 */

export {};
