// Draws the specs of charts/ with Vega-Lite, each with its legend.

const MAX_SVG_ROWS = 400;
const LOG_ERRORS_ONLY = 1;
const MAX_LABEL = 28;
const LETTER_WIDTH = 7;
const ARM_COLOURS = ["blue", "amber", "green", "vermilion", "pink", "sky", "grey", "ink"];
const ARM_SHAPES = [
  ["circle", "●"],
  ["square", "■"],
  ["triangle-up", "▲"],
  ["diamond", "◆"],
  ["triangle-down", "▼"],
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

// `values.names` are those along the chart's axis of names, by default the arms.
function chart(name, rows, values = {}, onClick = null) {
  const holder = el("div.chart", { "data-chart": name });
  const arms = values.arms ?? DATA.arm_order;
  drawings.set(holder, { name, rows, onClick, settings: { arms, names: arms, ...values } });
  const { legend = [] } = DATA.charts[name].usermeta;
  if (legend === "arms") return [armLegend(arms), holder];
  // An entry `needs` a field that some row has, or that `is` a given value.
  const isUsed = ({ needs, is }) => !needs || rows.some((row) => (is === undefined ? row[needs] : row[needs] === is));
  const shown = legend.filter(isUsed);
  return [shown.length > 0 && el("ul.legend", shown.map(legendEntry)), holder];
}

function armLegend(arms) {
  return el(
    "ul.legend",
    arms.map((arm) => legendEntry({ label: arm, arm, ...armLook(arm) })),
  );
}

// A click on an `arm` singles it out in every chart of the view.
function legendEntry({ label, colour, glyph = "■", arm }) {
  const swatch = el("span", { "aria-hidden": "true", style: { color: colour } }, glyph);
  const onclick = () => singleOut(currentAddress().settings.arm === arm ? null : arm);
  return el("li", arm === undefined ? [swatch, label] : el("button.small", { value: arm, onclick }, swatch, label));
}

function singleOut(arm) {
  changeAddress({ arm });
  redraw();
}

// Draws the charts that are new, or whose width, theme or arm has changed.
async function drawCharts() {
  const chosen = currentAddress().settings.arm ?? "";
  for (const button of document.querySelectorAll(".legend button")) button.ariaPressed = button.value === chosen;
  for (const [holder, drawing] of drawings) {
    if (!holder.isConnected) {
      drawing.finalize?.();
      drawings.delete(holder);
      continue;
    }
    const state = `${holder.clientWidth} ${document.documentElement.dataset.theme} ${chosen}`;
    if (drawing.state === state || !holder.clientWidth) continue;
    drawing.state = state;
    drawing.finalize?.();
    const { names } = drawing.settings;
    const width = holder.clientWidth;
    const labels = shortLabels(
      names,
      Math.min(drawing.settings.room ?? MAX_LABEL, Math.floor((width * 0.38) / LETTER_WIDTH)),
    );
    const isCrowded = Math.max(...labels.map(({ length }) => length)) * LETTER_WIDTH + 12 > (width - 50) / names.length;
    const slant = { angle: isCrowded ? -50 : 0, align: isCrowded ? "right" : "center" };
    const spec = filledSpec(drawing.name, { ...drawing.settings, ...slant });
    // Each label is set apart, so that it reads in its own direction.
    const params = [
      { name: "chosen", value: chosen },
      { name: "names", value: names },
      { name: "labels", value: labels.map((label) => `\u2068${label}\u2069`) },
    ];
    const filled = copyForVega({ ...spec, params, data: { values: drawing.rows }, width });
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
    embedded.view.addEventListener("click", (_, item) => item?.datum && drawing.onClick?.(item.datum));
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

function empty(sentence) {
  return el("p.empty", withCode(sentence));
}
