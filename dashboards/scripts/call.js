// One call: its reply, what had changed, and then its prompt with what the provider cut.

const ENTERED_OPEN = 4;
const CUT_SHADES = { cut: "bad", partly_cut: "bad", perhaps_cut: "unsure" };

function callView({ id }) {
  return inViewer(id, (run, detail, settings) => {
    const call = detail.callsByNumber.get(Number(settings.call));
    if (!call) return card("No such call", null, el("p", runLink(run), ` has no call ${settings.call ?? ""}.`));
    const passage = soughtPassage(detail, call, settings);
    const matches = matchesIn(detail);
    const marks = (number) => [
      ...(passage?.[0] === number ? [{ start: passage[1], end: passage[2], tone: "sought.source" }] : []),
      ...(matches.get(number) ?? []),
    ];
    const [now, before] = [call, detail.callsByNumber.get(call.previous_call)].map(
      (each) => each && promptOf(detail, each).map((stretch) => stretch.message),
    );
    const compaction = compactionAt(detail, call.call);
    const losses = detail.losses.filter((row) => row.compaction === compaction?.compaction);
    return [
      callHeader(detail, call),
      passage && passageCard(detail, call, passage[0], marks(passage[0])),
      detail.messages.has(call.reply) &&
        card("The reply", null, el("div.reply", messageBody(detail.messages.get(call.reply), marks(call.reply)))),
      compaction && compactionCard(detail, compaction, true, losses),
      changesCard(detail, call, now, before, marks),
      promptCard(detail, call, now, before, marks),
    ];
  });
}

// A link from the overview names a finding or a loss, as only the run's detail knows its passage.
function soughtPassage(detail, { call }, { passage, finding, loss }) {
  const compaction = compactionAt(detail, call)?.compaction;
  const verdict = { "dropped fact": "dropped", "misstated fact": "wrong" }[finding];
  const fact = detail.verdicts.find((row) => row.compaction === compaction && row.verdict === verdict);
  const isNamed = (row) => String(row.rank) === loss || `lost ${row.kind}` === finding;
  const found =
    passage?.split("_").map(Number) ??
    detail.findings.find((row) => row.call === call && row.kind === finding)?.passage ??
    detail.losses.find((row) => row.compaction === compaction && isNamed(row))?.passage ??
    (fact && sourceOf(detail, fact.fact_id, call));
  return found?.length === 3 && found.every(Number.isInteger) && detail.messages.has(found[0]) ? found : null;
}

function callHeader(detail, call) {
  const isLast = [...viewer.timeline.querySelectorAll("a.call")].at(-1).id === `call-${call.call}`;
  const step = (label, isForward) =>
    el(
      "button",
      { id: `step-${label}`, disabled: isForward && isLast, onclick: () => follow(neighbour("a.call", isForward)) },
      label,
    );
  const finding = ({ severity, kind, evidence, remedy: advice, passage }) =>
    el(
      "div.result",
      el(
        "p",
        chip(tone(severity), kind),
        " ",
        evidence,
        " ",
        passage && callLink(detail.run_id, call.call, { passage }, "Source"),
      ),
      advice && remedy(advice),
    );
  return el(
    "section.card.call-header",
    el(
      "div.row",
      el("h2", `Call ${call.call}`),
      el("span.lead", present([conversationName(detail, call.conversation), call.model]).join(" · ")),
      call.status !== "answered" && chip(tone(call.status), call.status),
      el(
        "div.row.right",
        copyButton(
          "the command that prints this call",
          () => command("show", detail.run_id, "--call", call.call),
          "Copy command",
        ),
        step("Previous", false),
        step("Next", true),
      ),
    ),
    figureList([
      [
        "Tokens sent",
        call.sent === null ? null : `${call.counted_by === "estimate" ? "about " : ""}${whole(call.sent)}`,
      ],
      ["Provider's count", whole(call.received)],
      ["Window", whole(call.context_window)],
      ["Tokens written", whole(call.written) ?? undefined],
      ["Time", duration(call.seconds) ?? undefined],
      ["Cost", dollars(call.cost) ?? undefined],
    ]),
    call.error && el("p", el("b", "Error: "), call.error),
    someOf(detail.findingsAt.get(call.call) ?? [], 2, finding),
  );
}

function passageCard(detail, call, number, marks) {
  const message = detail.messages.get(number);
  const isSent = detail.stretchesOf.get(number)?.some((stretch) => isSentIn(stretch, call));
  const state = isSent && stateAt(detail, number, call);
  const [shade, standing] =
    state in CUT_SHADES ? [CUT_SHADES[state], `${words(state)} from`] : isSent ? ["good", "in"] : ["warn", "not in"];
  return el(
    "section.card.passage",
    { "data-sought": true },
    el(
      "div.row",
      el("h2", "The passage"),
      el("span.note", `${roleOf(message)} · ${sizeOf(message)}`),
      number > 0 && chip(shade, `its message is ${standing} the prompt of call ${call.call}`),
    ),
    messageBody(message, marks),
    number > 0 && sightSentence(detail, [number], { passage: [number, marks[0].start, marks[0].end] }),
  );
}

function changesCard(detail, call, now, before, marks) {
  const [held, earlier] = [new Set(now), new Set(before)];
  const departures = new Map(
    detail.departures.filter((row) => row.call === call.call).map((row) => [row.message, row]),
  );
  const entered = [...held].filter((number) => !earlier.has(number));
  const left = distinct([...earlier, ...departures.keys()]).filter((number) => !held.has(number));
  const largest = largestOf([...entered, ...left].map((number) => detail.messages.get(number)));
  // The model's own last reply is one key away, and a summary has its own card.
  const isNews = ({ role, is_summary }) =>
    ["user", "tool"].includes(role) && !(is_summary && compactionAt(detail, call.call));
  const open = entered.filter((number) => isNews(detail.messages.get(number))).slice(-ENTERED_OPEN);
  const row = (number) => {
    const chips = !held.has(number) && !earlier.has(number) && chip("plain", "never sent");
    return messageRow(detail.messages.get(number), {
      chips,
      largest,
      marks: marks(number),
      isOpen: open.includes(number),
    });
  };
  const ways = Map.groupBy(left, (number) => departures.get(number)?.how ?? "not sent again");
  const gone = ([how, numbers]) =>
    fold(
      el("b", `${counted(numbers.length, "message")} ${numbers.length > 1 ? "were" : "was"} ${how}`),
      () => messageList("Left", numbers, row),
      numbers.length <= ENTERED_OPEN,
    );
  if (!entered.length && !left.length) return null;
  return card(
    before ? `What changed since call ${call.previous_call}` : "What it began with",
    null,
    [...ways].map(gone),
    entered.length > 0 && [
      before && el("h3", `${counted(entered.length, "message")} entered`),
      messageList("Entered", entered, row),
    ],
  );
}

function promptCard(detail, call, now, before, marks) {
  const earlier = new Set(before);
  const messages = now.map((number) => detail.messages.get(number));
  const largest = largestOf(messages);
  const stateOf = ({ message }) => stateAt(detail, message, call);
  const row = (message) => {
    const [state, found] = [stateOf(message), marks(message.message)];
    const chips = [
      state in CUT_SHADES && chip(CUT_SHADES[state], words(state)),
      before && !earlier.has(message.message) && chip("good", "new"),
      found.length > 0 && chip("sought", found[0].tone === "sought" ? "match" : "source"),
    ];
    return messageRow(message, { chips, largest, marks: found, kind: CUT_SHADES[state] === "bad" ? "cut" : "" });
  };
  const sortOf = (message) =>
    present([stateOf(message) in CUT_SHADES && stateOf(message), marks(message.message).length > 0 && "marked"]).join(
      " and ",
    ) || null;
  const asText = () => messages.map((message) => `[${roleOf(message)}]\n${textOf(message)}`).join("\n\n");
  const isInDoubt = call.overflowed === null && call.status === "answered";
  const gap = detail.partial.find((each) => each.call === call.call)?.gap;
  return card(
    "The prompt",
    [`${counted(now.length, "message")}, in the order sent. `, gap && `${gap} `, copyButton("the prompt", asText)],
    call.cut && el("p.notice.bad", call.cut),
    isInDoubt && el("p.notice.unsure", "It is unknown whether the provider cut this prompt."),
    messageList("The prompt", messages, row, sortOf),
  );
}
