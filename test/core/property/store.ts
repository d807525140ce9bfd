/** Records in memory, shared by several processes, with the claim rules of the store on disk. */
export class SimulatedStore {
  /** By agent id: `{ key, json, holder, checkpoints, texts, terms }`. */
  entries = new Map();
  isFull = false;
  #world;
  #created = 0;
  #saves = 0;

  constructor(world) {
    this.#world = world;
  }

  /** The `RecordStore` as one process sees it. A process that crashed can change nothing. */
  open(process) {
    const free = (key) =>
      [...this.entries].filter(
        ([, entry]) => !process.crashed && entry.key === key && entry.json && !this.holder(entry),
      );
    const claim = (key, id) => (free(key).some(([other]) => other === id) ? this.#hold(process, id) : undefined);
    const stored = (matches) =>
      [...this.entries]
        .filter(([, entry]) => !process.crashed && entry.json && matches(entry))
        .sort(([, a], [, b]) => b.savedAt - a.savedAt)
        .map(([id, entry]) => ({
          id,
          home: id,
          key: entry.key,
          record: this.holder(entry) ? undefined : JSON.parse(entry.json),
        }));
    return {
      list: (key) => stored((entry) => entry.key === key),
      search: (term) => stored((entry) => entry.terms?.includes(term)),
      checkpointsOf: ({ id }) => this.entries.get(id).checkpoints.map((line) => JSON.parse(line)),
      textOf: ({ id }, digest) => this.entries.get(id)?.texts.get(digest),
      claim,
      create: (key) => {
        const id = `agent-${++this.#created}`;
        this.entries.set(id, { key, checkpoints: [], texts: new Map() });
        return this.#hold(process, id);
      },
      clear: (key) => {
        for (const [id] of free(key)) claim(key, id).remove();
      },
    };
  }

  holder(entry) {
    return entry?.holder?.crashed ? undefined : entry?.holder;
  }

  #hold(process, id) {
    const { oracle, cursor } = this.#world;
    const entry = this.entries.get(id);
    entry.holder = process;
    let held = true;
    const letGo = (remove) => {
      if (!held || process.crashed) return;
      held = false;
      entry.holder = undefined;
      oracle.claimEnded(cursor.agent(id));
      if (!remove) return;
      this.entries.delete(id);
      cursor.agent(id).loseState();
    };
    return {
      agent: { id, home: id },
      record: entry.json && JSON.parse(entry.json),
      save: (record) => {
        if (!held || process.crashed) return;
        oracle.expect((record.turn?.kept ?? 0) <= record.seen, "a saved record would be read back as damaged");
        entry.savedAt = ++this.#saves;
        // A save that fails takes the older record with it.
        entry.json = this.isFull ? undefined : JSON.stringify(record);
      },
      addCheckpoints: (checkpoints) => {
        if (held && !process.crashed && !this.isFull)
          entry.checkpoints.push(...checkpoints.map((each) => JSON.stringify(each)));
      },
      keepText: (digest, text) => {
        if (held && !process.crashed && !this.isFull) entry.texts.set(digest, text);
      },
      index: (terms) => {
        if (held && !process.crashed && !this.isFull) entry.terms ??= terms;
      },
      release: () => letGo(!entry.json),
      remove: () => letGo(true),
    };
  }
}
