// The rules that are being edited, the version that they began from, and the way back from each step that discards text.

import { h } from "../dom.js";
import { Files } from "./files.js";

/**
 * @import { File } from "../types.js"
 * @typedef {{version: number, queries: File[]}} Base
 * @typedef {{files: File[], base: Base}} Step
 */

/** So many steps can be undone. */
const maxSteps = 50;

/**
 * @param {File[]} a
 * @param {File[]} b
 */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Draft {
  /** @type {Base} The server refuses an edit that would undo a later version. */
  base = { version: 0, queries: [] };
  revert = h("button", { type: "button" }, "Revert");
  #undo = h("button", { type: "button", disabled: true, title: "Bring back what Revert or Remove file has discarded" }, "Undo");
  #redo = h("button", { type: "button", disabled: true }, "Redo");
  /** @type {Step[]} */
  #earlier = [];
  /** @type {Step[]} */
  #later = [];
  #files;

  /** @param {{changed: () => void, submitted: () => void}} on */
  constructor(on) {
    this.#files = new Files({ ...on, removed: (rest) => this.replace(rest, this.base) }, this.revert, this.#undo, this.#redo);
    this.root = this.#files.root;
    this.#undo.addEventListener("click", () => this.#move(this.#earlier.pop(), this.#later));
    this.#redo.addEventListener("click", () => this.#move(this.#later.pop(), this.#earlier));
  }

  get files() {
    return this.#files.files;
  }

  get isEdited() {
    return !same(this.files, this.base.queries);
  }

  /** @param {unknown} error Why the rules were refused. */
  refuse(error) {
    this.#files.refuse(error);
  }

  /** @param {Base} base Takes the place of a text that has no edits. */
  begin(base) {
    this.base = base;
    this.#files.load(base.queries);
  }

  /**
   * @param {File[]} files
   * @param {Base} base
   */
  replace(files, base) {
    this.#move({ files, base }, this.#earlier);
  }

  /** Makes every text one that began from no version. */
  forgetVersions() {
    for (const step of [this, ...this.#earlier, ...this.#later]) step.base = { version: 0, queries: step.base.queries };
  }

  /**
   * @param {Step | undefined} step
   * @param {Step[]} kept Where the present text goes.
   */
  #move(step, kept) {
    if (!step) return;
    kept.push({ files: this.files, base: this.base });
    kept.splice(0, kept.length - maxSteps);
    this.base = step.base;
    this.#files.load(step.files);
    this.#undo.disabled = !this.#earlier.length;
    this.#redo.disabled = !this.#later.length;
  }
}
