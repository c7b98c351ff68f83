// Finds any text in a run's messages, and the calls that could see it.

const MATCHES_IN_SIGHT = 2;
const MAX_MATCHES_LISTED = 50;
const MAX_MARKS = 200;

// Matches a text whatever its case and spacing, in Markdown or escaped as in JSON. `rotwatch show --find` does the same.
function patternOf(sought) {
  const spellings = (letter) => {
    if (/[a-zA-Z\d]/.test(letter)) return letter;
    const escapes = distinct([letter, letter.toLowerCase(), letter.toUpperCase()]).map((form) =>
      form.replace(/[^]/g, (unit) => `\\\\{1,2}u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
    );
    const itself = `${/["\\/]/.test(letter) ? "\\\\{0,3}" : ""}\\u{${letter.codePointAt(0).toString(16)}}`;
    return `(?:${[itself, ...escapes].join("|")})`;
  };
  const letters = [...sought.replace(/\s+/g, " ")];
  const spelt = letters.map((letter, at) => {
    const mayHaveSigns = at > 0 && !/[*`]|[a-z\d]{2}/i.test(letters[at - 1] + letter);
    return (mayHaveSigns ? "[*`]{0,3}" : "") + (letter === " " ? "(?:\\s|\\\\{1,2}[nrt])+" : spellings(letter));
  });
  return new RegExp(spelt.join(""), "giu");
}

function marksOf(message, pattern) {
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

// The number of each message that holds the text in the address -> its marks.
function matchesIn(detail) {
  const sought = currentAddress().settings.find?.trim() ?? "";
  if (detail.search?.sought !== sought) {
    const pattern = patternOf(sought);
    const messages = sought ? [...detail.messages.values()].filter(({ message }) => message > 0) : [];
    const marked = messages.map((message) => [message.message, marksOf(message, pattern)]);
    detail.search = { sought, matches: new Map(marked.filter(([, marks]) => marks.length)) };
  }
  return detail.search.matches;
}

function searchCard(detail, find, isBrief) {
  const messages = [...detail.messages.values()].filter(({ message }) => message > 0);
  const found = [...matchesIn(detail)];
  const [shortened, textless] = [messages.filter(isShortened), messages.filter(({ pieces }) => !pieces)];
  const result = ([number, marks]) => {
    const message = detail.messages.get(number);
    const answered = detail.calls.find((call) => call.reply === number);
    const passage = [number, marks[0].start, marks[0].end];
    return el(
      "div.result",
      el("h3", roleOf(message), answered && [" to ", callLink(detail.run_id, answered.call, { find })]),
      el("div.text", excerpt(message, marks)),
      found.length > 1 && sightSentence(detail, [number], { find, passage }),
    );
  };
  const status = found.length
    ? `It stands in ${counted(found.length, "message")}.`
    : "No message of this run holds it.";
  const caveats = present([
    shortened.length > 0 &&
      `This page leaves out parts of ${counted(shortened.length, "long message")}, which were not searched.`,
    textless.length > 0 && `The trace lacks the text of ${counted(textless.length, "message")}.`,
    detail.partial.length > 0 &&
      `The trace may not hold all that was sent in ${counted(detail.partial.length, "call")}.`,
    found.length > MAX_MATCHES_LISTED && `The first ${MAX_MATCHES_LISTED} messages are listed.`,
  ]);
  const listedFirst = found.slice(0, MAX_MATCHES_LISTED);
  return el(
    "section.card.search",
    el(
      "div",
      { role: "status" },
      el("h2", status),
      found.length > 0 && sightSentence(detail, [...matchesIn(detail).keys()], { find }),
      caveats.length > 0 && el("p.note", caveats.join(" ")),
    ),
    isBrief && found.length > 0
      ? fold("The messages", () => el("div.stack", listedFirst.map(result)))
      : someOf(listedFirst, MATCHES_IN_SIGHT, result),
  );
}

// Says at which calls the model could see these messages, with links that carry `settings`.
function sightSentence(detail, messages, settings) {
  const sight = sightOf(detail, messages);
  const link = (call) => callLink(detail.run_id, call.call, settings, String(call.call));
  const stretches = (calls) =>
    [...Map.groupBy(calls, (call) => call.conversation)].map(([conversation, own], index) => {
      const [all, chosen] = [detail.conversations.get(conversation).calls, new Set(own)];
      const firsts = all.filter((call, at) => chosen.has(call) && !chosen.has(all[at - 1]));
      const lasts = all.filter((call, at) => chosen.has(call) && !chosen.has(all[at + 1]));
      return [
        index > 0 && "; ",
        own.length > 1 ? "calls " : "call ",
        firsts.map((first, at) => [at > 0 && ", ", link(first), lasts[at] !== first && [" to ", link(lasts[at])]]),
        detail.conversations.size > 1 && ` (${conversationName(detail, conversation)})`,
      ];
    });
  const sentence = (state, opening) =>
    sight.has(state) && el("span", { "data-state": state }, opening, stretches(sight.get(state)), ".");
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
