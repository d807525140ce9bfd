// A table-driven protobuf codec, just large enough for the messages in schema.ts.
// Types: string, bytes, bool, int, double, json (google.protobuf.Value) or a message name.
// A trailing `*` marks a repeated field. Fields missing from the table decode as `#<number>`.

type Fields = Record<string, unknown>;

interface Field {
  number: number;
  name: string;
  type: string;
  repeated: boolean;
}

export interface JsonEntry {
  key?: string;
  value?: unknown;
}

interface Value {
  nil?: number;
  number?: number;
  string?: string;
  bool?: boolean;
  struct?: { entries?: JsonEntry[] };
  list?: { items?: unknown[] };
}

const VALUE_TABLE = {
  Value: "1 nil int, 2 number double, 3 string string, 4 bool bool, 5 struct Struct, 6 list List",
  Struct: "1 entries JsonEntry*",
  JsonEntry: "1 key string, 2 value json",
  List: "1 items json*",
};

export const toEntries = (object: object): JsonEntry[] =>
  Object.entries(object).map(([key, value]) => ({ key, value }));

export const fromEntries = (entries: JsonEntry[] = []): Fields =>
  Object.fromEntries(entries.map((entry) => [entry.key ?? "", entry.value]));

function toValue(json: unknown): Value {
  if (typeof json === "number") return { number: json };
  if (typeof json === "string") return { string: json };
  if (typeof json === "boolean") return { bool: json };
  if (Array.isArray(json)) return { list: { items: json } };
  return typeof json === "object" && json ? { struct: { entries: toEntries(json) } } : { nil: 0 };
}

function fromValue(value: Value): unknown {
  if (value.list) return value.list.items ?? [];
  if (value.struct) return fromEntries(value.struct.entries);
  return value.number ?? value.string ?? value.bool ?? null;
}

function varint(number: number): Buffer {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, BigInt(number));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

/** Yields the number and raw value of each field of an encoded message. */
function* scan(buffer: Buffer): Generator<[number, number | Buffer]> {
  let at = 0;
  const readVarint = () => {
    for (let value = 0n, shift = 0n; ; shift += 7n) {
      const byte = buffer.readUInt8(at++);
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return Number(BigInt.asIntN(64, value));
    }
  };
  while (at < buffer.length) {
    const tag = readVarint();
    const wire = tag & 7;
    if (wire === 0) {
      yield [tag >>> 3, readVarint()];
      continue;
    }
    const length = wire === 2 ? readVarint() : wire === 1 ? 8 : 4;
    at += length;
    yield [tag >>> 3, buffer.subarray(at - length, at)];
  }
}

function parseFields(spec: string): Field[] {
  return [...spec.matchAll(/(\d+) (\w+) (\w+)(\*?)/g)].map(([, number, name = "", type = "", star]) => ({
    number: Number(number),
    name,
    type,
    repeated: star === "*",
  }));
}

interface Codec<Messages> {
  encode: <Name extends keyof Messages>(message: Name, value: Messages[Name]) => Buffer;
  decode: <Name extends keyof Messages>(message: Name, buffer: Buffer) => Messages[Name];
}

/** `Messages` gives the shape of each message that is encoded or decoded by name. It must agree with `table`. */
export function createCodec<Messages>(table: Record<string, string>): Codec<Messages> {
  const messages = new Map(
    Object.entries({ ...VALUE_TABLE, ...table }).map(([name, spec]) => [name, parseFields(spec)]),
  );

  function fieldsOf(message: string): Field[] {
    const fields = messages.get(message);
    if (!fields) throw new Error(`no message named ${message}`);
    return fields;
  }

  function toBytes(type: string, value: unknown): Buffer {
    if (type === "json") return encode("Value", toValue(value));
    if (typeof value === "string" || value instanceof Uint8Array) return Buffer.from(value);
    if (typeof value === "object" && value) return encode(type, value);
    throw new TypeError(`cannot encode a ${typeof value} as ${type}`);
  }

  function encodeField({ number, type }: Field, value: unknown): Buffer[] {
    if (type === "int" || type === "bool") return [varint(number * 8), varint(Number(value))];
    if (type === "double") {
      const bytes = Buffer.alloc(8);
      bytes.writeDoubleLE(Number(value));
      return [varint(number * 8 + 1), bytes];
    }
    const bytes = toBytes(type, value);
    return [varint(number * 8 + 2), varint(bytes.length), bytes];
  }

  function decodeField({ type }: Field, raw: number | Buffer): unknown {
    if (typeof raw === "number") return type === "bool" ? raw !== 0 : raw;
    if (type === "bytes") return raw;
    if (type === "double") return raw.readDoubleLE();
    if (type === "string") return raw.toString();
    return type === "json" ? fromValue(decode("Value", raw)) : decode(type, raw);
  }

  function encode(message: string, object: object): Buffer {
    return Buffer.concat(
      fieldsOf(message).flatMap((field) => {
        const value: unknown = Reflect.get(object, field.name);
        if (value === undefined) return [];
        const items: unknown[] = field.repeated && Array.isArray(value) ? value : [value];
        return items.flatMap((item) => encodeField(field, item));
      }),
    );
  }

  function decode(message: string, buffer: Buffer): Fields {
    const single: Fields = {};
    const repeated: Record<string, unknown[]> = {};
    for (const [number, raw] of scan(buffer)) {
      const field = fieldsOf(message).find((candidate) => candidate.number === number);
      if (!field) single[`#${number}`] = typeof raw === "number" ? raw : raw.toString().slice(0, 200);
      else if (field.repeated) (repeated[field.name] ??= []).push(decodeField(field, raw));
      else single[field.name] = decodeField(field, raw);
    }
    return { ...single, ...repeated };
  }

  const codec: Record<keyof Codec<Messages>, unknown> = { encode, decode };
  return codec as Codec<Messages>;
}
