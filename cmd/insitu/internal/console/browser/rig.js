// Starts the binary and a browser for a test, and stops them after it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHTTPServer, request as forward } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

/**
 * @import { TestContext } from "node:test"
 * @import { Page } from "playwright-core"
 */

const binary = process.env.INSITU_BINARY ?? assert.fail("INSITU_BINARY is not set; run make browser");

const patience = 1000 * Number(process.env.PATIENCE ?? 90);

export const wide = { width: 1280, height: 760 };
export const narrow = { width: 390, height: 760 };

export const markup = `<script>alert(1)</script><img src="x" onerror="alert(2)">`;

/** @param {number} second */
export const at = (second) => ({ "@time": Date.UTC(2015, 0, 1, 12, 0, second) });

/** @param {number} count */
export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => /** @type {import("node:net").AddressInfo} */ (server.address()).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** @type {WeakMap<TestContext, (() => unknown)[]>} */
const cleanups = new WeakMap();

/**
 * Has something done when the test ends, before all that was asked for earlier. So sites stop before their brokers.
 * @param {TestContext} t
 * @param {() => unknown} cleanup
 */
function defer(t, cleanup) {
  const earlier = cleanups.get(t) ?? [];
  if (!cleanups.has(t)) {
    t.after(async () => {
      /** @type {unknown[]} */
      const failures = [];
      for (const own of earlier.toReversed()) await (async () => own())().catch((error) => failures.push(error));
      assert.deepEqual(failures, []);
    });
  }
  earlier.push(cleanup);
  cleanups.set(t, earlier);
}

/**
 * Runs a command until stop is called or the test ends. It returns once that has printed something.
 * @param {TestContext} t
 * @param {string[]} args
 * @param {RegExp} awaited
 * @param {Record<string, string>} [variables]
 */
export async function start(t, args, awaited, variables = {}) {
  const child = spawn(binary, args, { env: { ...process.env, INSITU_TOKEN: "", INSITU_READ_TOKEN: "", ...variables } });
  const exit = once(child, "exit");
  let output = "";
  const stop = async () => {
    child.kill();
    assert.deepEqual(await exit, [0, null], output);
  };
  defer(t, stop);
  /** @type {string} */
  const found = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        output += text;
        const match = output.match(awaited);
        if (match) resolve(match[0]);
      });
    }
    exit.then(() => reject(new Error(`insitu ${args[0]} ended: ${output}`)));
  });
  return { found, stop };
}

/**
 * Runs a command that serves the console.
 * @param {TestContext} t
 * @param {string[]} args
 * @param {Record<string, string>} [variables]
 */
export async function serve(t, args, variables) {
  const { found, stop } = await start(t, args, /http:\/\/127\.0\.0\.1:\d+\//, { INSITU_LISTEN: "127.0.0.1:0", ...variables });
  return { url: found, stop };
}

/**
 * Writes the configuration of the sites north and south, on the event clock.
 * @param {TestContext} t
 * @param {string} [broker] That of both. With none, each gets a free address.
 */
export async function configure(t, broker) {
  const folder = mkdtempSync(join(tmpdir(), "insitu-browser-"));
  defer(t, () => rmSync(folder, { recursive: true }));
  /**
   * @param {string} name
   * @param {string} text
   */
  const write = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const [north, south] = (await freePorts(2)).map((port) => ({ brokers: [broker ?? `127.0.0.1:${port}`] }));
  const settings = { name: "shop", control: "north", clock: "event", adapt: "manual", mark_interval: "100ms", sites: { north, south } };
  const config = write("insitu.yaml", JSON.stringify(settings));
  /**
   * @param {string} site
   * @param {object[]} events
   */
  const produce = (site, ...events) =>
    execFileSync(binary, ["produce", "-c", config, "--site", site, "-"], {
      input: events.map((e) => `${JSON.stringify(e)}\n`).join(""),
      stdio: "pipe",
    });
  return { config, write, produce };
}

/**
 * Serves the console under a path prefix, as a proxy does, and refuses any other path. It returns the console's new address.
 * @param {TestContext} t
 * @param {string} url
 * @param {string} prefix Without slashes at its ends.
 */
export async function proxy(t, url, prefix) {
  const server = createHTTPServer((request, response) => {
    if (!request.url?.startsWith(`/${prefix}/`)) return response.writeHead(404).end();
    const headers = { ...request.headers, "x-forwarded-for": "192.0.2.1" };
    const onward = forward(url + request.url.slice(prefix.length + 2), { method: request.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    return request.pipe(onward.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(t, () => server.close().closeAllConnections());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/${prefix}/`;
}

/**
 * Opens a page. Its faults list what its scripts threw, what its policy blocked, and what it asked of other servers.
 * With open, a further one shares the browser and the faults, but not the token.
 * @param {TestContext} t
 * @param {string} url
 */
export async function browse(t, url) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
  defer(t, () => browser.close());
  /** @type {string[]} */
  const faults = [];
  const open = async (address = url) => {
    const page = await browser.newPage({ viewport: wide, reducedMotion: "reduce" });
    page.setDefaultTimeout(patience);
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push(`a dialog: ${dialog.message()}`)));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(url) || faults.push(`a request for ${request.url()}`));
    await page.goto(address);
    return page;
  };
  return { page: await open(), open, faults };
}

/**
 * @param {Page} page
 * @param {string} name
 */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/**
 * @param {Page} page
 * @param {string} token
 */
export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
}

/**
 * Waits until something that is read from the page has a value.
 * @template T
 * @param {() => Promise<T>} read
 * @param {T} wanted
 */
export async function becomes(read, wanted) {
  const deadline = Date.now() + patience;
  while (!isDeepStrictEqual(await read(), wanted) && Date.now() < deadline) await setTimeout(50);
  assert.deepEqual(await read(), wanted);
}

/**
 * Waits until the page has asked for the status twice, and so has been updated at least once.
 * @param {Page} page
 */
export async function polled(page) {
  await page.waitForRequest("**/status");
  await page.waitForRequest("**/status");
}

/**
 * Waits until the page shows each text.
 * @param {Page} page
 * @param {(string | RegExp)[]} texts
 */
export async function sees(page, ...texts) {
  for (const text of texts) {
    await page
      .getByText(text)
      .filter({ visible: true })
      .first()
      .waitFor()
      .catch(async () => assert.fail(`${text} never came in:\n${await page.innerText("main")}`));
  }
}

/**
 * @param {Page} page
 * @param {string} view
 * @param {(string | RegExp)[]} texts
 */
export async function visit(page, view, ...texts) {
  await page.getByRole("navigation").getByRole("link", { name: view, exact: true }).click();
  await page.getByRole("heading", { level: 1, name: view }).waitFor();
  await sees(page, ...texts);
}

/**
 * @param {Page} page
 * @param {string} name
 */
export async function picture(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (!folder) return;
  await page.setViewportSize(narrow);
  await page.screenshot({ path: join(folder, `${name}-narrow.png`), fullPage: true });
  await page.setViewportSize(wide);
  await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}
