import { expect, test } from "vitest";
import { intervalOf, toRow } from "../bench/measure.ts";

const oneTo = (count) => Array.from({ length: count }, (_, index) => count - index);

// The ranks are those of the published tables for the sign test at 95%.
test.each([
  [3, [1, 3]],
  [6, [1, 6]],
  [9, [2, 8]],
  [21, [6, 16]],
  [100, [40, 61]],
])("the interval of the median of %i values runs between the ranks %j", (count, ranks) => {
  expect(intervalOf(oneTo(count))).toEqual(ranks);
});

test.each([
  [{ target: 8 }, "8x, met"],
  [{ target: 6 }, "6x, unclear"],
  [{ target: 1.5 }, "1.5x, **missed**"],
  [{ ceiling: 6 }, "under 6 ms, unclear"],
  [{ maxAdded: 7 }, "at most 7 ms more, met"],
])("%j is judged by the interval, and not by the median", (goal, verdict) => {
  const samples = { ours: oneTo(9), floor: Array(9).fill(1) };
  expect(toRow("x", { title: "", floor: "", unit: "ms", ...goal }, samples)).toContain(
    `5.00x (2.00 to 8.00) | ${verdict} |`,
  );
});

test("a machine that slows down moves neither the ratio nor its interval", () => {
  const samples = { ours: oneTo(9).map((speed) => 2 * speed), floor: oneTo(9) };
  expect(toRow("x", { title: "", floor: "", unit: "ms", target: 2 }, samples)).toContain("| 2.00x | 2x, met |");
});
