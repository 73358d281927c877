// Polls the deployment's status, and shows the view that the address names.

import { here, link } from "./address.js";
import { call, forgetToken, hasToken, Refusal, setToken } from "./api.js";
import { h, show } from "./dom.js";
import { counted } from "./format.js";
import { badge, messageOf, notice, quiet } from "./parts.js";
import { Rates } from "./rates.js";
import { detectionsView } from "./views/detections.js";
import { lettersView } from "./views/letters.js";
import { overviewView } from "./views/overview.js";
import { planView } from "./views/plan.js";
import { queryView } from "./views/query.js";
import { rulesView } from "./views/rules.js";
import { sitesView } from "./views/sites.js";
import { versionsView } from "./views/versions.js";
import { whyView } from "./views/why.js";

/** @import { State, Status, View } from "./types.js" */

const pollMillis = 1000;

/**
 * @param {string} title
 * @param {() => View} make
 */
const tab = (title, make) => ({ title, make, view: make(), name: title.toLowerCase().replace(" ", "-"), busy: false, failure: "" });

const home = tab("Overview", overviewView);
const tabs = [
  home,
  tab("Detections", detectionsView),
  tab("Why", whyView),
  tab("Sites", sitesView),
  tab("Dead letters", lettersView),
  tab("Plan", planView),
  tab("Versions", versionsView),
  tab("Rules", rulesView),
  tab("Query", queryView),
];

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const current = () => tabs.find(({ name }) => name === here().view) ?? home;

let rates = new Rates();
/** @type {?State} */
let state = null;
/** How many tokens have been given since one was last taken. */
let tries = 0;

/** A view that waits for a slow site holds up neither the status nor the other views. */
async function updateView() {
  const shown = current();
  if (!state || shown.busy) return;
  const address = location.hash;
  shown.busy = true;
  try {
    await shown.view.update(state, here().parameters);
    shown.failure = "";
  } catch (error) {
    shown.failure = messageOf(error);
  }
  shown.busy = false;
  if (address !== location.hash) updateView();
}

function navigate() {
  const shown = current();
  const links = tabs.map((t) => h("a", { class: "view-link", href: link(t.name), "aria-current": t === shown && "page" }, t.title));
  show(element("views"), ...links);
  show(element("title"), shown.title);
  if (!shown.view.root.isConnected) element("view").replaceChildren(shown.view.root);
  updateView();
}

/** Forgets all that is known of a deployment, whose place another with the same name has taken. */
function startAnew() {
  state = null;
  rates = new Rates();
  for (const own of tabs.filter(({ view }) => !view.keepsEdits)) own.view = own.make();
  navigate();
}

/** @param {string} alarm A command that ends it is set apart, so that a click selects all of that. */
function withCommand(alarm) {
  const [, words, command] = alarm.match(/^(.*: start )(insitu site .*)$/s) ?? [];
  return command ? [words, h("code", { class: "command" }, command)] : [alarm];
}

/** @param {Status} status */
function showHealth({ name, version, problems, may_change }) {
  const verdict = problems.length ? badge(counted(problems.length, "problem"), "bad") : badge("healthy", "good");
  const { failure } = current();
  const alarms = [...(version ? problems : []), ...(failure ? [`This view is out of date: ${failure}`] : [])];
  show(
    element("health"),
    h("strong", {}, name),
    version > 0 && quiet(`version ${version}`),
    version ? verdict : badge("no rules", "plain"),
    !may_change && badge("read only", "plain"),
  );
  show(element("alarms"), ...alarms.map((alarm) => notice("bad", ...withCommand(alarm))));
  document.title = `${version && problems.length ? "⚠ " : ""}${name} · insitu`;
}

/** @param {unknown} error */
function showFailure(error) {
  const locked = error instanceof Refusal && error.code === 401;
  const cause =
    error instanceof Refusal ? error.message : "The controller does not answer. The sites do not need it, and this page keeps trying.";
  const wasLocked = !element("sign-in").hidden;
  element("sign-in").hidden = !locked;
  element("sign-out").hidden = true;
  if (locked && !wasLocked) element("token").focus();
  element("view").hidden = locked || !state;
  element("view").className = "stale";
  show(element("health"), locked ? badge("locked", "plain") : badge("offline", "bad"));
  const wrong = tries > 1 ? `That is not the token either. You have tried ${tries}.` : "That is not the token.";
  show(element("alarms"), locked ? hasToken() && notice("bad", wrong) : notice("bad", cause));
}

async function poll() {
  try {
    /** @type {Status} */
    const status = await call("status");
    if (state?.status.began && state.status.began !== status.began) startAnew();
    const known = state?.plan?.version === status.version;
    const plan = known ? (state?.plan ?? null) : status.version ? await call("plan") : null;
    rates.add(status);
    state = { status, plan, rates };
    tries = 0;
    element("sign-in").hidden = true;
    element("sign-out").hidden = !hasToken();
    element("view").hidden = false;
    element("view").className = "";
    showHealth(status);
    updateView();
  } catch (error) {
    showFailure(error);
  }
}

element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (element("token"));
  setToken(input.value.trim());
  input.value = "";
  input.focus();
  tries++;
  poll();
});
element("sign-out").addEventListener("click", () => {
  forgetToken();
  poll();
});
addEventListener("hashchange", navigate);
navigate();
for (;;) {
  if (!document.hidden) await poll();
  await new Promise((resume) => setTimeout(resume, pollMillis));
}
