// The files of a rule set as they are being edited, which are compiled as they change.

import { call, Refusal } from "../api.js";
import { h, onButton, show } from "../dom.js";
import { Editor } from "../editor.js";
import { counted } from "../format.js";
import { messageOf, notice } from "../parts.js";

/** @import { File, Problem } from "../types.js" */

/** How long typing must pause before the rules are compiled. */
const restMillis = 500;

export class Files {
  /** @type {File[]} */
  files = [];
  #shown = 0;
  /** @type {Problem[]} */
  #problems = [];
  #tone = "bad";
  /** Counts the changes, so that the answer about an older text is dropped. */
  #revision = 0;
  #tabs = h("div", { class: "toolbar" });
  #name = h("input", {
    placeholder: "more.epl",
    "aria-label": "Name of a new file",
    size: 10,
    required: true,
    pattern: "[\\w.\\-]+\\.(epl|json|cep)",
    title: "A name that ends in .epl, .json or .cep",
  });
  #verdict = h("div", { class: "problem-list", "aria-live": "polite" });
  #editor;
  #changed;

  /**
   * @param {{changed: () => void, submitted: () => void, removed: (rest: File[]) => void}} on It is for removed to load the rest.
   * @param {HTMLElement[]} tools
   */
  constructor(on, ...tools) {
    this.#changed = on.changed;
    this.#editor = new Editor("Rules", { submitted: on.submitted, edited: () => this.#edit() });
    const remove = h("button", { type: "button" }, "Remove file");
    const add = h("form", { class: "toolbar apart" }, this.#name, h("button", { type: "submit" }, "Add file"), remove, ...tools);
    this.root = h("div", { class: "stack tall" }, h("div", { class: "toolbar" }, this.#tabs, add), this.#editor.root, this.#verdict);
    add.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#add(this.#name.value);
      add.reset();
    });
    remove.addEventListener("click", () =>
      on.removed(this.files.length > 1 ? this.files.toSpliced(this.#shown, 1) : this.files.map(({ name }) => ({ name, text: "" }))),
    );
    onButton(this.#tabs, (index) => this.#open(Number(index)));
    onButton(this.#verdict, (index) => this.#goTo(this.#problems[Number(index)]));
  }

  /** @param {File[]} files */
  load(files) {
    this.files = structuredClone(files);
    this.#open(Math.min(this.#shown, files.length - 1));
    this.#change();
  }

  /** @param {unknown} error Why the rules were refused. */
  refuse(error) {
    const problems = error instanceof Refusal ? error.problems : [];
    this.#report(problems, "bad", !problems.length && notice("bad", messageOf(error)));
  }

  /** @param {string} name */
  #add(name) {
    if (!this.files.some((file) => file.name === name)) this.load([...this.files, { name, text: "" }]);
    this.#open(this.files.findIndex((file) => file.name === name));
  }

  /** @param {number} index */
  #open(index) {
    this.#shown = index;
    this.#editor.text = this.files[index]?.text ?? "";
    this.#mark();
  }

  /** @param {Problem | undefined} problem */
  #goTo(problem) {
    if (!problem) return;
    this.#open(this.files.findIndex((file) => file.name === problem.file));
    this.#editor.goTo(problem);
  }

  #mark() {
    const of = (/** @type {File | undefined} */ file) => this.#problems.filter((problem) => problem.file === file?.name);
    const tabs = this.files.map((file, i) =>
      h(
        "button",
        { type: "button", value: i, "aria-pressed": String(i === this.#shown) },
        file.name,
        of(file).length > 0 && ` (${of(file).length})`,
      ),
    );
    show(this.#tabs, ...tabs);
    this.#editor.mark(of(this.files[this.#shown]), this.#tone);
  }

  #edit() {
    const file = this.files[this.#shown];
    if (file) file.text = this.#editor.text;
    this.#change();
  }

  #change() {
    const revision = ++this.#revision;
    this.#changed();
    setTimeout(() => revision === this.#revision && this.#check(revision), restMillis);
  }

  /** @param {number} revision */
  async #check(revision) {
    try {
      const { statements, warnings } = await call("check", { queries: this.files });
      if (revision === this.#revision)
        this.#report(warnings, "warn", h("p", { class: "quiet" }, `✓ ${counted(statements, "statement")}, no errors`));
    } catch (error) {
      if (revision === this.#revision) this.refuse(error);
    }
  }

  /**
   * @param {Problem[]} problems
   * @param {string} tone
   * @param {HTMLElement | false} summary
   */
  #report(problems, tone, summary) {
    [this.#problems, this.#tone] = [problems, tone];
    const items = problems.map(({ file, line, column, message }, i) =>
      h("button", { type: "button", class: `notice ${tone}`, value: i }, h("code", {}, `${file}:${line}:${column}`), ` ${message}`),
    );
    show(this.#verdict, summary, ...items);
    this.#mark();
  }
}
