// Shows a message: as one line, whole, or around a passage. Offsets count code points, as Python and DuckDB do.

const AROUND_A_PASSAGE = 160;
const PREVIEW_LENGTH = 160;
// Past this many characters a message is shown raw, as drawing it would take seconds.
const MAX_DRAWN = 200_000;
// A list longer than the first keeps the second at each end of a stretch of like messages, and folds the rest.
const [MESSAGES_IN_SIGHT, ENDS_IN_SIGHT] = [16, 3];
const SIGNS_OF_MARKDOWN = /^#{2,6} \w|^ *(?:[-*] |\d+\. )?\*\*\w.{0,400}\*\*/m;
const ROLE_NAMES = { tools: "tool schemas", tool: "tool result", assistant: "reply" };
let prefersRaw = false;

function roleOf(message) {
  const name = message.is_summary ? "summary" : (ROLE_NAMES[message.role] ?? message.role);
  return message.tool ? `${name}: ${message.tool}` : name;
}

function sizeOf({ characters, tokens }) {
  if (tokens !== undefined) return counted(tokens, "token");
  return characters === undefined ? "size unknown" : counted(characters, "character");
}

function isShortened(message) {
  return message.pieces?.length > 1;
}

function textOf(message) {
  return message.pieces?.map(([, text]) => text).join("\n[…]\n") ?? "";
}

function previewOf(message) {
  return message?.pieces?.[0][1].slice(0, PREVIEW_LENGTH).toWellFormed();
}

// One piece of a message as a `markedText`, with `part(start, end)` to narrow it.
function markedPiece([offset, text], marks) {
  const units = unitsOf(text);
  const unit = (point) => units(point - offset);
  const source = markedText(
    text,
    marks.map((mark) => ({ ...mark, start: unit(mark.start), end: unit(mark.end) })),
  );
  return (start = offset, end = Infinity) => ({ ...source, from: unit(start), to: unit(end) });
}

function rawText(message, marks) {
  let reached = 0;
  return message.pieces.map(([offset, text]) => {
    const gap = offset > reached && el("p.gap", `${counted(offset - reached, "character")} left out of this page.`);
    reached = offset + [...text].length;
    return [gap, plainOf(markedPiece([offset, text], marks)())];
  });
}

function drawnText(message, marks) {
  const part = markedPiece(message.pieces[0], marks);
  const words = part(0, message.requests?.[0].start);
  const request = ({ name, arguments: given }) =>
    el(
      "div.request",
      el("b", `→ ${name}`),
      el(
        "dl",
        given.map(([key, start, end]) => [el("dt", key), el("dd", formatted(part(start, end)))]),
      ),
    );
  return [words.to > 0 && formatted(words, message.role !== "tool"), message.requests?.map(request)];
}

// Most of what tools take and return is code or a terminal's output, in which * and # mean something else.
function formatted(source, isProse = false) {
  if (isJson(source)) return jsonOf(source);
  const mayBeMarkdown = isProse || SIGNS_OF_MARKDOWN.test(source.text.slice(source.from, source.to));
  return mayBeMarkdown ? markdownOf(source, !isProse) : plainOf(source);
}

// A mark has a `start`, an `end`, a `tone` and maybe a `title`.
function messageBody(message, marks = [], opensAtItsMark = true) {
  const notes = present([
    !message.pieces && "The trace does not hold its text.",
    message.characters === 0 && "It has no text.",
    message.is_redacted && "It was redacted before it was stored.",
    message.attachments && `It also holds ${counted(message.attachments, "image or file", "images or files")}.`,
    message.thinking && `Its thinking, ${counted(message.thinking, "character")}, is not shown.`,
  ]);
  const note = notes.length > 0 && el("p.note", notes.join(" "));
  if (!message.characters) return el("div.body", note);
  const box = el("div.text.tall", { tabindex: 0 });
  const canBeDrawn = !isShortened(message) && message.characters <= MAX_DRAWN;
  const draw = (isRaw) => {
    toggle.ariaPressed = isRaw;
    box.replaceChildren(el("div", (isRaw || !canBeDrawn ? rawText : drawnText)(message, marks)));
    const mark = opensAtItsMark && (box.querySelector("mark.source") ?? box.querySelector("mark"));
    if (mark) requestAnimationFrame(() => scrollWithin(box, mark));
  };
  const toggle = el("button.small.raw", { onclick: () => draw(toggle.ariaPressed !== "true") }, "Raw");
  draw(prefersRaw);
  const tools = el(
    "div.tools",
    canBeDrawn && toggle,
    copyButton("this message", () => textOf(message)),
  );
  return el("div.body", tools, box, note);
}

// Unlike `scrollIntoView`, it moves nothing around the box.
function scrollWithin(box, node) {
  const [outer, inner] = [box, node].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 3;
}

function excerpt(message, marks) {
  const [{ start, end }] = marks;
  const piece = message.pieces.findLast(([offset]) => offset <= start);
  const around = markedPiece(piece, marks)(start - AROUND_A_PASSAGE, end + AROUND_A_PASSAGE);
  return el("pre", around.from > 0 && "…", around.nodes(around.from, around.to), around.to < piece[1].length && "…");
}

// One line that opens into the whole message. `largest` is the length that fills its bar.
function messageRow(message, { chips, marks, largest, kind = "", isOpen } = {}) {
  const width = `${(100 * (message.characters ?? 0)) / (largest || 1)}%`;
  const line = [
    el("span.role", roleOf(message)),
    el("span.preview", previewOf(message) ?? absent("no text in the trace")),
    el("span.chips", chips, isShortened(message) && chip("plain", "shortened here")),
    el("span.size", sizeOf(message), largest > 0 && el("span.size-bar", { style: { width } })),
  ];
  const row = fold(line, () => messageBody(message, marks), isOpen);
  row.className = `message ${kind} from-${message.is_summary ? "summary" : message.role?.replace(/\W/g, "")}`;
  row.dataset.message = message.message;
  return row;
}

// Items in a row are alike if `sortOf` gives them the same. Where that is a text, it names their fold.
function messageList(label, items, build, sortOf = () => null) {
  const stretches = [];
  for (const item of items) {
    const sort = sortOf(item);
    if (stretches.length && stretches.at(-1).sort === sort) stretches.at(-1).items.push(item);
    else stretches.push({ sort, items: [item] });
  }
  const rows = ({ sort, items: alike }) => {
    const middle = alike.slice(ENDS_IN_SIGHT, -ENDS_IN_SIGHT);
    if (items.length <= MESSAGES_IN_SIGHT || middle.length < ENDS_IN_SIGHT) return alike.map(build);
    const title = [`${whole(middle.length)} more messages`, typeof sort === "string" && `, all ${words(sort)}`];
    const more = fold(title, () => el("div", middle.map(build)));
    more.className = "more";
    return [alike.slice(0, ENDS_IN_SIGHT).map(build), more, alike.slice(-ENDS_IN_SIGHT).map(build)];
  };
  return el("div.messages", { role: "region", "aria-label": label }, stretches.map(rows));
}

function largestOf(messages) {
  return messages.reduce((most, message) => Math.max(most, message.characters ?? 0), 0);
}
