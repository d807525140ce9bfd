// Drives the built site in Chromium. Run it through ../check.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { loadPages } from "../lib/pages.ts";
import { read } from "../lib/repository.ts";
import { launch, openTab, PHONE, photograph, setTheme, violationsIn, visit } from "./browser.ts";
import { startHost } from "./host.ts";
import { type Survey, survey } from "./survey.ts";

const pages = loadPages();
const host = await startHost();
const site = host.url;
const browser = await launch();
const faults: string[] = [];
after(() => browser.close().finally(() => host.close()));

const waiting = [site, `${site}404.html`, ...pages.map((page) => `${site}${page.url.slice(1)}/`)];
const surveys: Survey[] = [];
await Promise.all(
  [1, 2].map(async () => {
    const tab = await openTab(browser, site, faults);
    for (let url = waiting.shift(); url; url = waiting.shift()) surveys.push(await survey(tab, url));
    await tab.close();
  }),
);

function testAt(path: string, name: string, body: (tab: Page) => Promise<void>): void {
  void test(name, async (context) => {
    const tab = await openTab(browser, site, faults);
    context.after(() => tab.close());
    await visit(tab, site + path);
    await body(tab);
  });
}

const titled = (tab: Page, name: string) => tab.getByRole("heading", { level: 1, name }).waitFor();
const none = (problems: unknown[]) => assert.deepEqual(problems, []);

/** Presses Tab until the target has the focus, and checks that this shows. */
async function tabTo(tab: Page, target: Locator): Promise<void> {
  for (let presses = 0; presses < 60; presses++) {
    await tab.keyboard.press("Tab");
    if (!(await target.evaluate((element) => element === document.activeElement))) continue;
    return assert.notEqual(await target.evaluate((element) => getComputedStyle(element).outlineStyle), "none");
  }
  assert.fail(`Tab never reaches ${String(target)}`);
}

void test("no link, anchor or image is broken", async () => {
  const broken = surveys.flatMap((page) => page.brokenImages);
  for (const { url, links } of surveys) {
    // Links to other sites are not followed.
    for (const link of links.filter((href) => href.startsWith(new URL(site).origin))) {
      const [address = "", anchor] = link.split("#");
      const target = surveys.find((page) => page.url === address);
      const isSound = target ? !anchor || target.ids.includes(decodeURI(anchor)) : (await fetch(address)).ok;
      if (!isSound) broken.push(`${url} links to ${link}`);
    }
  }
  none(broken);
});

void test("the index and each page's navigation lead to every page", () => {
  const manual = surveys.filter(({ url }) => url !== site && url.endsWith("/")).map(({ url }) => url);
  assert.ok(manual.includes(`${site}clients/codex/`));
  const listing = surveys.filter(({ url }) => url.endsWith("/"));
  none(listing.flatMap(({ url, links }) => manual.filter((to) => !links.includes(to)).map((to) => [url, to])));
});

for (const theme of ["light", "dark"] as const) {
  void test(`every page passes axe in ${theme}`, () => none(surveys.flatMap((page) => page[theme])));
}

void test("no page is wider than a phone", () =>
  none(surveys.filter(({ overhang }) => overhang > 0).map(({ url, overhang }) => [url, overhang])));

void test("llms.txt lists every page, and each link gives that page's Markdown", async () => {
  const text = await (await fetch(`${site}llms.txt`)).text();
  assert.match(text, /^# anycursor\n\n> \S/);
  const links = [...text.matchAll(/^- \[.+?\]\((.+?)\)/gm)].map(([, link = ""]) => new URL(link, site));
  const served = await Promise.all(links.map(async (link) => (await fetch(link)).text()));
  assert.deepEqual(
    served,
    pages.map((page) => page.markdown),
  );
});

testAt("", "search finds a section by a word in its table, with the keyboard alone", async (tab) => {
  await tab.keyboard.press("Control+k");
  await tab.getByRole("dialog").getByPlaceholder("Search").waitFor();
  await tab.keyboard.type("kerberos");
  await tab.getByRole("dialog").getByText("NTLM").waitFor();
  await photograph(tab, "search");
  none(await violationsIn(tab));
  await tab.keyboard.press("ArrowDown");
  await tab.keyboard.press("Enter");
  await tab.waitForURL(`${site}settings/#proxies`);
  await titled(tab, "Settings");
});

testAt("settings/", "the keyboard skips the navigation and copies the page as Markdown", async (tab) => {
  await tab.keyboard.press("Tab");
  assert.equal(await tab.locator(":focus").textContent(), "Skip to content");
  await tab.keyboard.press("Enter");
  await tab.keyboard.press("Tab");
  assert.match(await tab.locator(":focus").innerText(), /Copy Markdown/);
  await tab.keyboard.press("Enter");
  await tab.getByRole("button", { name: /Copied/ }).waitFor();
  assert.equal(await tab.evaluate(() => navigator.clipboard.readText()), read("docs/settings.md").toString());
});

testAt("settings/", "the keyboard reaches another page, the theme and the table of contents", async (tab) => {
  const sidebar = tab.getByRole("complementary", { name: "Manual" });
  await tabTo(tab, sidebar.getByRole("link", { name: "The HTTP server" }));
  await tab.keyboard.press("Enter");
  await titled(tab, "The HTTP server");
  await tabTo(tab, tab.locator("#nd-toc").getByRole("link", { name: "Guards" }));
  await tab.keyboard.press("Enter");
  await tab.waitForURL(`${site}http/#guards`);
  await sidebar.getByRole("button", { name: /theme/i }).press("Enter");
  await tab.locator("html.dark").waitFor();
});

testAt("http/", "on a phone, the menu leads to another page", async (tab) => {
  await tab.setViewportSize(PHONE);
  none(await violationsIn(tab));
  await tab.getByRole("button", { name: "Open Sidebar" }).click();
  await photograph(tab, "menu-phone");
  none(await violationsIn(tab));
  await tab.locator("#nd-sidebar-mobile").getByRole("link", { name: "Codex" }).click();
  await titled(tab, "Codex");
});

for (const [name, path] of Object.entries({ home: "", guide: "quick-start/", reference: "errors/" })) {
  testAt(path, `the ${name} page follows the system's theme`, async (tab) => {
    const paper = () => tab.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await photograph(tab, `${name}-light`);
    await setTheme(tab, "dark");
    await photograph(tab, `${name}-dark`);
    assert.notEqual(await paper(), light);
    await tab.setViewportSize(PHONE);
    await photograph(tab, `${name}-phone`);
  });
}

// Last, so that it covers all of the above.
void test("no request failed or went to another host, and no script threw", () => none([...new Set(faults)]));
