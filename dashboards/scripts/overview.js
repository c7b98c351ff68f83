// Which arm, and why.

const NO_SCORES = "No run was scored. Call `run.score(correct=…)` to see accuracy.";
const MEASURE_NAMES = {
  correct: "correct answers",
  overflowed: "runs over the window",
  instructions_kept: "instructions kept",
  instructions_lost: "instructions lost",
  instructions_unknown: "instructions unknown",
  kept: "facts kept",
  wrong: "facts wrong",
  dropped: "facts dropped",
  kept_with_fallbacks: "facts kept, fallbacks counted",
};

function overviewView() {
  if (!DATA.arms.length) return gateCard();
  // With no scores or a single arm, these cards would only repeat that.
  const isScored = DATA.accuracy.length > 0;
  const comparisons = [isScored && blameCard(), DATA.arms.length > 1 && differencesCard()];
  return [
    gateCard(),
    armsCard(),
    el("div.pair", fidelityCard(), accuracyCard(), peaksCard(), summariesCard(), ...comparisons),
    isScored && costCard(),
    replaysCard(),
  ];
}

function byArm(rows) {
  return rows.toSorted((a, b) => DATA.arm_order.indexOf(a.arm) - DATA.arm_order.indexOf(b.arm));
}

function armsCard() {
  const toRuns = (row, count, text, filter, label) =>
    count ? el("a", { href: address("runs", { arm: row.arm, ...filter }), title: label }, text) : text;
  const interval = (bounds) =>
    el("small", bounds?.[0] == null ? "interval unknown" : `${percent(bounds[0])} to ${percent(bounds[1])}`);
  const verdictColumn = (verdict, title) => ({
    title,
    kind: "number",
    cell: (row) => {
      const { note } = DATA.fidelity.find(({ arm }) => arm === row.arm);
      if (note) return absent(verdict === "kept" ? note : "–");
      const count = toRuns(row, row[verdict], whole(row[verdict]), { facts: verdict }, `${verdict} in ${row.arm}`);
      return [el("b", percent(row[`${verdict}_rate`])), " · ", count, verdict !== "unknown" && interval(row[`${verdict}_interval`])];
    },
  });
  const correct = (row) => {
    if (!row.scored) return absent("not scored");
    const count = toRuns(row, row.scored, `${whole(row.correct)}/${whole(row.scored)}`, { sort: "outcome" });
    return [el("b", percent(row.correct_rate)), " · ", count, interval(row.correct_interval)];
  };
  const overWindow = (row) => {
    if (row.runs_over_window === null) return null;
    const count = toRuns(row, row.runs_over_window, whole(row.runs_over_window), { finding: "overflow" });
    return [count, row.runs_overflow_unknown > 0 && el("small", `${whole(row.runs_overflow_unknown)} unknown`)];
  };
  const fallbacks = (row) => {
    if (row.runs_fallback_unknown === row.runs && !row.silent_fallbacks) return null;
    return [
      toRuns(row, row.silent_fallbacks, whole(row.silent_fallbacks), { finding: "summary_fallback" }),
      row.lost_to_fallback > 0 && el("small", `${counted(row.lost_to_fallback, "fact")} lost`),
      row.runs_fallback_unknown > 0 && el("small", `${whole(row.runs_fallback_unknown)} unknown`),
    ];
  };
  const runs = (row) => [
    whole(row.runs),
    row.runs_not_finished > 0 && el("small", `${whole(row.runs_not_finished)} not finished`),
  ];
  const name = (row) => [
    el("b", toRuns(row, row.runs, row.arm)),
    DATA.gate.excused
      .filter(({ arm }) => arm === row.arm)
      .map(({ kind, cause }) => el("small", { title: cause }, `may raise ${kind}`)),
  ];
  const columns = [
    { title: "Arm", kind: "name", cell: name },
    { title: "Runs", kind: "number", cell: runs },
    { title: "Correct", kind: "number", cell: correct },
    { title: "Over window", kind: "number", cell: overWindow },
    { title: "Summaries", kind: "number", cell: (row) => whole(row.summaries_written) },
    { title: "Fallbacks", kind: "number", cell: fallbacks },
    verdictColumn("kept", "Facts kept"),
    verdictColumn("wrong", "Wrong"),
    verdictColumn("dropped", "Dropped"),
    ...(DATA.arms.some((arm) => arm.unknown) ? [verdictColumn("unknown", "Unknown")] : []),
  ];
  const lead = "A count leads to its runs. Under each rate is its 95% interval, which is wide where it rests on few questions.";
  return card("Arms", lead, table("Arms", columns, byArm(DATA.arms)), behind([], ["arms"]));
}

// `nothing` is what to say when there is nothing to draw, and otherwise false.
function chartCard(name, title, lead, nothing, rows = byArm(DATA[name])) {
  return card(title, lead, nothing ? empty(nothing) : chart(name, rows), behind(rows, [name]));
}

function fidelityCard() {
  const nothing = DATA.arms.some((arm) => arm.summaries_written)
    ? "No summary replaced a declared fact. Declare what a task needs with `run.need(…)`."
    : "The traces show no written summary.";
  const lead = "The facts that the task needed, in the summaries that replaced them.";
  return chartCard("fidelity", "What summaries kept", lead, DATA.fidelity.every((row) => row.note) && nothing);
}

function accuracyCard() {
  const lead = "Correct answers out of scored runs, by difficulty.";
  return chartCard("accuracy", "Accuracy", lead, !DATA.accuracy.length && NO_SCORES, DATA.accuracy);
}

function peaksCard() {
  const unknown = DATA.peaks.every((row) => row.highest_peak === null);
  const noWindow = DATA.peaks.every((row) => row.context_window === null) ? " The window is unknown." : "";
  const lead = `The most tokens that a run sent in one call.${noWindow}`;
  return chartCard("peaks", "Peak context", lead, unknown && "The size of these prompts is unknown.");
}

function summariesCard() {
  const none = DATA.summaries.every((row) => row.outcome === null);
  const lead = "A fallback puts a placeholder where the summary should be, and raises no error.";
  return chartCard("summaries", "Summaries and silent fallbacks", lead, none && "The traces show no compaction.");
}

function blameCard() {
  const lead = "What had become of the needed facts when the agent answered.";
  return chartCard("blame", "Why answers were wrong", lead, !DATA.blame.length && "No scored answer was wrong.");
}

function differencesCard() {
  const title = "Against a baseline";
  const lead = "Each arm minus the baseline on the same questions, with 95% intervals.";
  const baselines = distinct(DATA.differences.map((row) => row.baseline));
  if (!baselines.length) return card(title, lead, empty("This needs two arms with a measure on the same tasks."));
  const measures = distinct(DATA.differences.map((row) => row.measure));
  const chosen = ({ baseline, measure }) => ({
    baseline: baselines.includes(baseline) ? baseline : baselines[0],
    measure: measures.includes(measure) ? measure : measures[0],
  });
  const [body, change] = changeable((settings) => {
    const { baseline, measure } = chosen(settings);
    const rows = DATA.differences.filter((row) => row.baseline === baseline && row.measure === measure);
    const nothing = "The baseline shares this measure with no other arm. Choose another.";
    return [rows.length ? chart("differences", rows) : empty(nothing), behind(rows, ["questions"])];
  });
  const { baseline, measure } = chosen(currentAddress().settings);
  const controls = el(
    "div.row",
    choice("Baseline", baselines.map((arm) => [arm, arm]), baseline, (arm) => change({ baseline: arm })),
    choice("Measure", measures.map((name) => [name, MEASURE_NAMES[name]]), measure, (name) => change({ measure: name })),
  );
  return card(title, lead, controls, body);
}

function costCard() {
  const panel = (field, title) => {
    const known = DATA.cost.filter((row) => row[field] !== null && row.correct_rate !== null);
    const unknown = DATA.cost.filter((row) => !known.includes(row)).map((row) => row.arm);
    const arms = byArm(known).map((row) => row.arm);
    return el(
      "div.stack",
      known.length > 0 && chart("cost", known, { field, title, arms }),
      unknown.length > 0 && el("p.note", `${title} or accuracy is unknown for ${unknown.join(", ")}.`),
    );
  };
  const body = el("div.pair", panel("mean_tokens", "Mean tokens a run"), panel("median_seconds", "Median seconds a run"));
  return card("What accuracy costs", "Higher and further left is better.", body, behind(byArm(DATA.cost), ["cost"]));
}
