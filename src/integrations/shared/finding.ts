/** What one check has found. `doctor` prints these, and `setup` and `launch` warn of them. */
export interface Finding {
  status: "ok" | "warning" | "failed" | "skipped";
  detail: string;
  /** Every warning and failure has one. */
  remedy?: string;
}
