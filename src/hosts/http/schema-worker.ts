// The worker thread of schema-checker.ts. It says that it is ready, and then answers each Check with a Verdict.
import { parentPort } from "node:worker_threads";
import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { RE2JS } from "re2js";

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

const OPTIONS: Options = {
  strict: false,
  logger: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  allErrors: true,
  ownProperties: true,
  // Without it, 0.07 is no multiple of 0.01.
  multipleOfPrecision: 9,
  code: { regExp: Object.assign(compilePattern, { code: "" }) },
};

/** Few clients say which draft they mean. Draft 2020-12 reads all of draft 7 but its form of tuples. */
function compile(schema: object): ValidateFunction {
  const compileWith = (ajv: Ajv): ValidateFunction => ajv.removeKeyword("id").compile({ ...schema, $async: false });
  try {
    return compileWith(new Ajv2020(OPTIONS));
  } catch {
    return compileWith(new Ajv(OPTIONS));
  }
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const place = instancePath.slice(1).replaceAll("/", ".") || "top level";
  const detail: unknown = params.allowedValues ?? params.allowedValue ?? params.additionalProperty;
  const report = `${place}: ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
  return report.slice(0, LONGEST_REPORT).toWellFormed();
}

function judge({ schema, json }: Check): Verdict {
  try {
    const validate = compile(schema);
    if (validate(JSON.parse(json))) return {};
    return { violation: validate.errors?.slice(0, MAX_REPORTED).map(describe).join("; ") };
  } catch {
    return { unchecked: "it is not valid JSON Schema, or refers to another document" };
  }
}

parentPort?.on("message", (check: Check) => parentPort?.postMessage(judge(check)));
parentPort?.postMessage("ready");
