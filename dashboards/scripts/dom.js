// Builds elements. Strings always become text nodes, so nothing from a trace is ever parsed as markup.

const RIGHT_TO_LEFT = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc]";
const RIGHT_TO_LEFT_STRETCH = new RegExp(`(${RIGHT_TO_LEFT}(?:[^"\\n]*${RIGHT_TO_LEFT})?)`, "u");
const OPENS_RIGHT_TO_LEFT = new RegExp(`^\\P{L}*${RIGHT_TO_LEFT}`, "u");
// These take their direction line by line, or can hold no element.
const NEVER_ISOLATED = ["pre", "mark", "option", "bdi"];
const TURNS_TEXT_AROUND = /[\u202a-\u202e\u2066-\u2069]/g;
const COPIED_FOR_MS = 1500;
const unbuilt = new WeakMap();

function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      // The security policy forbids the attribute.
      else if (name === "style") Object.assign(node.style, value);
      else if (value != null && value !== false) node.setAttribute(name, value);
    }
  }
  for (const each of present(children)) {
    const child = typeof each === "string" ? printable(each) : each;
    const parts = typeof child === "string" && !NEVER_ISOLATED.includes(tag) ? isolated(child) : [child];
    for (const part of parts) node.append(part);
  }
  return node;
}

function printable(text) {
  return text.replace(TURNS_TEXT_AROUND, (control) => `\\u${control.charCodeAt(0).toString(16)}`);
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
function fold(title, build, isOpen = false) {
  const details = el("details", { ontoggle: () => details.open && unfold(details) }, el("summary", title));
  unbuilt.set(details, build);
  return isOpen ? unfold(details) : details;
}

function unfold(details) {
  if (unbuilt.has(details)) details.append(...present([unbuilt.get(details)()]));
  unbuilt.delete(details);
  details.open = true;
  return details;
}

function copyButton(what, getText, label = "Copy") {
  const onclick = async () => {
    // A page that is served over plain HTTP has no clipboard.
    const copied = navigator.clipboard?.writeText(getText()) ?? Promise.reject();
    button.textContent = await copied.then(
      () => "Copied",
      () => "Can't copy",
    );
    setTimeout(() => (button.textContent = label), COPIED_FOR_MS);
  };
  const button = el("button.small", { "aria-label": `Copy ${what}`, onclick }, label);
  return button;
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

// Orders rows as the address says, and makes a link of each column's title. Unknown values come last.
// A column is sorted by its `value`, or else by the row's field of that key.
function sortable(columns, rows, { sort, order }, change) {
  const chosen = columns.find(({ key }) => key === sort);
  const value = chosen?.value ?? ((row) => row[sort]);
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "number" ? a - b : collator.compare(a, b)) * (order === "up" ? 1 : -1);
  };
  const headed = (column) => {
    const isUp = column === chosen ? order !== "up" : column.kind === "name";
    const changes = { sort: column.key, order: isUp ? "up" : null, page: null };
    const { view, settings } = currentAddress();
    const onclick = (event) => {
      event.preventDefault();
      change(changes);
    };
    const link = { id: `sort-${column.key}`, href: address(view, { ...settings, ...changes }), onclick };
    const sorted = column === chosen && (isUp ? "descending" : "ascending");
    return { ...column, title: el("a", link, column.title), sorted };
  };
  return [columns.map(headed), chosen ? rows.toSorted(compare) : rows];
}

// `options` are pairs of a value and its label.
function choice(label, options, chosen, onChoose) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const onchange = (event) => onChoose(event.target.value);
  return el("label", label, el("select", { id: `choose-${label}`, "aria-label": label, onchange }, items));
}

function sum(rows, key) {
  return rows.reduce((total, row) => total + (row[key] ?? 0), 0);
}

// Null unless every row has it, since a part of a sum would be too low.
function knownSum(rows, key) {
  return rows.some((row) => row[key] === null) ? null : sum(rows, key);
}

function distinct(values) {
  return [...new Set(values)].filter((value) => value != null);
}
