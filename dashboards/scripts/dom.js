// Builds elements. Strings always become text nodes, so nothing from a trace is ever parsed as markup.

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
  node.append(...present(children));
  return node;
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

// A column has a `title` and a `cell` function, and may have a `kind` (a class) and a `sorted` direction.
function table(label, columns, rows) {
  const head = columns.map(({ title, kind, sorted }) =>
    el("th", { scope: "col", class: kind, "aria-sort": sorted }, title),
  );
  const body = rows.map((row) =>
    el("tr", columns.map(({ cell, kind }) => el("td", { class: kind }, cell(row) ?? absent()))),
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
  return el("label", label, el("select", { "aria-label": label, onchange }, items));
}

function distinct(values) {
  return [...new Set(values)].filter((value) => value != null);
}
