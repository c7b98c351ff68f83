// One run, call by call.

const MAX_FACTS_DRAWN = 40;

function runView({ id, facts }) {
  const run = RUNS.get(id);
  if (!run) return el("section.card", el("h1", "No such run"), el("p", `This page lists no run ${id ?? ""}.`));
  const detail = DETAILS.get(id);
  if (!detail) {
    const advice = `This run's detail was left out to keep the file small. To see it: \`rotwatch show ${id}\``;
    return [runHeader(run, {}), el("section.card", findingChips(run), empty(advice))];
  }
  return [
    runHeader(run, detail.header[0]),
    contextCard(detail),
    findingsCard(detail),
    compactionCards(detail, facts),
    factsCard(detail),
  ];
}

function runHeader(run, header) {
  const figures = [
    ["Arm", run.arm],
    ["Model", header.model],
    ["Calls", whole(run.model_calls)],
    ["Peak context", whole(run.peak_context)],
    ["Window", header.context_window && whole(header.context_window)],
    ["Time", duration(run.seconds)],
    ["Started", header.started],
    ["Run", run.run_id],
  ].filter(([, value]) => value !== undefined);
  const said = (label, text) => text != null && el("p", el("b", `${label}: `), text);
  return el(
    "section.card",
    el("div.row", el("h1", runName(run)), chip(tone(run.outcome), run.outcome)),
    el("dl.figures", figures.map(([name, value]) => el("div", el("dt", name), el("dd", value ?? absent())))),
    el(
      "div",
      said("No agent ran. This replays the summaries of run", header.replay_of),
      said("Answer", header.answer),
      said("Why it was wrong", header.blame),
      said("Error", header.error),
      said("The trace is incomplete", header.incomplete),
    ),
  );
}

function contextCard(detail) {
  const title = "Context, call by call";
  const lead = "Tokens sent, split by estimate. Where the provider received less than the bar, the rest was cut.";
  if (!detail.calls.length) return card(title, null, empty("This run saw no model call."));
  const roles = new Map(detail.calls.map((call) => [String(call.conversation), call.role]));
  const main = [...roles.keys()].find((key) => roles.get(key) === "main") ?? [...roles.keys()][0];
  const chosen = ({ conversation }) => (roles.has(conversation) ? conversation : main);
  const [body, change] = changeable((settings) => {
    const calls = detail.calls.filter((call) => String(call.conversation) === chosen(settings));
    const unsized = calls.filter((call) => call.sent === null).length;
    const marked = withEvents(calls, detail);
    const step = Math.ceil(calls.length / 12);
    const labelled = calls.filter((_, index) => index % step === 0).map((call) => call.call);
    return [
      unsized < calls.length && chart("context", marked, { labelled }),
      unsized > 0 && el("p.note", `The size of ${counted(unsized, "call")} is unknown.`),
      calls.every((call) => call.context_window === null) && el("p.note", "The window is unknown."),
      behind(calls, ["run_calls", "run_offloads"], detail.run_id),
    ];
  });
  const options = [...roles].map(([key, role]) => [key, `${key}: ${role}`]);
  const onChoose = (conversation) => change({ conversation });
  const chooser = roles.size > 1 && choice("Conversation", options, chosen(currentAddress().settings), onChoose);
  return card(title, lead, chooser, body);
}

function withEvents(calls, detail) {
  const labels = (rows, label) => {
    const groups = Map.groupBy(rows, (row) => row.call);
    return (call) => groups.get(call)?.map(label).join(", ") ?? null;
  };
  const offload = labels(detail.offloads, (row) => row.path);
  const compaction = labels(detail.compactions, (row) => `${row.compaction} (${row.outcome})`);
  const finding = labels(detail.findings, (row) => row.kind);
  return calls.map((row) => ({
    ...row,
    offload: offload(row.call),
    compaction: compaction(row.call),
    finding: finding(row.call),
  }));
}

function findingsCard(detail) {
  const evidence = (row) => [row.call !== null && `Call ${row.call}: `, row.evidence];
  const groups = [...Map.groupBy(detail.findings, (row) => `${row.severity} ${row.kind}`).values()];
  const results = groups.map(([first, ...rest]) =>
    el(
      "div.result",
      el("div.row", chip(tone(first.severity), first.severity), el("h3", first.kind)),
      el("p", evidence(first)),
      rest.length > 0 && fold(`${whole(rest.length)} more`, () => el("ul", rest.map((row) => el("li", evidence(row))))),
      first.remedy && remedy(first.remedy),
    ),
  );
  return card("Findings", results.length ? null : "No check raised one.", results);
}

function factsCard(detail) {
  const title = "Needed facts";
  if (!detail.facts.length) {
    return card(title, withCode("None was declared with `run.need(…)`, or no call was answered."));
  }
  const rows = detail.facts.slice(0, MAX_FACTS_DRAWN);
  const numbers = detail.facts.map(({ fact, value, entered_call, left_call, dropped_at, wrong_at, fate }) => ({
    fact,
    value,
    entered_call: entered_call ?? (fate === "unknown" ? null : "never"),
    left_call: left_call ?? (fate === "unknown" ? null : "–"),
    dropped_at,
    wrong_at,
    fate: words(fate),
  }));
  return card(
    title,
    "From the call at which each first entered the prompt to the call at which it last left. " +
      "A line that goes on past a mark is a fact that came back.",
    chart("facts", rows, { end: rows[0].last_call + 0.5, ticks: Math.min(rows[0].last_call, 8) }),
    rows.length < numbers.length && el("p.note", `Lost facts come first. Numbers has all ${whole(numbers.length)}.`),
    behind(numbers, ["run_facts"], detail.run_id),
  );
}
