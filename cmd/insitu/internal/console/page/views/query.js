import { call, Refusal } from "../api.js";
import { h, onButton, show } from "../dom.js";
import { Editor } from "../editor.js";
import { count, counted, field, time } from "../format.js";
import { card, empty, messageOf, noRules, notice, quiet, table } from "../parts.js";

/** @import { Answer, Rules, View } from "../types.js" */

/** @param {Answer} answer */
function result({ columns, rows, total, mark, task, behind }) {
  const cells = rows.map((row) => columns.map((column) => h("code", {}, field(row[column] ?? null))));
  const headings = columns.map((column) => (typeof rows[0]?.[column] === "number" ? `${column} #` : column));
  const title = total > rows.length ? `The first ${count(rows.length)} of ${count(total)} rows` : counted(total, "row");
  return card(
    title,
    `as of ${time(mark)} UTC, from ${task}`,
    behind && notice("warn", behind),
    rows.length ? table(headings, cells) : empty("No row matches"),
  );
}

/** @returns {View} */
export function queryView() {
  const editor = new Editor("Query", { submitted: submit });
  const stores = h("div", { class: "toolbar" });
  const run = h("button", { type: "button", class: "primary apart", title: "Ctrl+Enter" }, "Run");
  const outcome = h("div", { "aria-live": "polite" });
  const form = card(
    "Select from tables and named windows",
    "as of their last commit",
    editor.root,
    h("div", { class: "toolbar" }, stores, run),
  );
  const root = h("div", { class: "stack" });
  let version = -1;

  async function submit() {
    run.disabled = true;
    try {
      show(outcome, result(await call("query", { query: editor.text })));
    } catch (error) {
      const problems = error instanceof Refusal ? error.problems : [];
      editor.mark(problems);
      show(outcome, notice("bad", problems[0]?.message ?? messageOf(error)));
    }
    run.disabled = false;
  }

  run.addEventListener("click", submit);
  onButton(stores, (name) => {
    editor.text = `select * from ${name}`;
    submit();
  });
  return {
    root,
    async update({ status }) {
      if (version === status.version) return;
      /** @type {?Rules} */
      const rules = status.version ? await call("rules") : null;
      version = status.version;
      if (!rules?.stores.length) {
        const none = empty(
          "The rules have no table or named window",
          "Declare one with ",
          h("code", {}, "create table"),
          " or ",
          h("code", {}, "create window"),
          ".",
        );
        return root.replaceChildren(card("Tables and named windows", null, rules ? none : noRules()));
      }
      editor.text ||= `select * from ${rules.stores[0]}`;
      show(stores, quiet("Show all of"), ...rules.stores.map((name) => h("button", { type: "button", value: name }, name)));
      if (!form.isConnected) root.replaceChildren(form, outcome);
    },
  };
}
