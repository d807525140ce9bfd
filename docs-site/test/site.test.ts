// Drives the built site in Chromium. Run it through ../check.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { loadPages } from "../lib/pages.ts";
import { read, tarballName } from "../lib/repository.ts";
import { search } from "../lib/search.ts";
import { DESKTOP, hydrated, launch, openTab, PHONE, photograph, setTheme, violationsIn, visit } from "./browser.ts";
import { startHost } from "./host.ts";
import { type Survey, survey } from "./survey.ts";

const pages = loadPages();
const host = await startHost();
const site = host.url;
const browser = await launch();
const faults: string[] = [];
after(() => browser.close().finally(() => host.close()));

let surveyed: Promise<Survey[]> | undefined;
/** Made once, and only if a test asks for it, since it takes most of the suite's time. */
const surveyAll = (): Promise<Survey[]> => (surveyed ??= visitEveryPage());

async function visitEveryPage(): Promise<Survey[]> {
  const waiting = [site, `${site}404.html`, ...pages.map((page) => `${site}${page.url.slice(1)}/`)];
  const surveys: Survey[] = [];
  await Promise.all(
    [1, 2].map(async () => {
      const tab = await openTab(browser, site, faults);
      for (let url = waiting.shift(); url; url = waiting.shift()) surveys.push(await survey(tab, url));
      await tab.close();
    }),
  );
  return surveys;
}

function testSurveys(name: string, body: (surveys: Survey[]) => void | Promise<void>): void {
  void test(name, async () => body(await surveyAll()));
}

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
  for (let presses = 0; presses < 120; presses++) {
    await tab.keyboard.press("Tab");
    if (!(await target.evaluate((element) => element === document.activeElement))) continue;
    return assert.notEqual(await target.evaluate((element) => getComputedStyle(element).outlineStyle), "none");
  }
  assert.fail(`Tab never reaches ${String(target)}`);
}

testSurveys("no link, anchor or image is broken", async (surveys) => {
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

testSurveys("the index and each page's navigation lead to every page", (surveys) => {
  const manual = surveys.filter(({ url }) => url !== site && url.endsWith("/")).map(({ url }) => url);
  assert.ok(manual.includes(`${site}clients/codex/`));
  const listing = surveys.filter(({ url }) => url.endsWith("/"));
  none(listing.flatMap(({ url, links }) => manual.filter((to) => !links.includes(to)).map((to) => [url, to])));
});

for (const theme of ["light", "dark"] as const) {
  testSurveys(`every page passes axe in ${theme}`, (surveys) => none(surveys.flatMap((page) => page[theme])));
}

testSurveys("no page is wider than a phone", (surveys) =>
  none(surveys.filter(({ overhang }) => overhang > 0).map(({ url, overhang }) => [url, overhang])),
);

testSurveys("no table is cut off, at any width", (surveys) =>
  none(surveys.filter(({ cutTablesAt }) => cutTablesAt.length > 0).map(({ url, cutTablesAt }) => [url, cutTablesAt])),
);

testSurveys("every page has one skip link", (surveys) =>
  none(surveys.filter(({ skipLinks }) => skipLinks !== 1).map(({ url }) => url)),
);

void test("a wrong address gets the site's own page, and text comes with its charset", async () => {
  for (const address of [`${site}no-such-page/`, `${site}%E0%A4`, new URL("/elsewhere", site)]) {
    const response = await fetch(address);
    assert.equal(response.status, 404);
    assert.match(await response.text(), /<h1>No such page/);
  }
  assert.equal((await fetch(`${site}errors`)).url, `${site}errors/`);
  assert.equal((await fetch(`${site}raw/docs/errors.md`)).headers.get("content-type"), "text/plain; charset=utf-8");
});

testAt("quick-start/", "the quick start's first command installs the package that the site holds", async (tab) => {
  const name = tarballName();
  const command = tab.locator("article pre").first();
  await command.getByText(site).waitFor();
  assert.equal(await command.innerText(), `curl -fLO ${site}${name} && npm install --global ./${name}`);
  const input = Buffer.from(await (await fetch(site + name)).arrayBuffer());
  const packed = execFileSync("tar", ["-tz"], { input, encoding: "utf8" }).split("\n");
  none(
    ["package.json", "dist/cli/main.js", "docs/quick-start.md"].filter((path) => !packed.includes(`package/${path}`)),
  );
});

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

/** Opens the search with the keyboard, and types into it. */
async function searchFor(tab: Page, query: string): Promise<void> {
  await tab.keyboard.press("Control+k");
  await tab.getByRole("dialog").getByPlaceholder("Search").fill(query);
}

const firstHit = (tab: Page) => tab.getByRole("option").first();

testAt("", "search finds a section by a word in it, with the keyboard alone", async (tab) => {
  await searchFor(tab, "kerberos");
  await tab.getByRole("dialog").getByText("NTLM").waitFor();
  await photograph(tab, "search");
  none(await violationsIn(tab));
  await tab.keyboard.press("Enter");
  await tab.waitForURL(`${site}settings/#proxies`);
  await titled(tab, "Settings");
});

/** Taken from the product's source, so that a new code fails here until the manual has it. */
function errorNames(): string[] {
  const table = read("src/contract/errors.ts").toString();
  const server = read("src/hosts/http/errors.ts").toString();
  const matches = [
    ...table.matchAll(/^ {2}"?([a-z-]+)"?: \{\s+problem:/gm),
    ...table.matchAll(/openAiCode: "(\w+)"/g),
    ...server.matchAll(/"([a-z]+(?:_[a-z]+)+)"/g),
  ];
  return [...new Set(matches.map(([, name = ""]) => name))];
}

testAt(
  "errors/",
  "each error's name, in every protocol's spelling, is the first hit and leads to its row",
  async (tab) => {
    const names = errorNames();
    none(
      ["quota-spent", "token-rejected", "insufficient_quota", "rate_limit_error"].filter(
        (name) => !names.includes(name),
      ),
    );
    const rows = await tab.locator("tr[id]").evaluateAll((all) => all.map(({ id }) => id));
    const passages = await (await fetch(`${site}search.json`)).json();
    none(names.filter((name) => !rows.includes(name) || search(passages, name)[0]?.url !== `/errors/#${name}`));

    await searchFor(tab, "quota-spent");
    await firstHit(tab).waitFor();
    await tab.keyboard.press("Enter");
    assert.equal(await tab.locator("tr:target td").first().innerText(), "quota-spent");
  },
);

for (const [device, size] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  testAt("", `on a ${device}, a hit on another page brings its row into view`, async (tab) => {
    await tab.setViewportSize(size);
    await searchFor(tab, "token-rejected");
    await firstHit(tab).click();
    await tab.waitForURL(`${site}errors/#token-rejected`);
    await hydrated(tab);
    await tab.waitForFunction(() => {
      const { left = 0, top = -1 } = document.querySelector("tr:target")?.getBoundingClientRect() ?? {};
      return document.elementFromPoint(left + 2, top + 2)?.closest("tr:target");
    });
    await photograph(tab, `row-${device}`);
  });
}

testAt("", "search finds what is only in a code block", async (tab) => {
  await searchFor(tab, "npm uninstall");
  await firstHit(tab).getByText("Quick start › Remove it").waitFor();
  await tab.getByRole("combobox").fill("ANTHROPIC_BASE_URL");
  await tab.getByRole("option").getByText("ANTHROPIC_BASE_URL").first().waitFor();
});

testAt("", "after a failed download of its index, search says so, and works at the next try", async (tab) => {
  await tab.route("**/search.json", (route) => route.abort());
  await searchFor(tab, "kerberos");
  await tab.getByRole("alert").getByText("could not be downloaded").waitFor();
  await tab.unroute("**/search.json");
  await tab.getByRole("button", { name: "Try again" }).click();
  await firstHit(tab).getByText("NTLM").waitFor();
});

testAt("settings/", "closing the search gives the focus back", async (tab) => {
  await tab.getByRole("link", { name: "View source" }).focus();
  await searchFor(tab, "model");
  await tab.keyboard.press("Escape");
  await tab.locator("a:focus").getByText("View source").waitFor();
});

testAt("settings/", "a failed copy says so, and works at the next try", async (tab) => {
  await tab.route("**/raw/**", (route) => route.abort());
  await tab.getByRole("button", { name: "Copy Markdown" }).click();
  await tab.getByRole("button", { name: /Could not copy/ }).waitFor();
  await tab.unroute("**/raw/**");
  await tab.getByRole("button", { name: /Could not copy/ }).click();
  await tab.getByRole("button", { name: "Copied" }).waitFor();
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
  await tabTo(tab, sidebar.getByRole("link", { name: "Quick start" }));
  await tab.keyboard.press("Enter");
  await titled(tab, "Quick start");
  await tabTo(tab, tab.locator("#nd-toc").getByRole("link", { name: "Sign in" }));
  await tab.keyboard.press("Enter");
  await tab.waitForURL(`${site}quick-start/#sign-in`);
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
