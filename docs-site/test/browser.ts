import { join } from "node:path";
import axe from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";

export const DESKTOP = { width: 1440, height: 900 };
export const PHONE = { width: 360, height: 740 };

export const launch = (): Promise<Browser> =>
  chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--disable-quic",
      "--disable-gpu",
      "--no-first-run",
      // A request to another host is seen and reported, but never leaves.
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });

/** A tab that adds to `faults` each request that leaves `site` or fails, and each error of a script. */
export async function openTab(browser: Browser, site: string, faults: string[]): Promise<Page> {
  const tab = await browser.newPage({ viewport: DESKTOP, permissions: ["clipboard-read", "clipboard-write"] });
  tab.setDefaultTimeout(60_000);
  tab.on("request", (request) => request.url().startsWith(site) || faults.push(`left the site: ${request.url()}`));
  tab.on("response", (response) => response.ok() || faults.push(`${response.status()}: ${response.url()}`));
  tab.on("pageerror", (error) => faults.push(`${tab.url()}: ${error.message}`));
  return tab;
}

export async function visit(tab: Page, url: string): Promise<void> {
  await tab.goto(url);
  await hydrated(tab);
}

export async function hydrated(tab: Page): Promise<void> {
  // Next adds this element once React has taken the page over.
  await tab.locator("next-route-announcer").waitFor({ state: "attached" });
  await tab.evaluate(() => document.fonts.ready.then(() => {}));
}

/** Waits for transitions to end, since a colour on its way has no meaningful contrast. */
export const settle = (tab: Page): Promise<unknown> =>
  tab.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    await Promise.allSettled(document.getAnimations().map((animation) => animation.finished));
  });

export async function setTheme(tab: Page, colorScheme: "light" | "dark"): Promise<void> {
  await tab.emulateMedia({ colorScheme });
  await tab.locator(`html.${colorScheme}`).waitFor();
}

/** By all of axe's default rules, which are WCAG A and AA and its best practices, or by those named. */
export async function violationsIn(tab: Page, runOnly?: string[]): Promise<string[]> {
  await settle(tab);
  if (!(await tab.evaluate(() => "axe" in window))) await tab.evaluate(axe.source);
  const violations = await tab.evaluate(
    async (options) => (await (window as unknown as { axe: typeof axe }).axe.run(options)).violations,
    { runOnly, resultTypes: ["violations"], preload: false } satisfies axe.RunOptions,
  );
  return violations.map(({ id, nodes }) => `${tab.url()}: ${id}: ${nodes[0]?.html.slice(0, 200)}`);
}

export async function photograph(tab: Page, name: string): Promise<void> {
  await settle(tab);
  await tab.screenshot({ path: join(import.meta.dirname, "..", "screenshots", `${name}.png`) });
}
