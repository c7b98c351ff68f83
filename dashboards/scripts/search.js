// Finds any text in a run's messages, and the calls that could see it.

const MATCHES_IN_SIGHT = 2;
const MAX_MARKS = 200;

function searchCard(detail) {
  const [results, change] = changeable(({ find }) => (find?.trim() ? searchResults(detail, find) : null));
  const input = el("input.wide", {
    type: "search",
    "aria-label": "Search this run",
    placeholder: "A value, a file name, a few words of an instruction",
    value: currentAddress().settings.find,
    oninput: (event) => change({ find: event.target.value }),
  });
  return el("section.card.search", el("div.row", el("h2", "When could the model see it?"), input), results);
}

// Capitals and the spacing between words make no difference.
function marksOf(message, sought) {
  if (!sought?.trim()) return [];
  const pattern = new RegExp(
    sought
      .trim()
      .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
      .replace(/\s+/g, "\\s+"),
    "giu",
  );
  const marks = [];
  for (const [offset, text] of message.pieces ?? []) {
    let [units, points] = [0, offset];
    for (const match of text.matchAll(pattern)) {
      if (marks.length === MAX_MARKS) return marks;
      points += [...text.slice(units, match.index)].length;
      units = match.index;
      marks.push({ start: points, end: points + [...match[0]].length, tone: "sought" });
    }
  }
  return marks;
}

function searchResults(detail, find) {
  const messages = [...detail.messages.values()].filter(({ message }) => message > 0);
  const found = messages
    .map((message) => ({ message, marks: marksOf(message, find) }))
    .filter(({ marks }) => marks.length);
  const [shortened, textless] = [messages.filter(isShortened), messages.filter(({ pieces }) => !pieces)];
  const result = ({ message, marks }) =>
    el(
      "div.result",
      el("h3", roleOf(message)),
      el("div.text", excerpt(message, marks)),
      found.length > 1 &&
        sightSentence(detail, [message.message], { find, passage: [message.message, marks[0].start, marks[0].end] }),
    );
  return [
    el(
      "div",
      { role: "status" },
      el(
        "p",
        el(
          "b",
          found.length ? `It stands in ${counted(found.length, "message")}.` : "No message of this run holds it.",
        ),
      ),
      found.length > 0 &&
        sightSentence(
          detail,
          found.map(({ message }) => message.message),
          { find },
        ),
      shortened.length > 0 &&
        el(
          "p.note",
          `This page leaves out parts of ${counted(shortened.length, "long message")}, which were not searched.`,
        ),
      textless.length > 0 && el("p.note", `The trace lacks the text of ${counted(textless.length, "message")}.`),
      detail.partial.length > 0 &&
        el("p.note", `The trace may not hold all that was sent in ${counted(detail.partial.length, "call")}.`),
    ),
    someOf(found, MATCHES_IN_SIGHT, result),
  ];
}
