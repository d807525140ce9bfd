/** A `RecordStore` in memory. `entries` holds `{ key, json, isHeld }` by agent id. */
export function createMemoryStore() {
  const entries = new Map();
  let created = 0;
  const free = (key) => [...entries].filter(([, entry]) => entry.key === key && entry.json && !entry.isHeld);

  function hold(id) {
    const entry = Object.assign(entries.get(id), { isHeld: true });
    return {
      agent: { id, home: id },
      record: entry.json && JSON.parse(entry.json),
      save: (record) => void (entry.json = JSON.stringify(record)),
      release: () => void (entry.isHeld = false),
      remove: () => void entries.delete(id),
    };
  }

  return {
    entries,
    list: (key) => free(key).map(([agentId, { json }]) => ({ agentId, record: JSON.parse(json) })),
    claim: (key, id) => (free(key).some(([other]) => other === id) ? hold(id) : undefined),
    create(key) {
      const id = `agent-${++created}`;
      entries.set(id, { key });
      return hold(id);
    },
    clear(key) {
      for (const [id] of free(key)) entries.delete(id);
    },
  };
}
