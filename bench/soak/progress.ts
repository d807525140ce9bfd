const BAR_WIDTH = 30;

/** Redraws a bar on a terminal. Elsewhere it prints a line at every tenth. */
export function showProgress(done: number, total: number): void {
  const { isTTY } = process.stderr;
  if (!isTTY && done % Math.ceil(total / 10) !== 0) return;
  const bar = "#".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "-");
  const ending = isTTY && done < total ? "\r" : "\n";
  process.stderr.write(`[${bar}] ${done}/${total}, ${Math.round(process.uptime())} s${ending}`);
}
