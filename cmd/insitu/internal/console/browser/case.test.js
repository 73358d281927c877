// An analyst works a case, and an author changes the rule. All of it goes through a proxy that adds a path prefix.
// INSITU_TEST_BROKER names a broker to use, in the place of embedded ones.

import assert from "node:assert/strict";
import { test } from "node:test";
import { at, becomes, browse, configure, markup, picture, press, proxy, sees, serve, signIn, start, visit } from "./rig.js";

const [changing, reading] = ["the-token-that-changes", "the-token-that-reads"];

/** @param {number} seconds */
const rules = (seconds) => `create schema Ordered (id int, buyer string);
create schema Paid (id int);

@name('Order') select id, buyer from Ordered;

// ${markup}
@name('Unpaid')
select o.id as id, o.buyer as buyer
from pattern [every o=Ordered(id < 4) -> (timer:interval(${seconds} sec) and not Paid(id = o.id))];
`;

/**
 * @param {number} second
 * @param {unknown} id
 * @param {string} buyer
 */
const ordered = (second, id, buyer) => ({ "@type": "Ordered", ...at(second), id, buyer });

/**
 * @param {number} second
 * @param {number} id
 */
const paid = (second, id) => ({ "@type": "Paid", ...at(second), id });

test("a case is worked behind a proxy", async (t) => {
  const broker = process.env.INSITU_TEST_BROKER;
  const { config, produce } = await configure(t, broker);
  const tokens = { INSITU_TOKEN: changing, INSITU_READ_TOKEN: reading };
  if (broker) for (const site of ["north", "south"]) await start(t, ["site", "-c", config, "--site", site], /starting/);
  const url = await proxy(t, (await serve(t, [broker ? "control" : "dev", "-c", config], tokens)).url, "tools/insitu");
  const { page, open, faults } = await browse(t, url);
  const editor = page.getByRole("textbox", { name: "Rules" });
  const follow = (/** @type {string} */ name) => page.locator("#view").getByRole("link", { name, exact: true }).first().click();
  const cells = async (/** @type {string} */ card, column = "", own = page) =>
    (await own.getByRole("region", { name: card }).locator(`td${column}`).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
  const found = (own = page) => cells("Newest first", ":nth-child(3)", own);
  /** @param {Record<string, string>} question */
  const ask = async (question, verb = "Search") => {
    for (const [label, text] of Object.entries(question)) await page.getByLabel(label, { exact: true }).fill(text);
    await press(page, verb);
  };

  await signIn(page, changing);
  await visit(page, "Rules", "nothing has been applied yet");
  await editor.fill(rules(60));
  await press(page, "Apply");
  await sees(page, "Version 1 has taken over");
  // Joanna pays after 30 s, and the other two never. Enough orders follow for a part of the index.
  const others = Array.from({ length: 4200 }, (_, i) => ordered(10 + Math.floor(i / 50), 100 + i, `buyer${i}`));
  produce("north", ordered(0, 1, "ann"), ordered(1, 2, "joanna"), ordered(2, 3, markup), ...others, at(120));
  produce("south", paid(31, 2), { ...paid(32, 1), "@type": "paid" }, { ...paid(33, 1), "@type": markup }, at(120));

  await t.test("a value is found exactly, however old it is", async () => {
    await visit(page, "Detections", "buyer4199");
    await becomes(() => page.locator(".rates > .number").allInnerTexts(), ["4,203", "2"]);
    await picture(page, "detections");
    await ask({ Value: "ann" });
    await becomes(found, ["id 1 buyer ann", "id 1 buyer ann"]);
    await ask({ Rule: "Unpaid", Field: "buyer", Value: "joanna" });
    await sees(page, "No detection matches");
  });

  await t.test("a span of time is paged, and its address can be shared", async () => {
    // The orders of two seconds are the hundred from 100 on.
    const orders = (/** @type {number} */ last) => Array.from({ length: 50 }, (_, i) => `id ${100 + last - i} buyer buyer${last - i}`);
    await ask({ Rule: "Order", Field: "", Value: "", "From (UTC)": "2015-01-01T12:00:10", "Before (UTC)": "2015-01-01T12:00:12" });
    await becomes(found, orders(99));
    await follow("Older");
    await becomes(found, orders(49));
    const other = await open(page.url());
    await signIn(other, reading);
    await becomes(() => found(other), orders(49));
    assert.equal(await other.getByLabel("From (UTC)").inputValue(), "2015-01-01T12:00:10");
    await visit(other, "Rules", "Your token only reads", "read only");
    assert.ok(await other.getByRole("button", { name: "Apply" }).isDisabled());
    await other.close();
  });

  await t.test("a row opens to its explanation", async () => {
    const places = () => page.locator(".mark circle").evaluateAll((marks) => marks.map((mark) => mark.getAttribute("cx")));
    await ask({ Rule: "Unpaid", Field: "id", Value: "3", "From (UTC)": "", "Before (UTC)": "" });
    await becomes(found, [`id 3 buyer ${markup}`]);
    await follow("Why");
    await sees(
      page,
      "Unpaid fired at 2015-01-01 12:01:02",
      "no event came for `not Paid(id = o.id)`",
      "taken by `o=Ordered(id < 4)`",
      markup,
    );
    // The order and the start of the wait are at 2 s, and its end at 62 s, on an axis from 4% to 96%.
    assert.deepEqual(await places(), ["4%", "4%", "96%"]);
    assert.equal(await page.locator("#view script, #view img").count(), 0);
    await picture(page, "why");

    await visit(page, "Why", "To see why a rule did fire");
    await ask({ Rule: "Unpaid", Field: "id", Value: "2" }, "Explain");
    await sees(page, "What Unpaid did", "the match was ended by `not Paid(id = o.id)`");
    assert.deepEqual(await page.locator(".lane-name").allTextContents(), ["north", "south", "findings"]);
    await picture(page, "why-not");
    await ask({ Value: "1", "From (UTC)": "2015-01-01T12:00:10" }, "Explain");
    await sees(page, 'no rule declares the type "paid"; did you mean "Paid"?');
    await ask({ Field: "buyer", Value: "a&b=c" }, "Explain");
    await sees(page, "no event with buyer=a&b=c");
    await ask({ Rule: "Gone" }, "Explain");
    await sees(page, 'There is no explanation: no rule is named "Gone"');
  });

  await t.test("an edit is tried on history", async () => {
    await visit(page, "Rules", "as in version 1");
    await editor.fill(rules(60).replace("id < 4", "id in (1, 100)"));
    await press(page, "Try on");
    await sees(page, "It adds 1 alert and loses 1");
    assert.deepEqual(await cells("Added alerts"), ["2015-01-01 12:01:10", "Unpaid", "id 100 buyer buyer0"]);
    assert.deepEqual(await cells("Lost alerts"), ["2015-01-01 12:01:02", "Unpaid", `id 3 buyer ${markup}`]);
    await picture(page, "trial");
    await press(page, "Revert");
  });

  await t.test("dead letters are paged and filtered, and one that is open stays", async () => {
    const reasons = () => page.locator("#view summary").allInnerTexts();
    const wrong = Array.from({ length: 30 }, (_, i) => ordered(121, `wrong${i}`, "eve"));
    produce("south", { ...paid(121, 1), id: "one" }, ...wrong, at(130));
    await visit(page, "Dead letters", "south (31)", "wrong29");
    assert.deepEqual(await cells("Events of undeclared types"), ["south", markup, "1", "south", "paid", "1"]);
    assert.equal((await reasons()).length, 25);
    await page.locator("#view summary").first().click();
    produce("south", ordered(131, "wrong30", "eve"), at(140));
    await sees(page, "1 more record will be shown");
    assert.match(await page.locator("details[open] textarea").inputValue(), /wrong29/);
    await picture(page, "letters");
    await follow("Older");
    await sees(page, "wrong0");
    assert.equal((await reasons()).length, 6);
    await page.getByLabel("Filter").fill("PAID");
    await press(page, "Filter");
    await becomes(async () => (await reasons()).length, 1);
  });

  await t.test("a mended letter counts with its own time, and withdraws an alert", async () => {
    const record = page.getByLabel("Record", { exact: true });
    await page.locator("#view summary").click();
    await record.fill(`{"id":1}`);
    await press(page, "Send again");
    await sees(page, /^Not sent: its record must be mended first[^-]*$/);
    await record.fill(JSON.stringify(paid(40, 1)));
    await press(page, "Send again");
    await sees(page, "It has been sent", "sent again");
    produce("north", ordered(41, 0, "zoe"));
    await visit(page, "Detections");
    await ask({ Rule: "Unpaid" });
    // A late event counts once time moves on after it has been read.
    let second = 140;
    const settled = async () => {
      second++;
      for (const site of ["north", "south"]) produce(site, at(second));
      return (await cells("Newest first", ":nth-child(2)")).toSorted();
    };
    await becomes(settled, ["Unpaid", "Unpaid late", "Unpaid withdrawn"]);
    await picture(page, "withdrawn");
  });

  await t.test("a version shows its difference, and the way back", async () => {
    const changes = () => page.locator(".change.added, .change.removed").allInnerTexts();
    const [before, after] = [60, 90].map((seconds) => rules(seconds).trimEnd().split("\n").at(-1));
    await visit(page, "Rules");
    await editor.fill(rules(90));
    await press(page, "Apply");
    await sees(page, "Version 2 has taken over");
    await visit(page, "Versions", "From version 1 to version 2");
    assert.deepEqual(await changes(), [`− ${before}`, `+ ${after}`]);
    await picture(page, "difference");
    await follow("Version 1");
    await sees(page, "The files of version 1", markup);
    await follow("Go back to these rules");
    await sees(page, "These are the rules of version 1");
    assert.equal(await editor.inputValue(), rules(60));
    await press(page, "Apply");
    await sees(page, "Version 3 has taken over");
    await visit(page, "Versions", "From version 2 to version 3");
    assert.deepEqual(await changes(), [`− ${after}`, `+ ${before}`]);
    assert.deepEqual(faults, []);
  });
});
