// The prompt at one call: what it held, what had changed, and what the provider cut.

const CHANGES_IN_SIGHT = 6;
const CUT_SHADES = { cut: "bad", partly_cut: "bad", perhaps_cut: "unsure" };
const LACKING = {
  history: "The trace holds this call's history, but not all of its system prompt and tool schemas.",
  unconfirmed: "The trace shows which messages were sent, but not that each was sent unchanged.",
  part: "The trace holds only part of this prompt.",
};

function callView(settings) {
  return withDetail(settings.id, (run, detail) => {
    const call = detail.calls.find((each) => String(each.call) === settings.call);
    if (!call)
      return el(
        "section.card",
        el("h1", "No such call"),
        el("p", runLink(run), ` has no call ${settings.call ?? ""}.`),
      );
    const calls = detail.conversations.get(call.conversation);
    const previous = calls[calls.indexOf(call) - 1];
    const passage = soughtPassage(detail, call, settings);
    const marks = (message) => [
      ...(passage?.[0] === message.message
        ? [{ start: passage[1], end: passage[2], tone: "sought", isSource: true }]
        : []),
      ...marksOf(message, currentAddress().settings.find),
    ];
    return [
      callHeader(run, detail, call, calls, settings),
      passage && passageCard(detail, call, passage),
      searchCard(detail),
      changesSince(detail, call, previous, marks),
      promptCard(detail, call, previous, marks),
      detail.messages.has(call.reply) &&
        card("The reply", null, el("div.text.tall", { tabindex: 0 }, messageText(detail.messages.get(call.reply)))),
    ];
  });
}

// A link from the overview names a finding or a loss, as only the run's detail knows its passage.
function soughtPassage(detail, { call }, { passage, finding }) {
  const compaction = compactionAt(detail, call)?.compaction;
  const verdict = { "dropped fact": "dropped", "misstated fact": "wrong" }[finding];
  const fact = detail.verdicts.find((row) => row.compaction === compaction && row.verdict === verdict);
  const found =
    passage?.split("_").map(Number) ??
    detail.findings.find((row) => row.call === call && row.kind === finding)?.passage ??
    detail.losses.find((row) => row.compaction === compaction && `lost ${row.kind}` === finding)?.passage ??
    (fact && sourceOf(detail, fact.fact_id, call));
  return found?.length === 3 && found.every(Number.isInteger) && detail.messages.has(found[0]) ? found : null;
}

function callHeader(run, detail, call, calls, { passage }) {
  const to = (number) =>
    address("call", { id: run.run_id, call: number, passage, find: currentAddress().settings.find });
  const step = (label, offset) => {
    const target = calls[calls.indexOf(call) + offset];
    return el(
      "button",
      { id: `step${offset}`, disabled: !target, onclick: () => (location.hash = to(target.call)) },
      label,
    );
  };
  const compaction = compactionAt(detail, call.call);
  const figures = [
    ["Tokens sent", call.sent === null ? null : `${call.counted_by === "estimate" ? "about " : ""}${whole(call.sent)}`],
    ["Provider's count", whole(call.received)],
    ["Window", whole(call.context_window)],
  ];
  return el(
    "section.card",
    el("p.note.one-line", "Run ", runLink(run), ` · ${run.arm}`),
    el(
      "div.row",
      el("h1", `Call ${call.call}`),
      el("span.lead", conversationName(detail, call.conversation)),
      call.status !== "answered" && chip(tone(call.status), call.status),
      compaction && chip(tone(compaction.outcome), `compaction ${compaction.compaction}: ${compaction.outcome}`),
      el("div.row.right", step("Previous", -1), callChoice(detail, detail.calls, call.call, to), step("Next", 1)),
    ),
    figureList(figures),
    call.error && el("p", el("b", "Error: "), call.error),
    someOf(
      detail.findings.filter((row) => row.call === call.call),
      2,
      (row) => el("p", chip(tone(row.severity), row.kind), " ", row.evidence),
    ),
  );
}

function callChoice(detail, calls, chosen, to) {
  const label = ({ call, conversation, status, overflowed }) =>
    present([
      call,
      detail.conversations.size > 1 && conversationName(detail, conversation),
      status !== "answered" && status,
      overflowed && "cut",
      compactionAt(detail, call) && "compaction",
    ]).join(" · ");
  const options = [...(chosen ? [] : [["", "choose"]]), ...calls.map((call) => [call.call, label(call)])];
  return choice("Call", options, chosen, (call) => (location.hash = to(call)));
}

function passageCard(detail, call, [number, start, end]) {
  const message = detail.messages.get(number);
  const marks = [{ start, end, tone: "sought" }];
  const isSent = detail.stretchesOf.get(number)?.some((stretch) => isSentIn(stretch, call));
  const state = isSent && stateAt(detail, number, call);
  const [shade, standing] =
    state in CUT_SHADES ? [CUT_SHADES[state], `${words(state)} from`] : isSent ? ["good", "in"] : ["warn", "not in"];
  return el(
    "section.card.passage",
    el(
      "div.row",
      el("h2", start === end ? "The source" : "The passage"),
      el("span.note", `${roleOf(message)} · ${sizeOf(message)}`),
      number > 0 && chip(shade, `its message is ${standing} this prompt`),
    ),
    el("div.text", { role: "region", "aria-label": "The passage" }, excerpt(message, marks)),
    number > 0 && sightSentence(detail, [number], { passage: [number, start, end] }),
    message.characters > AROUND_A_PASSAGE && fold("The whole message", () => wholeMessage(message, marks)),
  );
}

function changesSince(detail, call, previous, marks) {
  const numbers = (each) => new Set(each ? promptOf(detail, each).map((stretch) => stretch.message) : []);
  const [now, before] = [numbers(call), numbers(previous)];
  const departures = new Map(
    detail.departures.filter((row) => row.call === call.call).map((row) => [row.message, row]),
  );
  const entered = previous ? [...now].filter((number) => !before.has(number)) : [];
  const left = distinct([...before, ...departures.keys()]).filter((number) => !now.has(number));
  if (!entered.length && !left.length) return null;
  const largest = largestOf([...entered, ...left].map((number) => detail.messages.get(number)));
  const row = (number, chips) => {
    const message = detail.messages.get(number);
    return messageRow(message, { chips, largest, marks: marks(message) });
  };
  const fate = (number) => {
    const { fate, offload_path } = departures.get(number) ?? {};
    return [
      fate && el(`span.chip.${fate === "unknown" ? "unsure" : "warn"}`, { title: offload_path }, fate),
      !before.has(number) && chip("plain", "never sent"),
    ];
  };
  const side = (title, some, build) =>
    some.length > 0 &&
    el(
      "div.messages",
      { role: "region", "aria-label": title },
      el("h3", `${title}: ${counted(some.length, "message")}`),
      someOf(some, CHANGES_IN_SIGHT, build),
    );
  return card(
    previous ? `Since call ${previous.call}` : "Before this call",
    null,
    side("Entered", entered, (number) => row(number)),
    side("Left", left, (number) => row(number, fate(number))),
  );
}

function promptCard(detail, call, previous, marks) {
  const prompt = promptOf(detail, call);
  const before = new Set(previous ? promptOf(detail, previous).map((stretch) => stretch.message) : []);
  const largest = largestOf(prompt.map((stretch) => detail.messages.get(stretch.message)));
  const states = prompt.map((stretch) => stateAt(detail, stretch.message, call));
  const rows = prompt.map((stretch, at) => {
    const message = detail.messages.get(stretch.message);
    const [shade, found] = [CUT_SHADES[states[at]], marks(message)];
    const chips = [
      shade && chip(shade, words(states[at])),
      previous && !before.has(stretch.message) && chip("good", "new"),
      found.length > 0 && chip("sought", found[0].isSource ? "source" : "match"),
    ];
    return messageRow(message, { chips, largest, marks: found, kind: shade === "bad" ? "cut" : "" });
  });
  const cut = states.filter((state) => CUT_SHADES[state] === "bad").length;
  const lacking = LACKING[detail.partial.find((row) => row.call === call.call)?.prompt_held];
  return card(
    "The prompt",
    `${counted(prompt.length, "message")}, in the order sent. Open one to read it.`,
    call.overflowed &&
      el(
        "p.notice.bad",
        cut
          ? `The provider cut this prompt. It does not say where, so the ${counted(cut, "message")} marked below ` +
              `${cut > 1 ? "are" : "is"} an estimate from the token counts.`
          : "The provider cut this prompt, and the trace does not show where. Any message marked below may be gone.",
      ),
    call.overflowed === null &&
      call.status === "answered" &&
      el("p.notice.unsure", "It is unknown whether the provider cut this prompt."),
    lacking && el("p.note", lacking),
    el("div.messages", { role: "region", "aria-label": "The prompt" }, rows),
  );
}
