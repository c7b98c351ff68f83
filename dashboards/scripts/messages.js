// Shows a message, whole or around a passage. Offsets count code points, as Python and DuckDB do.

const AROUND_A_PASSAGE = 240;
const PREVIEW_LENGTH = 160;
const ROLE_NAMES = { tools: "tool schemas", tool: "tool result", assistant: "reply" };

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

// The text from `from` up to `to`. A mark has a `start`, an `end`, a `tone` and maybe a `title`.
function messageText(message, marks = [], from = 0, to = message.characters) {
  if (!message.pieces) return el("p", absent("The trace does not hold its text."));
  if (!message.characters) return el("p", absent("It has no text."));
  const ordered = marks.toSorted((a, b) => a.start - b.start || (b.tone === "bad") - (a.tone === "bad"));
  const parts = [];
  let reached = from;
  for (const [offset, text] of message.pieces) {
    const letters = /[\ud800-\udbff]/.test(text) ? [...text] : text;
    const slice = (start, end) => [letters.slice(start - offset, end - offset)].flat().join("");
    const [start, end] = [Math.max(from, offset), Math.min(to, offset + letters.length)];
    if (start >= end) continue;
    if (start > reached) parts.push(gapNote(start - reached));
    const pieces = [];
    reached = start;
    for (const mark of ordered) {
      if (mark.start < reached || mark.start >= Math.min(mark.end, end)) continue;
      const stop = Math.min(mark.end, end);
      pieces.push(slice(reached, mark.start), el(`mark.${mark.tone}`, { title: mark.title }, slice(mark.start, stop)));
      reached = stop;
    }
    parts.push(
      el(
        "pre",
        start === from && from > 0 && "…",
        pieces,
        slice(reached, end),
        end === to && to < message.characters && "…",
      ),
    );
    reached = end;
  }
  return parts;
}

function gapNote(characters) {
  return el("p.gap", `${counted(characters, "character")} left out of this page.`);
}

function excerpt(message, marks) {
  const [{ start, end }] = marks;
  const to = start === end ? start + 3 * AROUND_A_PASSAGE : end + AROUND_A_PASSAGE;
  return messageText(message, marks, Math.max(0, start - AROUND_A_PASSAGE), Math.min(to, message.characters));
}

function wholeMessage(message, marks) {
  const notes = present([
    message.is_redacted && "It was redacted before it was stored.",
    message.attachments && `It also holds ${counted(message.attachments, "image or file", "images or files")}.`,
    message.thinking && `Its thinking, ${counted(message.thinking, "character")}, is not shown.`,
  ]);
  const box = el(
    "div.text.tall",
    { tabindex: 0 },
    messageText(message, marks),
    notes.length > 0 && el("p.note", notes.join(" ")),
  );
  requestAnimationFrame(() => (box.scrollTop = (box.querySelector("mark")?.offsetTop ?? 0) - 80));
  return box;
}

// One line that opens into the whole message. `largest` is the length that fills its bar.
function messageRow(message, { chips, marks, largest, kind = "" } = {}) {
  const bar = el("span.size-bar", { "aria-hidden": "true" });
  bar.style.setProperty("--share", `${(100 * (message.characters ?? 0)) / (largest || 1)}%`);
  const preview = message.pieces?.[0][1].slice(0, PREVIEW_LENGTH).toWellFormed() ?? absent("no text in the trace");
  const line = [
    el("span.role", roleOf(message)),
    el("span.preview", preview),
    el("span.chips", chips, isShortened(message) && chip("plain", "shortened here")),
    el("span.size", sizeOf(message), largest > 0 && bar),
  ];
  const row = fold(line, () => wholeMessage(message, marks));
  row.className = `message ${kind} from-${message.is_summary ? "summary" : message.role?.replace(/\W/g, "")}`;
  row.dataset.message = message.message;
  return row;
}

function largestOf(messages) {
  return messages.reduce((most, message) => Math.max(most, message.characters ?? 0), 0);
}

// Says at which calls the model could see these messages, with links that carry `settings`.
function sightSentence(detail, messages, settings) {
  const sight = sightOf(detail, messages);
  const link = (call) => callLink(detail.run_id, call.call, settings, String(call.call));
  const stretches = (calls) => {
    const groups = [
      ...Map.groupBy(
        calls.toSorted((a, b) => a.call - b.call),
        (call) => call.conversation,
      ),
    ];
    return groups.map(([conversation, own], index) => {
      const [all, chosen] = [detail.conversations.get(conversation), new Set(own)];
      const firsts = all.filter((call, at) => chosen.has(call) && !chosen.has(all[at - 1]));
      const lasts = all.filter((call, at) => chosen.has(call) && !chosen.has(all[at + 1]));
      return [
        index > 0 && "; ",
        own.length > 1 ? "calls " : "call ",
        firsts.map((first, at) => [at > 0 && ", ", link(first), lasts[at] !== first && [" to ", link(lasts[at])]]),
        detail.conversations.size > 1 && ` (${conversationName(detail, conversation)})`,
      ];
    });
  };
  const sentence = (state, opening) => sight.has(state) && [opening, stretches(sight.get(state)), "."];
  return el(
    "p.sight",
    sentence("seen", "The model could see it at ") ||
      (sight.size ? "No call is known to have seen it." : "No prompt in the trace holds it."),
    sentence("perhaps_cut", " It was sent, and perhaps cut, at "),
    sentence("partly_cut", " It was sent, in a message that the provider partly cut, at "),
    sentence("cut", " It was sent, and cut by the provider, at "),
    sentence("unanswered", " It was sent, with no answer, at "),
  );
}
