/** A `RecordStore` in memory. `entries` holds `{ key, json, isHeld, checkpoints, texts, terms }` by agent id. */
export function createMemoryStore() {
  const entries = new Map();
  let created = 0;
  const free = (key) => [...entries].filter(([, entry]) => entry.key === key && entry.json && !entry.isHeld);
  const stored = (matches) =>
    [...entries]
      .filter(([, entry]) => entry.json && matches(entry))
      .map(([id, { key, json, isHeld }]) => ({ id, home: id, key, record: isHeld ? undefined : JSON.parse(json) }));

  function hold(id) {
    const entry = Object.assign(entries.get(id), { isHeld: true });
    return {
      agent: { id, home: id },
      record: entry.json && JSON.parse(entry.json),
      save: (record) => void (entry.json = JSON.stringify(record)),
      addCheckpoints: (checkpoints) => void entry.checkpoints.push(...structuredClone(checkpoints)),
      keepText: (digest, text) => void entry.texts.set(digest, text),
      index: (terms) => void (entry.terms ??= terms),
      release: () => void (entry.isHeld = false),
      remove: () => void entries.delete(id),
    };
  }

  return {
    entries,
    list: (key) => stored((entry) => entry.key === key),
    search: (term) => stored((entry) => entry.terms?.includes(term)),
    checkpointsOf: ({ id }) => entries.get(id).checkpoints,
    textOf: ({ id }, digest) => entries.get(id)?.texts.get(digest),
    claim: (key, id) => (free(key).some(([other]) => other === id) ? hold(id) : undefined),
    create(key) {
      const id = `agent-${++created}`;
      entries.set(id, { key, checkpoints: [], texts: new Map() });
      return hold(id);
    },
    clear(key) {
      for (const [id] of free(key)) entries.delete(id);
    },
  };
}
