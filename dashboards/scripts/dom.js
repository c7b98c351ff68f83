// Builds elements. Strings always become text nodes, so nothing from a trace is ever parsed as markup.

const RIGHT_TO_LEFT = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc]";
const RIGHT_TO_LEFT_STRETCH = new RegExp(`(${RIGHT_TO_LEFT}(?:[^"\\n]*${RIGHT_TO_LEFT})?)`, "u");
const OPENS_RIGHT_TO_LEFT = new RegExp(`^\\P{L}*${RIGHT_TO_LEFT}`, "u");
// These take their direction line by line, or can hold no element.
const NEVER_ISOLATED = ["pre", "mark", "option", "bdi"];

function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (value != null && value !== false) node.setAttribute(name, value);
    }
  }
  for (const child of present(children)) {
    node.append(...(typeof child === "string" && !NEVER_ISOLATED.includes(tag) ? isolated(child) : [child]));
  }
  return node;
}

// Inside an English line, a Latin word would make the Arabic or Hebrew on its two sides change places.
function isolated(text) {
  if (!RIGHT_TO_LEFT_STRETCH.test(text)) return [text];
  if (OPENS_RIGHT_TO_LEFT.test(text)) return [el("bdi", text)];
  return text.split(RIGHT_TO_LEFT_STRETCH).map((part, index) => (index % 2 ? el("bdi", part) : part));
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

function card(title, lead, ...body) {
  return el("section.card", el("div", el("h2", title), lead && el("p.lead", lead)), body);
}

function chip(tone, text) {
  return el(`span.chip.${tone}`, text);
}

function absent(text = "unknown") {
  return el("span.absent", text);
}

// Its content is built when it is first opened.
function fold(title, build) {
  const details = el("details", el("summary", title));
  details.addEventListener("toggle", () => details.append(...present([build()])), { once: true });
  return details;
}

// The first few items, and the rest behind a fold.
function someOf(items, inSight, build) {
  const rest = items.slice(inSight);
  return [
    items.slice(0, inSight).map(build),
    rest.length > 0 && fold(`${whole(rest.length)} more`, () => el("div.stack", rest.map(build))),
  ];
}

// A column has a `title` and a `cell` function, and may have a `kind` (a class) and a `sorted` direction.
function table(label, columns, rows) {
  const head = columns.map(({ title, kind, sorted }) =>
    el("th", { scope: "col", class: kind, "aria-sort": sorted }, title),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      columns.map(({ cell, kind }) => el("td", { class: kind }, cell(row) ?? absent())),
    ),
  );
  return el(
    "div.scroll",
    { tabindex: 0, role: "region", "aria-label": label },
    el("table", el("thead", el("tr", head)), el("tbody", body)),
  );
}

// `options` are pairs of a value and its label.
function choice(label, options, chosen, onChoose) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const onchange = (event) => onChoose(event.target.value);
  return el("label", label, el("select", { id: `choose-${label}`, "aria-label": label, onchange }, items));
}

function distinct(values) {
  return [...new Set(values)].filter((value) => value != null);
}
