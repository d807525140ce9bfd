import type { Item } from "./schema.ts";

const LIMITS = { responses: 1000, characters: 256 * 1024 * 1024 };

interface StoredResponse {
  /** The whole conversation up to and including this response. Items are shared with the responses before it. */
  items: Item[];
  output: Map<string, Item>;
  /** The response as the client got it. */
  body: object;
}

/** The latest responses, for retrieval, `previous_response_id` and item references. A restart empties it. */
export class ResponseStore {
  /** Oldest first. */
  readonly #responses = new Map<string, StoredResponse>();
  /** How many responses hold each item, so that a shared one is counted once, and the id of the one that brought it. */
  readonly #held = new Map<object, { holders: number; size: number; source: string }>();
  readonly #limits: typeof LIMITS;
  #size = 0;

  constructor(limits = LIMITS) {
    this.#limits = limits;
  }

  conversation(responseId: string): Item[] | undefined {
    return this.#responses.get(responseId)?.items;
  }

  item(itemId: string): Item | undefined {
    return [...this.#responses.values()].find(({ output }) => output.has(itemId))?.output.get(itemId);
  }

  response(responseId: string): object | undefined {
    return this.#responses.get(responseId)?.body;
  }

  /** The ids of the responses that these items were taken from. */
  sourcesOf(items: Item[]): string[] {
    return [...new Set(items.flatMap((item) => this.#held.get(item)?.source ?? []))];
  }

  add(responseId: string, input: Item[], output: Map<string, Item>, body: object): void {
    const items = [...input, ...output.values()];
    this.#responses.set(responseId, { items, output, body });
    this.#count([...items, body], 1, responseId);
    for (const id of this.#responses.keys()) {
      const fits = this.#responses.size <= this.#limits.responses && this.#size <= this.#limits.characters;
      if (fits || id === responseId) break;
      this.#evict(id);
    }
  }

  /** Its input and output go from later responses' conversations too. Returns whether the response was there. */
  delete(responseId: string): boolean {
    for (const stored of this.#responses.values()) {
      const isOwn = (item: Item): boolean => this.#held.get(item)?.source === responseId;
      const own = stored.items.filter(isOwn);
      stored.items = stored.items.filter((item) => !isOwn(item));
      this.#count(own, -1, responseId);
    }
    return this.#evict(responseId);
  }

  #evict(responseId: string): boolean {
    const stored = this.#responses.get(responseId);
    if (stored) this.#count([...stored.items, stored.body], -1, responseId);
    return this.#responses.delete(responseId);
  }

  #count(items: object[], change: 1 | -1, source: string): void {
    for (const item of items) {
      const entry = this.#held.get(item) ?? { holders: 0, size: JSON.stringify(item).length, source };
      if (entry.holders === 0) this.#size += entry.size;
      entry.holders += change;
      this.#held.set(item, entry);
      if (entry.holders > 0) continue;
      this.#size -= entry.size;
      this.#held.delete(item);
    }
  }
}
