import { link, withParameters } from "../address.js";
import { call, Refusal } from "../api.js";
import { h, onButton, show } from "../dom.js";
import { count, counted, time } from "../format.js";
import { badge, card, empty, messageOf, noRules, notice, pager, quiet, readOnly, whole } from "../parts.js";
import { undeclared } from "./undeclared.js";

/** @import { Entry, Records, Sending, Site, View } from "../types.js" */

const pageSize = 25;
const forbidden = 403;

/**
 * @param {Entry} entry
 * @param {string} site
 * @param {boolean} mayChange
 */
function letter({ offset, written, value, excerpt, resent }, site, mayChange) {
  const reason = value ? String(value.reason) : "too long to show whole";
  const summary = h("summary", {}, whole(quiet(time(written))), " ", resent && badge("sent again", "good"), " ", reason);
  const item = h("details", { class: "letter", "data-key": `${site}/${offset}`, "data-offset": offset }, summary);
  if (!value) {
    item.append(h("pre", {}, `${excerpt}…`));
    return item;
  }
  const { topic, partition, offset: place } = value.origin ?? {};
  const record = value.record_base64
    ? h("pre", {}, `in base64: ${value.record_base64}`)
    : h("textarea", { "aria-label": "Record", rows: 3, spellcheck: "false", readonly: resent || !mayChange }, value.record);
  const send = h("button", { type: "button", value: offset, disabled: resent || !mayChange }, "Send again");
  const origin = quiet(place >= 0 ? `from ${topic}, partition ${partition}, offset ${place}` : `from ${topic}`);
  item.append(record, h("div", { class: "toolbar" }, send, origin));
  return item;
}

/** @returns {View} */
export function lettersView() {
  const filter = h("input", { type: "search", placeholder: "Reason or record", "aria-label": "Filter", size: 20 });
  const sites = h("div", { class: "toolbar" });
  const form = h("form", { class: "toolbar apart" }, filter, h("button", { type: "submit" }, "Filter"));
  const news = h("div", { class: "stack", "aria-live": "polite" });
  const outcome = h("div", { class: "stack", "aria-live": "polite" });
  const list = h("div");
  const types = h("div", { class: "stack" });
  /** What is on the page. */
  let shown = { address: "", site: "", rejected: -1, mayChange: false };
  /** @type {Records} */
  let page = { records: [], next: 0, skipped: false };

  /** @param {URLSearchParams} parameters */
  function render(parameters) {
    const { site, mayChange } = shown;
    let none = empty("No record has been rejected", "One that is malformed or too old appears here, with the reason.");
    if (page.older) none = empty("None so far", "The search goes on with the older ones.");
    else if (parameters.has("contains")) none = empty("No dead letter matches");
    const letters = page.records.toReversed().map((entry) => letter(entry, site, mayChange));
    show(list, ...(letters.length ? letters : [none]), pager("dead-letters", { ...Object.fromEntries(parameters), site }, page.older));
  }

  /** @param {string} offset */
  async function send(offset) {
    const entry = page.records.find((own) => own.offset === Number(offset));
    const editor = list.querySelector(`[data-offset="${Number(offset)}"] textarea`);
    // A textarea changes line ends, so a record that has not been mended goes as it is stored.
    const record = editor instanceof HTMLTextAreaElement && editor.value !== editor.defaultValue ? editor.value : undefined;
    try {
      /** @type {{letters: Sending[]}} */
      const { letters } = await call(`sites/${encodeURIComponent(shown.site)}/resend`, { letters: [{ offset: Number(offset), record }] });
      if (!letters[0]?.sent) throw new Error(letters[0]?.reason);
      if (entry) entry.resent = true;
      show(outcome, notice("good", "It has been sent, with its own time. If it is rejected again, it gets a new letter."));
      render(new URLSearchParams(shown.address));
    } catch (error) {
      show(outcome, notice("bad", `Not sent: ${messageOf(error)}`));
    }
    outcome.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Site[]} all
   * @param {Site} chosen
   */
  function showSites(all, chosen) {
    const button = (/** @type {Site} */ { name, dead_letters }) =>
      h("button", { type: "button", value: name, "aria-pressed": String(name === chosen.name) }, `${name} (${count(dead_letters)})`);
    show(sites, ...all.map(button));
  }

  /** @param {string} site */
  function go(site) {
    location.hash = link("dead-letters", { site, contains: filter.value });
  }

  onButton(list, send);
  onButton(sites, go);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    go(shown.site);
  });
  const tools = h("div", { class: "toolbar" }, sites, form);
  return {
    root: h("div", { class: "stack" }, card("Rejected records", "newest first; open one to mend it", tools, news, outcome, list), types),
    async update({ status, plan }, parameters) {
      const named = status.sites.find(({ name }) => name === parameters.get("site"));
      const held = shown.rejected > 0 ? status.sites.find(({ name }) => name === shown.site) : undefined;
      const site = named ?? held ?? status.sites.find(({ dead_letters }) => dead_letters > 0) ?? status.sites[0];
      if (!plan || !site) return show(list, noRules());
      showSites(status.sites, site);
      show(types, undeclared(status));
      const wanted = { address: String(parameters), site: site.name, rejected: site.dead_letters, mayChange: status.may_change };
      const isSamePage = wanted.address === shown.address && wanted.site === shown.site && wanted.mayChange === shown.mayChange;
      // A letter that is open must not move, or leave the page.
      const unseen = isSamePage && list.querySelector("details[open]") ? wanted.rejected - shown.rejected : 0;
      show(
        news,
        readOnly(status),
        unseen > 0 && notice("plain", `${counted(unseen, "more record")} will be shown once no letter is open.`),
      );
      // The topic may be far away, so it is read only when its count has moved.
      if (isSamePage && (unseen > 0 || wanted.rejected === shown.rejected)) return;
      if (!isSamePage) {
        filter.value = parameters.get("contains") ?? "";
        show(outcome);
        show(list);
        shown.address = "none"; // the site may not answer, and the way back must not find this empty page
      }
      if (site.problem) throw new Error(site.problem);
      const asked = { limit: pageSize, before: parameters.get("before"), contains: parameters.get("contains") };
      try {
        page = await call(withParameters(`sites/${encodeURIComponent(site.name)}/dead-letters`, asked));
        shown = wanted;
        render(parameters);
      } catch (error) {
        if (!(error instanceof Refusal) || error.code !== forbidden) throw error;
        shown = wanted;
        show(list, empty("These stay at their site", error.message));
      }
    },
  };
}
