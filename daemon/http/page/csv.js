// Results as CSV, with a column for each key of their messages that holds one value.
import { utc } from "./format.js";

/** Text is quoted as RFC 4180 has it. A spreadsheet would run what starts like a formula, unless an apostrophe leads. */
function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  return `"${/^[=+\-@\t\r']/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function columnsOf({ seq, ...result }) {
  return Object.entries(result).flatMap(([key, value]) => {
    if (key === "time_ns") return [[key, value], ["utc", `${utc(value)}Z`]];
    return typeof value === "object" ? [] : [[key, value]];
  });
}

export function csvOf(results) {
  const rows = results.map((result) => new Map(columnsOf(result)));
  const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const lines = [names, ...rows.map((row) => names.map((name) => cell(row.get(name))))];
  // Without the byte-order mark, Excel would not read it as UTF-8. It is left out where it can be, for other readers.
  const text = lines.map((line) => `${line.join(",")}\r\n`).join("");
  return new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
}
