// A real server and a headless Chromium for each test. ONCILLA and CHROMIUM override the paths of the executables.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const binary = process.env.ONCILLA ?? join(import.meta.dirname, "../../target/debug/oncilla");
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

async function startServer(context, env) {
  const dataDirectory = mkdtempSync(join(tmpdir(), "oncilla-console-"));
  const server = spawn(binary, ["serve", "--port", "0", "--data-dir", dataDirectory], {
    env: { ...process.env, ...env },
  });
  context.after(async () => {
    server.kill("SIGKILL");
    await once(server, "close");
    rmSync(dataDirectory, { recursive: true });
  });
  server.stderr.resume();
  for await (const line of createInterface(server.stdout)) {
    const url = /http:\/\/[\d.:]+/.exec(line)?.[0];
    if (url) return url;
  }
  throw new Error("The server did not start.");
}

/** A page object with the actions of a user. */
function createPageObject(page, url) {
  const getButton = (name) => page.getByRole("button", { name, exact: true });
  const user = {
    page,
    url,
    clickButton: (name) => getButton(name).click(),
    getField: (name) => page.getByLabel(name, { exact: true }).filter({ visible: true }),
    getRegion: (name) => page.getByRole("region", { name, exact: true }),
    openView: (name) => page.getByRole("link", { name, exact: true }).click(),
    waitForText: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    waitForLayout: () => page.locator('.canvas[aria-busy="false"]:visible').waitFor(),
    async readLegend() {
      await user.getField("Legend").waitFor();
      await user.waitForLayout();
      const items = await user.getField("Legend").getByRole("listitem").allTextContents();
      return items.map((item) => item.trim());
    },
    /** Waits until the canvas has a pixel in each color of its legend. */
    waitForLegendColors: () =>
      page.waitForFunction(() => {
        const view = document.querySelector("main:not([hidden])");
        const colors = new Set();
        for (const canvas of view.querySelectorAll(".canvas canvas")) {
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          for (let index = 0; index < data.length; index += 4) {
            if (data[index + 3] === 255) colors.add(`rgb(${data[index]}, ${data[index + 1]}, ${data[index + 2]})`);
          }
        }
        return [...view.querySelectorAll(".legend i")].every((swatch) => colors.has(swatch.style.background));
      }),
    async enterScript(text) {
      await user.openView("Query");
      await user.getField("GSQL").press("ControlOrMeta+a");
      await page.keyboard.insertText(text);
    },
    async runScript(text) {
      await user.enterScript(text);
      await user.clickButton("Run");
    },
    async selectAlgorithm(algorithm) {
      await user.openView("Algorithms");
      await user.clickButton(algorithm);
      await page.getByRole("heading", { name: algorithm, exact: true }).waitFor();
    },
    async loadDemo() {
      await user.clickButton("Load the demo graph");
      await user.readLegend();
    },
  };
  return user;
}

/** Also fails on an error in the browser's console, or a request to another host. */
export function defineScenario(name, steps, { env, expectedError } = {}) {
  test(name, async (context) => {
    const url = await startServer(context, env);
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("console", (message) => {
      if (message.type() === "error" && !expectedError?.test(message.text())) errors.push(message.text());
    });
    page.on("request", (request) => new URL(request.url()).origin === url || errors.push(request.url()));
    try {
      await page.goto(url);
      await steps(createPageObject(page, url));
    } catch (error) {
      context.diagnostic([...errors, ...(await page.getByRole("alert").allTextContents())].join("\n"));
      throw error;
    } finally {
      await page.close();
    }
    assert.deepEqual(errors, []);
  });
}
