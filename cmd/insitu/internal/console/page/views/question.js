// The form that asks about a rule, a value and a span of time. It puts the question in the address.

import { link } from "../address.js";
import { h, show } from "../dom.js";

/** @import { Plan } from "../types.js" */

/**
 * Returns the question in an address, as the API takes it.
 * @param {URLSearchParams} parameters
 */
export function questionOf(parameters) {
  const [field, value] = [parameters.get("field") ?? "", parameters.get("value") ?? ""];
  return {
    rule: parameters.get("rule"),
    where: (field || value) && `${field}=${value}`,
    from: parameters.get("from"),
    to: parameters.get("to"),
  };
}

export class Question {
  #rules = h("datalist", { id: "rule-names" });
  #texts;
  #times = { from: h("input", { type: "datetime-local", step: 1 }), to: h("input", { type: "datetime-local", step: 1 }) };
  #shown = "";

  /**
   * @param {string} view
   * @param {string} verb On its button.
   * @param {boolean} required Whether it needs a rule and a field.
   */
  constructor(view, verb, required) {
    const placeholder = required ? undefined : "any";
    this.#texts = {
      rule: h("input", { list: "rule-names", size: 8, placeholder, required }),
      field: h("input", { size: 6, placeholder, required, pattern: "[^=]*", title: "A field's name" }),
      value: h("input", { size: 8, placeholder: "exactly" }),
    };
    const labelled = Object.entries({
      Rule: this.#texts.rule,
      Field: this.#texts.field,
      Value: this.#texts.value,
      "From (UTC)": this.#times.from,
      "Before (UTC)": this.#times.to,
    }).map(([label, input]) => h("label", {}, h("span", { class: "quiet small" }, label), input));
    this.root = h("form", { class: "question" }, ...labelled, h("button", { type: "submit", class: "primary" }, verb), this.#rules);
    this.root.addEventListener("submit", (event) => {
      event.preventDefault();
      const texts = Object.entries(this.#texts).map(([name, input]) => [name, input.value]);
      const times = Object.entries(this.#times).map(([name, input]) => [name, input.value && input.valueAsNumber]);
      location.hash = link(view, Object.fromEntries([...texts, ...times]));
    });
  }

  /**
   * Leaves what is being typed alone, unless the address has changed.
   * @param {URLSearchParams} parameters
   * @param {Plan} plan
   */
  update(parameters, plan) {
    const names = plan.statements.map(({ name }) => name).filter((name) => !Object.hasOwn(plan.labels, name));
    show(this.#rules, ...names.map((name) => h("option", { value: name })));
    if (this.#shown === String(parameters)) return;
    this.#shown = String(parameters);
    for (const [name, input] of Object.entries(this.#texts)) input.value = parameters.get(name) ?? "";
    for (const [name, input] of Object.entries(this.#times)) input.valueAsNumber = Number.parseInt(parameters.get(name) ?? "", 10);
  }
}
