// A chart's rows as a table, for a keyboard or a screen reader, and the query that gives just those rows.

// What the page adds to a query's rows.
const NOT_FROM_SQL = ["test"];

// `variables` fill the query, and `only` holds the columns by which the page narrowed its rows.
function behind(name, rows, variables = {}, only = {}) {
  const keys = Object.keys(rows[0] ?? {}).filter((key) => !NOT_FROM_SQL.includes(key));
  const columns = keys.map((key) => ({ title: words(key), cell: (row) => spelled(row[key]) }));
  const advice = ["Give it to ", el("code", command("sql")), ", between double quotes."];
  return el(
    "div.behind",
    { "data-query": name },
    rows.length > 0 && fold("Numbers", () => table("Numbers", columns, rows)),
    fold("SQL", () => {
      const query = runnable(name, variables, only);
      const copy = copyButton("the query", () => query);
      return el("div.stack", el("pre.text.sql", query), el("p.note", copy, " ", advice));
    }),
  );
}

function runnable(name, variables, only) {
  const values = { batch: DATA.batch, batches: DATA.batches, severities: DATA.severities, ...variables };
  const query = DATA.sql[name].replace(/getvariable\('(\w+)'\)/g, (_, variable) => literal(values[variable]));
  const conditions = Object.entries(only).map(([column, value]) => `${column} = ${literal(value)}`);
  if (!conditions.length && !values.runs) return query;
  const where = conditions.length ? `\nwhere ${conditions.join(" and ")}` : "";
  return `select ${values.runs ? "* exclude (run_id)" : "*"} from (\n${query})${where}`;
}

// A name comes from a trace, and the query is pasted into a shell, so what a shell would act on is given by its code.
function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value === "number") return String(value);
  const parts = value.split(/([`$"\\!\p{Cc}])/u);
  const spelt = parts.map((part, index) =>
    index % 2 ? `chr(${part.codePointAt(0)})` : `'${part.replaceAll("'", "''")}'`,
  );
  return spelt.length > 1 ? `concat(${spelt.join(", ")})` : spelt[0];
}
