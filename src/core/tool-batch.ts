const BRIEF_WAIT_MS = 250;
/** Parallel calls have been seen to arrive 1.2 s apart. */
const WAIT_FOR_COUNT_MS = 1500;

/** The tool calls of one model call. Nothing marks the last of them, so this judges when to stop waiting for more. */
export class ToolBatch {
  /** Names of the calls whose arguments are still being written, by the backend's id. */
  readonly #named = new Map<string, string>();
  #arrived = 0;
  #count?: number;

  get isComplete(): boolean {
    return this.#count !== undefined && this.#arrived >= this.#count;
  }

  get nextName(): string | undefined {
    return this.#named.values().next().value;
  }

  name(id: string, name: string): void {
    this.#named.set(id, name);
  }

  list(count: number): void {
    this.#count = count;
  }

  add(call?: { id: string; name: string }): void {
    this.#arrived++;
    if (!call || this.#named.delete(call.id)) return;
    // Should the two events not share an id, the name must not linger as a call that never comes.
    const namesake = [...this.#named].find(([, name]) => name === call.name);
    if (namesake) this.#named.delete(namesake[0]);
  }

  /** The count may include calls that never reach us, so it is not waited for in full. */
  patienceMs(modelSendsCounts: boolean): number {
    return this.#count === undefined && modelSendsCounts ? WAIT_FOR_COUNT_MS : BRIEF_WAIT_MS;
  }
}
