import assert from "node:assert/strict";
import { test } from "node:test";
import { at, becomes, browse, configure, markup, narrow, picture, press, sees, serve, signIn, visit } from "./rig.js";

const token = "a-token-for-this-test";

/** @param {number} least */
const rules = (least) => `create schema Sale (shop string, amount long);
create table Totals (shop string primary key, total sum(long));
into table Totals select sum(amount) as total from Sale group by shop;

// ${markup}
@name('Large')
select shop, amount from Sale(amount >= ${least});
`;

/**
 * @param {number} second
 * @param {string} shop
 * @param {unknown} amount
 */
const sale = (second, shop, amount) => ({ "@type": "Sale", ...at(second), shop, amount });

test("from no rules to a second version", async (t) => {
  const { config, produce } = await configure(t);
  const { url, stop } = await serve(t, ["dev", "-c", config], { INSITU_TOKEN: token });
  const { page, faults } = await browse(t, url);
  const editor = page.getByRole("textbox", { name: "Rules" });

  await t.test("it asks for the token", async () => {
    const focused = () => page.evaluate(() => document.activeElement?.id);
    await becomes(focused, "token");
    await signIn(page, "not-the-right-token");
    await sees(page, "That is not the token.");
    await signIn(page, "nor-is-this-the-token");
    await sees(page, "That is not the token either. You have tried 2.");
    await becomes(focused, "token");
    await picture(page, "sign-in");
    await signIn(page, token);
  });

  await t.test("each view says that there are no rules", async () => {
    for (const view of ["Overview", "Detections", "Why", "Sites", "Dead letters", "Plan", "Versions", "Query"]) {
      await visit(page, view, "No rules have been applied");
      await picture(page, `empty-${view}`);
    }
    await visit(page, "Rules", "1 statement, no errors");
    await picture(page, "empty-Rules");
  });

  await t.test("an error is shown in place", async () => {
    await editor.fill(rules(100).replace("shop, amount from", "shop, amuont from"));
    const line = page.locator(".line").nth(6);
    assert.equal(await line.locator(".fault").innerText(), "amuont");
    assert.match(await line.locator(".remark").innerText(), /did you mean "amount"/);
    await sees(page, "rules.epl:7:14");
    await press(page, "Apply");
    await sees(page, "Not applied");
    await picture(page, "error");
  });

  await t.test("the first rules are applied", async () => {
    await editor.fill(rules(100));
    await press(page, "Apply");
    await sees(page, "Version 1 has taken over");
    await visit(page, "Dead letters", "No record has been rejected");
    await visit(page, "Detections", "No detections yet");
    await picture(page, "no-detections");
  });

  await t.test("a detection arrives, and its markup is text", async () => {
    produce("north", sale(1, "small", 99), at(10));
    produce("south", sale(2, markup, 150), sale(3, "damaged", markup), at(10));
    await sees(page, markup);
    assert.deepEqual(await page.locator("#view td code").allInnerTexts(), [markup, "150"]);
    assert.equal(await page.locator("#view script, #view img").count(), 0);
    await picture(page, "markup");
    await visit(page, "Dead letters", "south (1)");
    await page.locator("#view summary").click();
    assert.equal(JSON.parse(await page.getByLabel("Record", { exact: true }).inputValue()).amount, markup);
    await picture(page, "letter");
  });

  await t.test("a change is tried, applied, and takes over", async () => {
    await visit(page, "Rules", "as in version 1");
    await editor.fill(rules(50));
    await press(page, "Dry run");
    await sees(page, "Dry run of version 2", "reset");
    await picture(page, "dry-run");
    await press(page, "Apply");
    await sees(page, "Version 2 has taken over, from 2015-01-01 12:00:10 UTC", "as in version 2");
    produce("north", sale(11, "small", 99), at(20));
    produce("south", at(20));
    await visit(page, "Detections", "small");
    assert.deepEqual(await page.locator("#view td code").allInnerTexts(), ["small", "99", markup, "150"]);
    await visit(page, "Versions", "retired", /REST with token [0-9a-f]{6}: rules changed/);
    await picture(page, "versions");
  });

  await t.test("an edit that would undo another's is refused until it is meant to", async () => {
    await visit(page, "Rules", "as in version 2");
    await editor.fill(rules(70));
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
    const body = JSON.stringify({ queries: [{ name: "rules.epl", text: rules(60) }] });
    assert.equal((await fetch(`${url}api/v1/apply`, { method: "POST", headers, body })).status, 200);
    await sees(page, "Version 3 has other rules than those you began from");
    await press(page, "Apply");
    await sees(page, "Not applied: this change began from version 2, and would undo version 3");
    await picture(page, "stale");
    await press(page, "Let mine replace them");
    await press(page, "Apply");
    await sees(page, "Version 4 has taken over");
  });

  await t.test("a table has kept its rows", async () => {
    await visit(page, "Overview", "12:00:20");
    await visit(page, "Query");
    await page.getByRole("textbox", { name: "Query" }).fill("select total from Totals order by total");
    await press(page, "Run");
    await sees(page, "as of 2015-01-01 12:00:20");
    assert.deepEqual(await page.locator("#view td").allInnerTexts(), ["150", "198"]);
  });

  await t.test("a partial detection is marked, and a long keeps its digits", async () => {
    // Only the loss of a site for good makes one, so the answer is made up.
    const value = `{"@type":"Large","@time":0,"@partial":true,"amount":9007199254740993}`;
    const body = `{"records":[{"offset":0,"written":0,"value":${value}}]}`;
    await page.route("**/detections/search?*", (route) => route.fulfill({ contentType: "application/json", body }));
    await visit(page, "Detections", /^partial$/, "9007199254740993");
    await page.unrouteAll({ behavior: "wait" });
  });

  await t.test("stopped rules, losses and failing adapters are shown", async () => {
    await page.route("**/status", async (route) => {
      const status = await (await route.fetch()).json();
      status.stopped = [{ name: "Hoard", since: 1420113620000, cause: "it keeps too many items", tasks: ["north/v4/rules1"] }];
      Object.assign(status.sites[0].tasks[1], { state: "stopped", loss: 7, waiting: "offsets 3 to 9 are gone" });
      status.sites[1].adapters = [
        { role: "output", name: "pager", state: "failing", cause: "connection refused" },
        { role: "producer", name: "tills", state: "running" },
      ];
      await route.fulfill({ json: status });
    });
    await visit(
      page,
      "Overview",
      "Hoard",
      "it keeps too many items",
      "offsets 3 to 9 are gone",
      `insitu resume -c ${config} --accept-loss`,
      "output pager",
    );
    assert.equal(await page.getByText("producer tills").count(), 0);
    await picture(page, "attention");
    await visit(page, "Sites", "producer tills", "connection refused");
    await page.unrouteAll({ behavior: "wait" });
  });

  await t.test("it says when the controller has gone", async () => {
    await visit(page, "Query");
    await stop();
    await sees(page, "The controller does not answer");
    await press(page, "Run");
    await sees(page, /^the controller does not answer$/);
    await picture(page, "offline");
    assert.deepEqual(faults, []);
  });
});

test("the demo keeps calls flowing", async (t) => {
  const { url } = await serve(t, ["demo", "--console"]);
  const { page, faults } = await browse(t, url);
  await sees(page, "healthy", "Measured over the last minute");
  await page
    .locator(".network .rate", { hasText: /\d.*B\/s/ })
    .first()
    .waitFor();
  assert.equal(await page.locator(".network .site").count(), 5);
  assert.ok((await page.locator(".network .coordinator").count()) > 0);
  for (const [view, text] of Object.entries({
    Detections: "LongCallAtNight",
    Sites: "CallPOPDWH",
    "Dead letters": "call_cell_id",
    Plan: "FrequentLongCalls",
    Versions: "the first rules",
    Rules: "no errors",
    Query: "PremiumSpend",
    Overview: "Measured over the last minute",
  })) {
    await visit(page, view, text);
    if (view === "Query") {
      await page.getByRole("button", { name: "Run" }).click();
      await sees(page, "as of");
    }
    await picture(page, `demo-${view}`);
  }

  await page.setViewportSize(narrow);
  for (const link of await page.getByRole("navigation").getByRole("link").all()) {
    const box = await link.boundingBox();
    assert.ok(box && box.x >= 0 && box.x + box.width <= narrow.width, `${await link.innerText()} is off a phone's screen`);
  }
  for (const view of await page.getByRole("navigation").getByRole("link").allInnerTexts()) {
    await visit(page, view);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), narrow.width, `${view} is wider than a phone`);
  }
  assert.deepEqual(faults, []);
});
