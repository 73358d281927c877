// Nothing that a person has typed or applied is lost without a word, and nothing is shown as live that is not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { at, becomes, browse, configure, freePorts, picture, polled, press, sees, serve, start, visit } from "./rig.js";

/** @import { Page } from "playwright-core" */

/**
 * @param {string} name
 * @param {number} least
 */
const rules = (name, least) => `create schema Sale (amount long);
create window Recent#length(5) as Sale;
insert into Recent select * from Sale;
@name('${name}') select amount from Sale(amount >= ${least});
`;

/** @param {Page} page */
const editor = (page) => page.getByRole("textbox", { name: "Rules" });

/**
 * @param {Page} page
 * @param {string} text
 */
const holds = (page, text) => becomes(() => editor(page).inputValue(), text);

test("two people edit while a site is stopped", async (t) => {
  const { config } = await configure(t);
  await start(t, ["dev", "-c", config, "--brokers-only"], /site=south/);
  await start(t, ["site", "-c", config, "--site", "north"], /starting/);
  const { url } = await serve(t, ["control", "-c", config]);
  const { page: ann, open, faults } = await browse(t, url);
  const bob = await open(`${url}#rules`);
  const [first, anns, bobs] = [rules("Large", 100), rules("Large", 50), rules("Large", 70)];

  await t.test("an editor with no edits follows another's version", async () => {
    await visit(ann, "Rules", "nothing has been applied yet");
    await editor(ann).fill(first);
    await press(ann, "Apply");
    await sees(ann, "Version 1 has taken over");
    await holds(bob, first);
  });

  await t.test("a statement with no name is shown by its first words", async () => {
    await visit(ann, "Plan", "create window Recent#length(5) as Sale", "insert into Recent select * from Sale");
    assert.doesNotMatch(await ann.innerText("#view"), /Statement\d/);
    await visit(ann, "Rules");
  });

  await t.test("Revert and Remove file can be undone", async () => {
    await editor(bob).fill(bobs);
    await press(bob, "Revert");
    await holds(bob, first);
    await press(bob, "Remove file");
    await holds(bob, "");
    await press(bob, "Undo");
    await press(bob, "Undo");
    await holds(bob, bobs);
    await press(bob, "Redo");
    await holds(bob, first);
    await press(bob, "Undo");
  });

  await t.test("a version that waits for a site is not replaced unawares", async () => {
    await editor(ann).fill(anns);
    await press(ann, "Apply");
    await sees(ann, /Version 2 (is starting|has been proposed)/);
    await press(bob, "Apply");
    await sees(bob, "Not applied: this change began from version 1, and would undo version 2 (starting");
    await sees(bob, "Version 2 has other rules than those you began from");
    await holds(bob, bobs);
    await picture(bob, "overtaken");
  });

  await t.test("a dry run stays while a version starts, and goes when its options change", async () => {
    await sees(ann, "as in version 2, which is starting");
    await editor(ann).fill(rules("Large", 40));
    await press(ann, "Dry run");
    await sees(ann, "Dry run of version 3");
    await polled(ann);
    assert.match(await ann.innerText("#view"), /Version 2 is starting[\s\S]*Dry run of version 3/);
    await ann.getByLabel("Warm from history").uncheck();
    assert.doesNotMatch(await ann.innerText("#view"), /Dry run of/);
    await press(ann, "Revert");
  });

  await t.test("whoever is overruled is told, and keeps the text", async () => {
    await press(bob, "Let mine replace them");
    await press(bob, "Apply");
    await sees(ann, "Version 2 was aborted", "version 3 took its place", "Version 3 has other rules than those you began from");
    await holds(ann, anns);
    await press(ann, "Revert");
  });

  await t.test("the banner says what is held, and its command starts the site", async () => {
    await sees(bob, /no process runs south.*alerts that need it are held and its events are kept/);
    const command = (await bob.innerText("#alarms")).match(/start insitu (.*--site south)/)?.[1] ?? assert.fail("there is no command");
    await start(t, command.split(" "), /starting/);
    await sees(bob, "Version 3 has taken over", "healthy");
  });

  await t.test("a success message does not stay over another's text", async () => {
    await sees(ann, /^as in version 3$/);
    await editor(ann).fill(anns);
    await press(ann, "Apply");
    await sees(bob, "The rules have been changed elsewhere. These are those of version 4.");
    await holds(bob, anns);
    assert.doesNotMatch(await bob.innerText("#view"), /has taken over/);
    assert.deepEqual(faults, []);
  });
});

test("an open page follows a restart with other rules", async (t) => {
  const { config, write, produce } = await configure(t);
  const [port] = await freePorts(1);
  /**
   * @param {string} name
   * @param {number[]} amounts
   */
  const run = async (name, ...amounts) => {
    const dev = await serve(t, ["dev", "-c", config, "-q", write("rules.epl", rules(name, 1))], { INSITU_LISTEN: `127.0.0.1:${port}` });
    produce("north", ...amounts.map((amount, i) => ({ "@type": "Sale", ...at(i), amount })), at(10));
    produce("south", at(10));
    return dev;
  };
  const { url, stop } = await run("Former", 11);
  const { page, faults } = await browse(t, url);
  const amounts = () => page.locator("#view td code").allInnerTexts();
  await visit(page, "Rules", "as in version 1");
  await visit(page, "Versions", "The files of version 1");
  await visit(page, "Detections");
  await becomes(amounts, ["11"]);

  await stop();
  await run("Present", 21, 22, 23);
  await becomes(amounts, ["23", "22", "21"]);
  for (const view of ["Plan", "Versions", "Rules"]) {
    await visit(page, view, "Present");
    assert.doesNotMatch(await page.innerText("#view"), /Former/);
  }
  await holds(page, rules("Present", 1));
  assert.deepEqual(faults, []);
});
