// Draws the specs of charts/ with Vega-Lite, each with its legend, its numbers and its SQL.

const MAX_SVG_ROWS = 400;
const LOG_ERRORS_ONLY = 1;
const ARM_COLOURS = ["blue", "amber", "green", "vermilion", "violet", "pink", "sky", "grey"];
const ARM_SHAPES = [
  ["circle", "●"], ["square", "■"], ["triangle-up", "▲"], ["diamond", "◆"], ["triangle-down", "▼"],
];
const drawings = new Map();

// A spec holds "$name" where one of `values` goes, and "var(--name)" where a colour of the theme goes.
function filledSpec(name, values) {
  const style = getComputedStyle(document.documentElement);
  const colour = (text) => style.getPropertyValue(text.slice(4, -1));
  const known = { ...values, armColours: values.arms?.map((arm) => colour(armLook(arm).colour)) };
  known.armShapes = values.arms?.map((arm) => armLook(arm).shape);
  return JSON.parse(JSON.stringify(DATA.charts[name]), (key, value) => {
    if (typeof value !== "string" || key === "$schema") return value;
    if (value.startsWith("$")) return known[value.slice(1)];
    return value.startsWith("var(") ? colour(value) : value;
  });
}

function armLook(arm) {
  const index = distinct([...DATA.arm_order, ...DATA.trend.map((row) => row.arm)]).indexOf(arm);
  const [shape, glyph] = ARM_SHAPES[index % ARM_SHAPES.length];
  return { colour: `var(--${ARM_COLOURS[index % ARM_COLOURS.length]})`, shape, glyph };
}

function chart(name, rows, values = {}) {
  const holder = el("div.chart", { "data-chart": name });
  const settings = { arms: DATA.arm_order, ...values };
  drawings.set(holder, { name, rows, settings });
  const { legend } = DATA.charts[name].usermeta;
  const entries = legend === "arms" ? settings.arms.map((arm) => ({ label: arm, ...armLook(arm) })) : legend;
  const shown = entries.filter(({ needs }) => !needs || rows.some((row) => row[needs] != null));
  return [shown.length > 0 && el("ul.legend", shown.map(legendEntry)), holder];
}

function legendEntry({ label, colour, glyph = "■" }) {
  const swatch = el("span", { "aria-hidden": "true" }, glyph);
  swatch.style.color = colour;
  return el("li", swatch, label);
}

// Draws the charts that are new, or whose width or theme has changed.
async function drawCharts() {
  for (const [holder, drawing] of drawings) {
    if (!holder.isConnected) {
      drawing.finalize?.();
      drawings.delete(holder);
      continue;
    }
    const state = `${holder.clientWidth} ${document.documentElement.dataset.theme}`;
    if (drawing.state === state) continue;
    drawing.state = state;
    drawing.finalize?.();
    const spec = filledSpec(drawing.name, drawing.settings);
    const filled = copyForVega({ ...spec, data: { values: drawing.rows }, width: holder.clientWidth });
    const embedded = await vegaEmbed(holder, filled, {
      config: filledSpec("theme", {}),
      renderer: drawing.rows.length > MAX_SVG_ROWS ? "canvas" : "svg",
      // Interprets expressions, since the page's security policy forbids compiling them.
      ast: true,
      // Set after compiling, as Vega-Lite warns about fitting any chart that has a discrete axis.
      patch: (compiled) => ({ ...compiled, autosize: { type: "fit-x", contains: "padding" } }),
      // A layer with nothing to draw, such as the trigger where none was declared, would log a warning.
      logLevel: LOG_ERRORS_ONLY,
      actions: false,
      defaultStyle: false,
      tooltip: showTooltip,
    });
    drawing.finalize = embedded.finalize;
  }
}

// Vega groups rows in plain objects, where a name such as "constructor" is taken. A zero-width space sets it apart.
function copyForVega(spec) {
  const isTaken = (value) => typeof value === "string" && value in Object.prototype;
  return JSON.parse(JSON.stringify(spec), (_, value) => (isTaken(value) ? `${value}\u200b` : value));
}

function showTooltip(_handler, event, _item, fields) {
  const tooltip = document.getElementById("tooltip");
  tooltip.hidden = !fields;
  if (!fields) return;
  const known = (value) => (["null", "NaN", "undefined"].includes(String(value)) ? absent() : el("b", String(value)));
  tooltip.replaceChildren(
    ...Object.entries(fields).map(([name, value]) => el("div", `${words(name)}: `, known(value))),
  );
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 12, innerHeight - tooltip.offsetHeight - 8)}px`;
}

// The rows as a table, for a keyboard or a screen reader, and the queries that gave them.
function behind(rows, queries, runId) {
  const columns = Object.keys(rows[0] ?? {}).map((key) => ({
    title: words(key),
    cell: (row) => (key === "note" ? (row.note ?? "") : spelled(row[key])),
  }));
  return el(
    "div.behind",
    rows.length > 0 && fold("Numbers", () => table("Numbers", columns, rows)),
    fold("SQL", () => el("div.stack", queries.map((name) => el("pre.text", runnable(name, runId))))),
  );
}

function runnable(name, runId) {
  const quoted = (text) => `'${text.replaceAll("'", "''")}'`;
  return DATA.sql[name].replace(/getvariable\('(\w+)'\)/g, (_, variable) =>
    variable === "batch" ? quoted(DATA.batch) : `[${quoted(runId)}]`,
  );
}

function empty(sentence) {
  return el("p.empty", withCode(sentence));
}
