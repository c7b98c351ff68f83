// Draws the Markdown that models write. A library would give HTML, and lose the offsets that a passage is marked by.
// A sign that may be code is never hidden: a bullet, a single asterisk, a link, an image and a tag stay as they are.

const FENCE = /^(\s*)(`{3,}|~{3,})[^`]*$/;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const HEADING = /^ {0,3}(#{2,6}|#(?! +[a-z])) +(?=\S)/;
const QUOTE = /^ {0,3}> (?![\d$])/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +(?=\S)/;
const TABLE_RULE = /^(?=.*\|)(?=.*--)[ |:-]+$/;
// The lengths are bounded, so that a line of openings that never close takes no longer than any other.
const CODE_SPAN = /(?<!`)`(?<code>[^`]{1,400})`(?!`)/;
const BOLD = /(?<![^\s(|"“（：，。])\*\*(?<b>[^\s/*](?:.{0,400}?[^\s/*])??)\*\*(?![\w*(/])/;
const INLINE = new RegExp(`${CODE_SPAN.source}|${BOLD.source}`, "dg");
const NO_CELL_EDGE = new RegExp(`${CODE_SPAN.source}|\\\\\\|`, "g");
const MAX_INDENT = 16;

// Where it is only a guess that the text is Markdown, it `keepsSigns`.
function markdownOf(text, keepsSigns = false) {
  const source = { ...text, sign: (from, to) => keepsSigns && el("span.sign", text.nodes(from, to)) };
  let start = source.from;
  const lines = source.text
    .slice(source.from, source.to)
    .split("\n")
    .map((text) => {
      const line = { text: text.replace(/\r$/, ""), start };
      start += text.length + 1;
      return { ...line, end: line.start + line.text.length };
    });
  const blocks = [];
  for (let at = 0; at < lines.length;) {
    const [block, count] = codeBlock(source, lines, at) ??
      tableBlock(source, lines, at) ?? [lineBlock(source, lines[at], lines[at + 1]), 1];
    blocks.push(block);
    at += count;
  }
  return el("div.markdown", blocks);
}

function codeBlock(source, lines, at) {
  const [, indent, fence] = lines[at].text.match(FENCE) ?? [];
  if (!fence) return null;
  let last = at + 1;
  while (last < lines.length && !(lines[last].text.trim().startsWith(fence) && !/[^\s`~]/.test(lines[last].text)))
    last += 1;
  const language = source.nodes(lines[at].start + indent.length + fence.length, lines[at].end);
  const code = source.nodes(lines[at].end + 1, lines[last - 1].end);
  return [el("div.code", el("small", language), el("pre", code)), last - at + 1];
}

function tableBlock(source, lines, at) {
  if (!lines[at].text.includes("|") || !TABLE_RULE.test(lines[at + 1]?.text ?? "")) return null;
  let end = at + 2;
  while (lines[end]?.text.includes("|")) end += 1;
  const row = (tag, { text, start }) => {
    const cells = [];
    let from = start;
    for (const cell of text.replace(NO_CELL_EDGE, (span) => "x".repeat(span.length)).split("|")) {
      cells.push({ from, to: from + cell.length, isBlank: !cell.trim() });
      from += cell.length + 1;
    }
    const inner = cells.filter(({ isBlank }, index) => !isBlank || (index > 0 && index < cells.length - 1));
    return el(
      "tr",
      inner.map((cell) => el(tag, inline(source, cell.from, cell.to))),
    );
  };
  const rows = [row("th", lines[at]), lines.slice(at + 2, end).map((line) => row("td", line))];
  return [el("div.scroll", el("table", rows)), end - at];
}

// Lists and quotes are drawn line by line, at the depth that their spaces give, so nothing nests.
function lineBlock(source, { text, start, end }, next) {
  const after = ([prefix]) => inline(source, start + prefix.length, end);
  const signed = (match) => [source.sign(start, start + match[0].length), after(match)];
  if (!text.trim()) return el("div.blank");
  if (RULE.test(text)) return el("hr");
  const [heading, quote, item] = [HEADING, QUOTE, ITEM].map((pattern) => text.match(pattern));
  // One # with a line right under it is as likely to be a comment.
  const isHeading = heading && (heading[1].length > 1 || !next?.text.trim());
  if (isHeading) return el(heading[1].length < 3 ? "p.heading.large" : "p.heading", signed(heading));
  if (quote) return el("blockquote", signed(quote));
  if (!item) return el("p", inline(source, start, end));
  const [, { length: depth }, marker] = item;
  const sign = source.nodes(start + depth, start + depth + marker.length);
  const style = { marginInlineStart: `${Math.min(depth, MAX_INDENT)}ch` };
  return el("div.item", { dir: "auto", style }, el("span", sign), el("p", after(item)));
}

function inline(source, from, to) {
  const parts = [];
  let reached = from;
  for (const match of source.text.slice(from, to).matchAll(INLINE)) {
    const [kind, span] = Object.entries(match.indices.groups).find(([, found]) => found);
    const [start, end] = span.map((unit) => from + unit);
    const inside = kind === "b" ? inline(source, start, end) : source.nodes(start, end);
    const [opens, closes] = match.indices[0].map((unit) => from + unit);
    parts.push(source.nodes(reached, opens), source.sign(opens, start), el(kind, inside), source.sign(end, closes));
    reached = closes;
  }
  return [parts, source.nodes(reached, to)];
}
