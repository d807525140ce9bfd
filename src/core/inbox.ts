/** A queue with one reader, who can wait for it to fill. */
export class Inbox<Item> {
  #items: Item[] = [];
  #next = 0;
  #wake?: () => void;

  push(item: Item): void {
    this.#items.push(item);
    this.#wake?.();
  }

  take(): Item | undefined {
    const item = this.#items[this.#next++];
    if (this.#next >= this.#items.length) {
      this.#items = [];
      this.#next = 0;
    }
    return item;
  }

  /** Resolves with true on a push or an abort, and with false once the time is up. */
  wait(signal: AbortSignal, timeoutMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (woken: boolean): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        this.#wake = undefined;
        resolve(woken);
      };
      const wake = (): void => finish(true);
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs, false);
      signal.addEventListener("abort", wake);
      this.#wake = wake;
    });
  }
}
