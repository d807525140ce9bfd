// Today's spend. The budget asks for it at every step, so each line of the ledger is read only once.
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { assumedCostOf, isIncluded } from "../models/facts.ts";
import { parseStored } from "../state/files.ts";
import { dayOf, dayOfCall, fileOfDay, LINE_FORMAT, type LedgerLine, linesOf } from "./ledger.ts";
import { readOpenCalls } from "./ledger-open.ts";
import { addCost, type Spend } from "./ledger-totals.ts";
import { attempt } from "../system/files.ts";

const LINE_FEED = 0x0a;

/** The settings that cap a day's spend: all of it, and that on paid models. */
export type BudgetKey = "budget" | "paidBudget";
export type Limits = Partial<Record<BudgetKey, number>>;

export interface DaySpend extends Spend {
  /** The two parts of `dollars`. */
  includedDollars: number;
  paidDollars: number;
  unpricedPaidCalls: number;
  estimatedCalls: number;
  /** What each budget is compared with. It has the calls with no known price too, at an assumed one. */
  counted: Record<BudgetKey, number>;
}

/** Sums of binary fractions can fall just short: ten calls of $0.10 add up to 0.9999999999999999. */
export const reaches = (spent: number, limit: number): boolean => spent + 1e-9 >= limit;

/** Follows today's file as every process appends to it. */
export class TodaysSpend {
  readonly #ledger: string;
  /** Which file has been read, and how many of its bytes. */
  #file = "";
  #offset = 0;
  #spend = nothingSpent();

  constructor(ledger: string) {
    this.#ledger = ledger;
  }

  read(): DaySpend {
    const day = dayOf(new Date());
    const open = readOpenCalls(this.#ledger).filter((call) => dayOfCall(call) === day);
    const path = fileOfDay(this.#ledger, day);
    const { ino = 0, size = 0 } = attempt(() => statSync(path, { throwIfNoEntry: false })) ?? {};
    const file = `${ino} ${path}`;
    if (file !== this.#file || size < this.#offset) {
      // A new day has begun, or the user has deleted or replaced the file.
      this.#file = file;
      this.#offset = 0;
      this.#spend = nothingSpent();
    }
    const added = size > this.#offset ? attempt(() => readRange(path, this.#offset, size)) : undefined;
    if (added) this.#count(added);
    const spend = { ...this.#spend, counted: { ...this.#spend.counted } };
    for (const call of open) addCall(spend, call);
    return spend;
  }

  #count(bytes: Buffer): void {
    const lastStart = bytes.lastIndexOf(LINE_FEED) + 1;
    for (const text of linesOf(bytes.toString("utf8", 0, lastStart))) {
      addCall(this.#spend, parseStored(text, LINE_FORMAT).value);
    }
    // If the last line makes no sense, another process may still be writing it. It is then read again next time.
    const last = parseStored(bytes.toString("utf8", lastStart).trim(), LINE_FORMAT).value;
    addCall(this.#spend, last);
    this.#offset += last ? bytes.length : lastStart;
  }
}

function nothingSpent(): DaySpend {
  const counted = { budget: 0, paidBudget: 0 };
  return {
    dollars: 0,
    includedDollars: 0,
    paidDollars: 0,
    unpricedCalls: 0,
    unpricedPaidCalls: 0,
    estimatedCalls: 0,
    counted,
  };
}

function addCall(spend: DaySpend, call: LedgerLine | undefined): void {
  if (!call) return;
  const isPaid = !isIncluded(call.model);
  const counted = call.cost ?? assumedCostOf(call.model, call);
  addCost(spend, call);
  spend[isPaid ? "paidDollars" : "includedDollars"] += call.cost ?? 0;
  spend.counted.budget += counted;
  if (isPaid) spend.counted.paidBudget += counted;
  if (isPaid && call.cost === undefined) spend.unpricedPaidCalls++;
  if (call.estimated) spend.estimatedCalls++;
}

function readRange(path: string, start: number, end: number): Buffer {
  const buffer = Buffer.allocUnsafe(end - start);
  const descriptor = openSync(path, "r");
  try {
    return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, start));
  } finally {
    closeSync(descriptor);
  }
}
