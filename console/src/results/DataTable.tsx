import { useMemo, useState } from "preact/hooks";
import { toDisplayString, isNumber, type Json } from "../api/json";
import { formatCount, formatCountWithNoun } from "../ui/format";
import { type Table, toCsv } from "./tables";

const PAGE_SIZE = 200;
const COLLATOR = new Intl.Collator("en", { numeric: true });

const compareCells = (a: Json | undefined, b: Json | undefined) =>
  isNumber(a) && isNumber(b) ? Number(a > b) - Number(a < b) : COLLATOR.compare(toDisplayString(a), toDisplayString(b));

export function downloadText(name: string, text: string) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function DataTable({ table }: { table: Table }) {
  const [order, setOrder] = useState<{ column: number; sign: number }>();
  const [visibleRowCount, setVisibleRowCount] = useState(PAGE_SIZE);
  const rows = useMemo(
    () =>
      order ? table.rows.toSorted((a, b) => order.sign * compareCells(a[order.column], b[order.column])) : table.rows,
    [table, order],
  );
  const sortByColumn = (column: number) => setOrder({ column, sign: order?.column === column ? -order.sign : 1 });
  const getAlignmentClass = (column: number) => (isNumber(table.rows[0]?.[column]) ? "number" : undefined);
  return (
    <section class="data-table" aria-label={table.name}>
      <div class="row">
        <h2>{table.name}</h2>
        <span class="muted">{formatCountWithNoun(rows.length, "row")}</span>
        <button class="borderless" onClick={() => downloadText(`${table.name}.csv`, toCsv({ ...table, rows }))}>
          Download CSV
        </button>
      </div>
      <table>
        <thead>
          <tr>
            {table.columns.map((name, column) => (
              <th
                key={name}
                class={getAlignmentClass(column)}
                aria-sort={order?.column === column ? (order.sign > 0 ? "ascending" : "descending") : undefined}
              >
                <button onClick={() => sortByColumn(column)}>{name}</button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, visibleRowCount).map((row, index) => (
            <tr key={index}>
              {row.map((cell, column) => (
                <td key={column} class={getAlignmentClass(column)}>
                  {toDisplayString(cell)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > visibleRowCount && (
        <button onClick={() => setVisibleRowCount(visibleRowCount * 2)}>
          Show more ({formatCount(rows.length - visibleRowCount)} left)
        </button>
      )}
    </section>
  );
}
