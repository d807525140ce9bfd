// The worker thread of schema-checker.ts. It says that it is ready, and then answers each Check with a Verdict.
import { parentPort } from "node:worker_threads";
import type { ErrorObject, Options, ValidateFunction } from "ajv";
import AjvDraft04 from "ajv-draft-04";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import { RE2JS } from "re2js";
import { z } from "zod";
import { messageOf } from "../../contract/errors.ts";
import { isObject } from "../../system/files.ts";

export interface Check {
  schema: object;
  json: string;
}

/** Empty if the JSON fits the schema. */
export interface Verdict {
  violation?: string;
  /** Why there is no verdict. */
  unchecked?: string;
}

const MAX_REPORTED = 3;
const LONGEST_REPORT = 300;

/**
 * RE2 matches in linear time, where JavaScript's engine can take years on an everyday pattern. It has no look-around or
 * back-references, so a pattern with those is left to JavaScript's engine and the time limit.
 */
function compilePattern(pattern: string): { test(text: string): boolean; toString(): string } {
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    // Ajv tells patterns apart by this string.
    return { test: (text) => compiled.test(text), toString: () => pattern };
  } catch {
    return new RegExp(pattern, /\\p\{/i.test(pattern) ? "u" : "");
  }
}

function fits(format: z.ZodType): (text: string) => boolean {
  return (text) => format.safeParse(text).success;
}

const isDateTime = fits(z.iso.datetime({ offset: true }));

/** The formats that OpenAI and Anthropic hold a reply to. Any other is only a description, as in JSON Schema itself. */
const FORMATS = {
  "date-time": isDateTime,
  date: fits(z.iso.date()),
  time: (text: string): boolean => isDateTime(`2000-01-01T${text}`) || isDateTime(`2000-01-01T${text}Z`),
  duration: fits(z.iso.duration()),
  email: fits(z.email({ pattern: z.regexes.html5Email })),
  hostname: fits(z.hostname()),
  uri: (text: string): boolean => URL.canParse(text),
  ipv4: fits(z.ipv4()),
  ipv6: fits(z.ipv6()),
  uuid: fits(z.guid()),
};

const OPTIONS: Options = {
  strict: false,
  logger: false,
  meta: false,
  validateSchema: false,
  formats: FORMATS,
  allErrors: true,
  ownProperties: true,
  // Without it, 0.07 is no multiple of 0.01.
  multipleOfPrecision: 9,
  code: { regExp: Object.assign(compilePattern, { code: "" }) },
};

/**
 * Few clients say which draft they mean, so a schema is read by the latest one in which it is valid. Draft 2019-09 also
 * reads drafts 6 and 7. Each schema gets an Ajv of its own, since Ajv would refuse a second schema with the same `$id`.
 */
const DRAFTS = [Ajv2020, Ajv2019, AjvDraft04.default].map((Draft) => ({
  Draft,
  meta: new Draft({ strict: false, logger: false, validateFormats: false }),
}));

function compile(given: object): ValidateFunction {
  const schema = { ...spellOutNullable(given), $schema: undefined, $async: false };
  const faults: string[] = [];
  const invalidities: string[] = [];
  for (const { Draft, meta } of DRAFTS) {
    if (meta.validateSchema(schema) !== true) {
      invalidities.push(describe(meta.errors?.slice(0, 1)));
      continue;
    }
    try {
      // After draft 4, `id` means nothing.
      return new Draft(OPTIONS).removeKeyword("id").compile(schema);
    } catch (error) {
      faults.push(messageOf(error));
    }
  }
  throw new Error(faults[0] ?? invalidities[0]);
}

const HOLD_DATA = new Set(["const", "enum", "default", "example", "examples"]);
const HOLD_NAMED_SCHEMAS = new Set(["properties", "patternProperties", "dependentSchemas", "definitions", "$defs"]);
const CAN_REFUSE_NULL = new Set(["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"]);

/** OpenAPI allows null by `nullable`, which Ajv reads only beside `type`. Elsewhere it becomes an `anyOf`. */
function spellOutNullable(schema: object): Record<string, unknown> {
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    return isObject(value) ? spellOutNullable(value) : value;
  };
  const entries = Object.entries(schema).map(([key, value]: [string, unknown]): [string, unknown] => {
    if (HOLD_DATA.has(key)) return [key, value];
    if (!HOLD_NAMED_SCHEMAS.has(key) || !isObject(value)) return [key, visit(value)];
    return [key, Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, visit(inner)]))];
  });
  const { nullable, ...others } = Object.fromEntries(entries);
  if (nullable !== true) return others;
  const pick = (refusesNull: boolean): object =>
    Object.fromEntries(Object.entries(others).filter(([key]) => CAN_REFUSE_NULL.has(key) === refusesNull));
  return { ...pick(false), ...("type" in others && { nullable }), anyOf: [pick(true), { type: "null" }] };
}

function describe(errors: ErrorObject[] | null | undefined): string {
  const reports = (errors ?? []).slice(0, MAX_REPORTED).map(({ instancePath, message, params }) => {
    const place = instancePath.slice(1).replaceAll("/", ".") || "top level";
    const detail: unknown = params.allowedValues ?? params.allowedValue ?? params.additionalProperty;
    return shorten(`${place}: ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`);
  });
  return reports.join("; ");
}

function shorten(report: string): string {
  return report.slice(0, LONGEST_REPORT).toWellFormed();
}

function judge({ schema, json }: Check): Verdict {
  try {
    const validate = compile(schema);
    return validate(JSON.parse(json)) ? {} : { violation: describe(validate.errors) };
  } catch (error) {
    return { unchecked: shorten(messageOf(error)) };
  }
}

parentPort?.on("message", (check: Check) => parentPort?.postMessage(judge(check)));
parentPort?.postMessage("ready");
