// Bars in plain elements, so that a name wraps and is never cut, and each value stands as text.

// A part's bar must be this share of the width to hold its own text. Its row's `caption` has every value.
const ROOM_FOR_TEXT = 0.12;

// A row has a `name`, `parts` and a `caption`, and may have `lines` across it and a `remark` beside it.
// A part or a line has a `value`, a `colour` and a `label`, and a part may have a `text` and an `href`.
function bars(name, rows) {
  const [parts, lines] = ["parts", "lines"].map((key) => rows.flatMap((row) => row[key] ?? []));
  const most = Math.max(...rows.map((row) => sum(row.parts, "value")), ...lines.map(({ value }) => value)) || 1;
  const share = (value) => `${(100 * value) / most}%`;
  const part = ({ value, colour, label, text, href }) =>
    value > 0 &&
    el(
      `${href ? "a" : "span"}.fill-${colour}`,
      { href, title: present([label, text]).join(": "), style: { width: share(value) } },
      value / most >= ROOM_FOR_TEXT && text,
    );
  const line = ({ value, colour, label }) => el(`i.fill-${colour}`, { title: label, style: { left: share(value) } });
  const legend = (some, glyph) =>
    [...new Map(some.filter(({ value, label }) => value > 0 && label).map((each) => [each.label, each])).values()].map(
      ({ label, colour }) => legendEntry({ label, colour: `var(--${colour})`, glyph }),
    );
  const item = (row) =>
    el(
      "li",
      el("div.bar-name", row.name),
      el(
        "div",
        row.parts.length > 0 && el("div.track", row.parts.map(part), row.lines?.map(line)),
        el("p.note", row.caption),
      ),
      row.remark,
    );
  return el(
    "div.stack",
    { "data-bars": name },
    el("ul.legend", legend(parts), legend(lines, "┃")),
    el(rows.some((row) => row.remark) ? "ul.bars.remarked" : "ul.bars", rows.map(item)),
  );
}

// One arm's counts as shares of their sum. `sorts` gives each sort its colour and label, in the order drawn.
function sharesOf(counts, sorts, nouns, hrefOf) {
  const total = Object.values(counts).reduce((all, count) => all + count, 0);
  const parts = Object.entries(sorts)
    .filter(([sort]) => counts[sort] > 0)
    .map(([sort, [colour, label = words(sort)]]) => {
      const value = counts[sort] / total;
      return { value, colour, label, text: percent(value), href: hrefOf?.(sort), count: counts[sort] };
    });
  const each = parts.map(({ count, label }) => `${parts.length > 1 ? whole(count) : "all"} ${label}`);
  const caption = `${counted(total, ...nouns)}: ${each.join(", ")}`;
  return total ? { parts, caption } : null;
}
