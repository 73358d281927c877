import { link } from "../address.js";
import { call, Refusal } from "../api.js";
import { h, show } from "../dom.js";
import { time } from "../format.js";
import { card, fatesOf, messageOf, notice, quiet, readOnly } from "../parts.js";
import { Draft, same } from "./draft.js";
import { statementsOf } from "./plan.js";
import { tried } from "./trial.js";

/**
 * @import { Child } from "../dom.js"
 * @import { Plan, Rules, State, Status, Version, View } from "../types.js"
 */

/** @type {Rules} */
const starter = {
  version: 0,
  base: 0,
  shards: 1,
  network: null,
  stores: [],
  labels: {},
  queries: [
    {
      name: "rules.epl",
      text: `// An example to start from: an order that is not paid within a minute, at any site.
create schema Ordered (id int);
create schema Paid (id int);

@name('Unpaid')
select o.id as id
from pattern [every o=Ordered -> (timer:interval(1 min) and not Paid(id = o.id))];
`,
    },
  ],
};

const spans = { "10 minutes": 10, hour: 60, "6 hours": 360, day: 1440 };

/** @param {Version} version */
const isPending = ({ state }) => state === "starting" || state === "holding";

/**
 * @param {Plan & {changed: boolean, removes: boolean}} plan
 * @param {?Plan} live
 * @param {boolean} prunes
 */
function preview(plan, live, prunes) {
  if (!plan.changed) return [notice("plain", `Version ${plan.version} has these rules already.`)];
  return [
    plan.removes && notice("warn", prunes ? "This removes rules." : "This removes rules, so applying it needs “Allow removals”."),
    card(`Dry run of version ${plan.version}`, plan.reason, fatesOf(plan.fates, plan.labels, live?.labels ?? {}), ...statementsOf(plan)),
  ];
}

/** @param {Version} version */
function progress(version) {
  const { version: number, state, note, cutover } = version;
  if (state === "aborted") return notice("bad", `Version ${number} was aborted, and the live one goes on: ${note}`);
  if (isPending(version)) return notice("warn", `Version ${number} is ${state}. `, quiet(note));
  return notice("good", `Version ${number} has taken over${cutover === null ? "" : `, from ${time(cutover)} UTC`}.`);
}

/**
 * Words a refusal for this page, which has buttons where the command has flags.
 * @param {unknown} error
 */
const causeOf = (error) =>
  messageOf(error)
    .replace(/: nothing was changed; .*--prune$/, "; if that is meant, tick “Allow removals”")
    .replace(/: nothing was changed; .*--base \d+$/, "");

/** @returns {View} */
export function rulesView() {
  const warm = h("input", { type: "checkbox", checked: "" });
  const prune = h("input", { type: "checkbox" });
  const options = Object.entries(spans).map(([name, value]) => h("option", { value, selected: value === 60 }, `the last ${name}`));
  const span = h("select", { "aria-label": "History to try" }, ...options);
  const tryOut = h("button", { type: "button" }, "Try on");
  const dryRun = h("button", { type: "button", title: "Ctrl+Enter" }, "Dry run");
  const apply = h("button", { type: "button", class: "primary" }, "Apply");
  const overrule = h("button", { type: "button", hidden: "" }, "Let mine replace them");
  const origin = h("span");
  const warnings = h("div", { class: "stack" });
  /** What has become of the version that was applied here. */
  const verdict = h("div", { class: "stack", "aria-live": "polite" });
  /** The answer to the last button, while the text and the options are those that it was for. */
  const outcome = h("div", { class: "stack", "aria-live": "polite" });
  const draft = new Draft({ changed, submitted: () => submit(true) });
  /** @type {?State} */
  let state = null;
  /** The rules that an edit would replace: those of a version that is starting, or else the live ones. */
  let newest = starter;
  /** When their deployment began, or -1 before they have been fetched. */
  let began = -1;
  /** The version that was applied here, until it has its verdict. */
  let awaited = 0;
  /** Counts the changes, so that the answer about an older text is dropped. */
  let revision = 0;
  let isBusy = false;

  function changed() {
    revision++;
    show(outcome);
    describe();
  }

  function describe() {
    const status = state?.status;
    const isEdited = !same(draft.files, newest.queries);
    const version = status?.versions.find((own) => own.version === newest.version);
    const name = `version ${newest.version}${version && isPending(version) ? ", which is starting" : ""}`;
    show(origin, newest.version ? `${isEdited ? "changed from" : "as in"} ${name}` : "nothing has been applied yet");
    const isOvertaken = isEdited && newest.version > draft.base.version && !same(draft.base.queries, newest.queries);
    const advice = `Version ${newest.version} has other rules than those you began from, so yours would undo them. `;
    const shows = h("a", { href: link("versions", { version: newest.version }) }, "See what it changed");
    show(warnings, status && readOnly(status), isOvertaken && notice("warn", advice, shows));
    overrule.hidden = !isOvertaken;
    draft.revert.disabled = !isEdited;
    dryRun.disabled = isBusy;
    tryOut.disabled = isBusy || !status?.version;
    apply.disabled = isBusy || !status?.may_change;
  }

  /**
   * @param {string} failure Begins the message of a refusal.
   * @param {() => Promise<Child[]>} ask
   */
  async function act(failure, ask) {
    const asked = revision;
    isBusy = true;
    describe();
    show(outcome, notice("plain", "Working…"));
    try {
      const answer = await ask();
      if (asked === revision) show(outcome, ...answer);
    } catch (error) {
      const isPlaced = error instanceof Refusal && error.problems.length > 0;
      if (isPlaced && asked === revision) draft.refuse(error);
      show(outcome, notice("bad", `${failure}: ${isPlaced ? "the rules have errors" : causeOf(error)}`));
    }
    isBusy = false;
    describe();
    (outcome.firstElementChild ?? verdict).scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  /** @param {boolean} dry */
  function submit(dry) {
    const queries = structuredClone(draft.files);
    const request = { queries, base: draft.base.version, warm: warm.checked, prune: prune.checked, dry_run: dry };
    return act(dry ? "There is no plan" : "Not applied", async () => {
      const plan = await call("apply", request);
      if (dry || !plan.changed) return preview(plan, state?.plan ?? null, request.prune);
      awaited = plan.version;
      draft.base = { version: plan.version, queries };
      prune.checked = false;
      show(verdict, notice("warn", `Version ${awaited} has been proposed.`));
      return [];
    });
  }

  /** @param {Status} status */
  async function follow(status) {
    const find = (/** @type {Version[]} */ versions) => versions.find(({ version }) => version === awaited);
    const version = find(status.versions) ?? find(await call("versions"));
    if (!version) return;
    show(verdict, progress(version));
    if (!isPending(version)) awaited = 0;
    // The text of a version that was aborted is an edit again, and must not give way to the live rules.
    if (version.state !== "aborted") return;
    /** @type {Rules} */
    const aborted = await call(`rules?version=${version.version}`);
    draft.base = await call(`rules?version=${aborted.base}`);
  }

  /** @param {Status} status */
  function noteRestart(status) {
    if (began <= 0 || began === status.began) return;
    // The numbers are those of a deployment that is gone.
    draft.forgetVersions();
    awaited = 0;
    show(verdict);
    changed();
  }

  /** @param {Status} status */
  async function fetchNewest(status) {
    const version = status.versions.find(isPending)?.version ?? status.version;
    if (version === newest.version && began === status.began) return;
    /** @type {Rules} */
    const rules = version ? await call(`rules?version=${version}`) : starter;
    const isFirstLook = began < 0 || !newest.version;
    began = status.began;
    newest = rules;
    if (same(draft.files, rules.queries) || same(draft.base.queries, rules.queries)) draft.base = rules;
    else if (!draft.isEdited && !awaited) {
      draft.begin(rules);
      show(
        verdict,
        !isFirstLook && version > 0 && notice("plain", `The rules have been changed elsewhere. These are those of version ${version}.`),
      );
    } else changed(); // a dry run or a trial was against other rules
  }

  /** @param {string} version */
  async function goBack(version) {
    history.replaceState(null, "", link("rules"));
    /** @type {Rules} */
    const rules = await call(`rules?version=${encodeURIComponent(version)}`);
    draft.replace(rules.queries, newest);
    show(verdict, notice("plain", `These are the rules of version ${rules.version}. Apply them to go back.`));
  }

  draft.revert.addEventListener("click", () => draft.replace(newest.queries, newest));
  overrule.addEventListener("click", () => {
    draft.base = newest;
    changed();
  });
  for (const option of [warm, prune, span]) option.addEventListener("change", changed);
  tryOut.addEventListener("click", () =>
    act("It could not be tried", async () => tried(await call("try", { queries: draft.files, minutes: Number(span.value) }))),
  );
  dryRun.addEventListener("click", () => submit(true));
  apply.addEventListener("click", () => submit(false));
  addEventListener("beforeunload", (event) => draft.isEdited && event.preventDefault());
  const actions = h(
    "div",
    { class: "toolbar" },
    h("label", { title: "Start changed and added rules with the state that they would have had" }, warm, " Warm from history"),
    h("label", {}, prune, " Allow removals"),
    h("span", { class: "toolbar apart" }, tryOut, span),
    overrule,
    dryRun,
    apply,
  );
  return {
    root: h("div", { class: "stack" }, card("Rule set", origin, warnings, draft.root, actions), verdict, outcome),
    keepsEdits: true,
    async update(next, parameters) {
      state = next;
      noteRestart(next.status);
      if (awaited) await follow(next.status);
      await fetchNewest(next.status);
      const from = parameters.get("from");
      if (from) await goBack(from);
      describe();
    },
  };
}
