// Replays an ANSI stream with xterm.js in Chromium.
import { fileURLToPath } from "node:url";
import type * as Xterm from "@xterm/headless";
import { type Browser, chromium, type Page } from "playwright-core";

export interface Picture {
  png: Buffer;
  /** Read from the page, so it is what the picture shows. */
  text: string;
}

interface Size {
  cols: number;
  rows: number;
}

/** What `replay` uses of the page. The project is compiled without the DOM's types. */
declare const window: {
  Terminal: new (
    options: object,
  ) => Xterm.Terminal & {
    open(parent: unknown): void;
    onRender(listener: () => void): void;
    refresh(start: number, end: number): void;
  };
  terminal?: Xterm.Terminal;
  document: { getElementById(id: string): unknown };
};

const XTERM = fileURLToPath(import.meta.resolve("@xterm/xterm"));
const XTERM_STYLE = fileURLToPath(import.meta.resolve("@xterm/xterm/css/xterm.css"));
const BACKGROUND = "#0a0a0a";
const PADDING = 8;
const LOOK = {
  fontFamily: '"DejaVu Sans Mono", Menlo, Consolas, monospace',
  fontSize: 15,
  scrollback: 0,
  cursorInactiveStyle: "bar",
  theme: { background: BACKGROUND, foreground: "#e5e5e5" },
};
const PAGE = `<!doctype html><div id="frame" style="width:fit-content;padding:${PADDING}px;background:${BACKGROUND}"></div>`;

/** Runs in the page. */
async function replay({ ansi, options }: { ansi: string; options: Size }): Promise<void> {
  window.terminal?.dispose();
  const terminal = (window.terminal = new window.Terminal(options));
  terminal.open(window.document.getElementById("frame"));
  // A stream that was cut inside a synchronized update would not be drawn until that is closed.
  await new Promise<void>((resolve) => terminal.write(`${ansi}\u001b[?2026l`, resolve));
  await new Promise<void>((resolve) => {
    terminal.onRender(resolve);
    terminal.refresh(0, options.rows - 1);
  });
}

export class Renderer {
  readonly #browser: Browser;
  readonly #page: Page;

  private constructor(browser: Browser, page: Page) {
    this.#browser = browser;
    this.#page = page;
  }

  /** `scale` is a whole number, or seams show between the rows. */
  static async open(executablePath: string, scale = 1): Promise<Renderer> {
    // The page needs no network, and with this the browser's own services get none.
    const args = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-lcd-text"];
    const { CURSOR_API_KEY: _key, ...env } = process.env;
    const browser = await chromium.launch({ executablePath, args, env });
    try {
      const page = await browser.newPage({ viewport: { width: 1280, height: 1024 }, deviceScaleFactor: scale });
      await page.setContent(PAGE);
      await page.addStyleTag({ path: XTERM_STYLE });
      await page.addScriptTag({ path: XTERM });
      return new Renderer(browser, page);
    } catch (error) {
      await browser.close();
      throw error;
    }
  }

  /** `cropRows` are left off the bottom of the picture. */
  async render(ansi: string, size: Size, cropRows = 0): Promise<Picture> {
    const page = this.#page;
    await page.evaluate(replay, { ansi, options: { ...LOOK, ...size } });
    const clip = await page.locator("#frame").boundingBox();
    if (!clip) throw new Error("Chromium drew no terminal.");
    const cropped = cropRows && (cropRows * (clip.height - 2 * PADDING)) / size.rows + PADDING;
    const png = await page.screenshot({ fullPage: true, clip: { ...clip, height: clip.height - cropped } });
    const rows = await page.locator(".xterm-rows > div").allTextContents();
    return { png, text: rows.map((row) => row.replaceAll("\u00a0", " ").trimEnd()).join("\n") };
  }

  close(): Promise<void> {
    return this.#browser.close();
  }
}
