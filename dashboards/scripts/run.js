// One run: first what it lost, then how that came about.

const MAX_FACTS_DRAWN = 40;
const THREAD_IN_SIGHT = 8;

function runView({ id }) {
  return inViewer(id, (run, detail, { facts }) => [
    outcomeCard(run, detail),
    lostCard(detail),
    runInstructionsCard(detail),
    findingsCard(detail),
    contextCard(detail),
    compactionCards(detail, facts),
    factsCard(detail),
    threadCard(run),
  ]);
}

function figureList(figures) {
  const known = figures.filter(([, value]) => value !== undefined);
  return el(
    "dl.figures",
    known.map(([name, value]) => el("div", el("dt", name), el("dd", value ?? absent()))),
  );
}

function outcomeCard(run, detail) {
  const { header } = detail;
  const said = (label, text) => text != null && el("p.said", el("b", `${label}: `), text);
  const original = RUNS.get(header.replay_of);
  return el(
    "section.card",
    figureList([
      ["Model", header.model],
      ["Peak context", whole(run.peak_context)],
      ["Window", whole(header.context_window)],
      ["Compactions", whole(run.compactions)],
      ["Losses", whole(run.losses)],
      ["Started", header.started],
    ]),
    causeOf(detail),
    said("No agent ran. This replays the summaries of run", original ? runLink(original) : header.replay_of),
    header.answer !== null && [el("h3", "Answer"), el("div.quoted.said", markdownOf(markedText(header.answer)))],
    said("Error", header.error),
    said("The trace is incomplete", header.incomplete),
  );
}

function findingsCard(detail) {
  if (!detail.findings.length) return null;
  const evidence = (row) =>
    el(
      "p",
      row.call !== null && [callLink(detail.run_id, row.call, { passage: row.passage }, `Call ${row.call}`), ": "],
      row.evidence,
    );
  const having = (test, key) => [...Map.groupBy(detail.findings.filter(test), key).values()];
  const raised = having(
    (row) => row.severity !== "unknown",
    (row) => `${row.severity} ${row.kind}`,
  ).map((rows) =>
    el(
      "div.result",
      el("div.row", chip(tone(rows[0].severity), rows[0].severity), el("h3", rows[0].kind)),
      someOf(rows, 1, evidence),
      rows[0].remedy && remedy(rows[0].remedy),
    ),
  );
  // One cause, such as a run that was killed, can leave every check unknown. It is said once.
  const undecided = (stops) =>
    having(
      (row) => row.severity === "unknown" && row.stops_gate === stops,
      (row) => row.evidence,
    ).map((rows) => {
      const kinds = rows.map((row) => row.kind).join(", ");
      return el(
        "div.result",
        el("div.row", chip("unsure", "unknown"), el("h3", rows.length > 3 ? counted(rows.length, "check") : kinds)),
        evidence(withCall(rows[0])),
        rows.length > 3 && fold("Which ones", () => el("p.note", kinds)),
      );
    });
  const harmless = detail.findings.filter((row) => row.stops_gate === false).map((row) => row.kind);
  return card(
    "Findings",
    harmless.length === detail.findings.length && "None.",
    raised,
    undecided(true),
    harmless.length > 0 &&
      fold(`Unknown, which does not stop the gate: ${harmless.join(", ")}`, () => undecided(false)),
  );
}

function threadCard(run) {
  const others = DATA.runs.filter(
    (each) => run.thread_id !== null && each.thread_id === run.thread_id && each.arm === run.arm,
  );
  if (others.length < 2) return null;
  const item = (each) =>
    el(
      "div.row",
      el("span.note", `${each.thread_place}.`),
      el("span.one-line", each === run ? el("b", `${each.title} (this run)`) : runLink(each)),
      findingChips(each, "no finding"),
    );
  const ordered = others.toSorted((a, b) => a.thread_place - b.thread_place);
  return card(
    "The thread",
    `The runs of thread ${run.thread_id} in this batch and arm, oldest first.`,
    someOf(ordered, THREAD_IN_SIGHT, item),
  );
}

function factsCard(detail) {
  if (!detail.facts[0]?.last_call) return null;
  const rows = detail.facts.slice(0, MAX_FACTS_DRAWN);
  const [{ last_call }] = rows;
  const values = { names: distinct(rows.map((row) => row.fact)), end: last_call + 0.5, ticks: Math.min(last_call, 8) };
  const onClick = ({ fact_id, left_call, entered_call }) => {
    const call = left_call ?? entered_call;
    if (call) location.hash = callLink(detail.run_id, call, { passage: sourceOf(detail, fact_id, call) }).hash;
  };
  return card(
    "Needed facts",
    "From the call at which each first entered the prompt to the call at which it last left. " +
      "A line that goes on past a mark is a fact that came back.",
    chart("facts", rows, values, onClick),
    rows.length < detail.facts.length &&
      el("p.note", `Lost facts come first. Numbers has all ${whole(detail.facts.length)}.`),
    behind("run_facts", detail.facts, { runs: [detail.run_id] }),
  );
}
