// The batch as a whole. A card with nothing to show is left out.

const MEASURE_NAMES = {
  correct: "correct answers",
  solved: "correct answers, unfinished runs counted",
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
  if (!DATA.arms.length) return gateCard(true);
  const chosen = choiceCard();
  const lead = chosen ?? worstRunsCard(true);
  const charts = [
    fidelityCard(),
    instructionsCard(),
    survivalCard("facts"),
    survivalCard("instructions"),
    accuracyCard(),
    differencesCard(),
    blameCard(),
    peaksCard(),
    summariesCard(),
  ];
  return [
    lead,
    gateCard(!lead),
    armsCard(),
    chosen && worstRunsCard(false),
    el("div.pair", charts),
    costCard(),
    replaysCard(),
  ];
}

function byArm(rows) {
  return rows.toSorted((a, b) => DATA.arm_order.indexOf(a.arm) - DATA.arm_order.indexOf(b.arm));
}

function fidelityCard() {
  if (!DATA.fidelity.some((row) => row.judged)) return null;
  const rows = byArm(DATA.fidelity);
  const drawn = rows.map((row) => ({
    ...row,
    note: row.judged ? null : whyNoFacts(DATA.arms.find(({ arm }) => arm === row.arm)),
    warning:
      row === rows.find(({ arm }) => arm === row.arm) && row.runs_not_finished
        ? `${whole(row.runs_not_finished)} of ${counted(row.runs, "run")} did not finish`
        : null,
  }));
  const lead = "The facts that the task needed, after each compaction that replaced them.";
  return card("What summaries kept", lead, chart("fidelity", drawn), behind("fidelity", rows));
}

function instructionsCard() {
  if (!DATA.instructions.length) return null;
  const rows = byArm(DATA.instructions);
  const lead = "Standing instructions that left a prompt, each by its worst verdict in a run.";
  const arms = distinct(rows.map((row) => row.arm));
  return card("Instructions kept", lead, chart("instructions", rows, { arms }), behind("instructions", rows));
}

function survivalCard(subject) {
  const rows = byArm(DATA.survival.filter((row) => row.subject === subject));
  const most = Math.max(0, ...rows.map((row) => row.compactions));
  if (!most) return null;
  const values = { arms: distinct(rows.map((row) => row.arm)), end: most + 0.5, ticks: Math.min(most, 8) };
  return card(
    `Survival of ${subject}`,
    `Of the ${subject} that went through so many compactions, the share that every one of them kept. ` +
      "Fewer runs lie behind later points." +
      (rows.some((row) => row.unknown)
        ? " A line above a point reaches as far as unknown verdicts could take it."
        : ""),
    chart("survival", rows, values),
    behind("survival", rows, {}, { subject }),
  );
}

// A table and no chart, so that any number of levels with names of any length can be read.
function accuracyCard() {
  if (!DATA.accuracy.some((row) => !row.all_levels)) return null;
  const arms = distinct(byArm(DATA.accuracy).map((row) => row.arm));
  const column = (title, isIn) => ({
    title,
    kind: "score",
    cell: (arm) => {
      const row = DATA.accuracy.find((each) => each.arm === arm && isIn(each));
      if (!row) return absent("–");
      const shade = row.correct_rate >= 0.75 ? "good" : row.correct_rate <= 0.25 ? "bad" : "plain";
      return el(
        `span.tile.${shade}`,
        { title: percent(row.correct_rate) },
        `${whole(row.correct)}/${whole(row.scored)}`,
      );
    },
  });
  const columns = [
    { title: "Arm", kind: "name", cell: (arm) => arm },
    ...distinct(DATA.accuracy.map((row) => row.difficulty)).map((level) =>
      column(level, (row) => row.difficulty === level),
    ),
    column(el("i", "All levels"), (row) => row.all_levels),
  ];
  const lead = "Correct answers out of scored runs, by difficulty.";
  return card("Accuracy", lead, table("Accuracy", columns, arms), behind("accuracy", DATA.accuracy));
}

function peaksCard() {
  if (DATA.peaks.every((row) => row.highest_peak === null)) return null;
  const rows = byArm(DATA.peaks);
  const drawn = rows.map((row) => {
    const isSplit = rows.some((other) => other !== row && other.arm === row.arm);
    return { ...row, line: isSplit ? `${row.arm} · ${whole(row.context_window) ?? "unknown"}` : row.arm };
  });
  const lead = [
    "The most tokens that a run sent in one call.",
    rows.every((row) => row.context_window === null) && " The window is unknown.",
    rows.length > DATA.arms.length && " An arm has a row for each of its windows.",
  ];
  return card(
    "Peak context",
    lead,
    chart("peaks", drawn, { names: drawn.map((row) => row.line) }),
    behind("peaks", rows),
  );
}

function summariesCard() {
  if (DATA.summaries.every((row) => row.outcome === null)) return null;
  const rows = byArm(DATA.summaries);
  const lead = "A fallback puts a placeholder where the summary should be, and the harness raises no error.";
  return card("Summaries and silent fallbacks", lead, chart("summaries", rows), behind("summaries", rows));
}

function blameCard() {
  if (!DATA.blame.length) return null;
  const rows = byArm(DATA.blame);
  const lead = "What had become of the needed facts and instructions when the agent answered.";
  return card("Why answers were wrong", lead, chart("blame", rows), behind("blame", rows));
}

function differencesCard() {
  const baselines = distinct(DATA.arm_order.filter((arm) => DATA.differences.some((row) => row.baseline === arm)));
  if (!baselines.length) return null;
  const measures = Object.keys(MEASURE_NAMES).filter((name) => DATA.differences.some((row) => row.measure === name));
  const chosen = ({ baseline, measure }) => ({
    baseline: baselines.includes(baseline) ? baseline : baselines[0],
    measure: measures.includes(measure) ? measure : measures[0],
  });
  const [body, change] = changeable((settings) => {
    const { baseline, measure } = chosen(settings);
    const rows = byArm(DATA.differences.filter((row) => row.baseline === baseline && row.measure === measure));
    if (!rows.length) return empty("The baseline shares this measure with no other arm. Choose another.");
    const drawn = rows.map(({ test, ...row }) => ({ ...row, ...test }));
    return [
      chart("differences", drawn, { arms: rows.map((row) => row.arm) }),
      fold("The intervals, from rotwatch compare", () =>
        el(
          "ul.sentences",
          rows.map((row) => el("li", el("b", row.arm), `: ${reading(row)}`)),
        ),
      ),
      behind("differences", rows, { baselines: [baseline], measures: [measure] }),
    ];
  });
  const { baseline, measure } = chosen(currentAddress().settings);
  const controls = el(
    "div.row",
    choice(
      "Baseline",
      baselines.map((arm) => [arm, arm]),
      baseline,
      (arm) => change({ baseline: arm }),
    ),
    choice(
      "Measure",
      measures.map((name) => [name, MEASURE_NAMES[name]]),
      measure,
      (name) => change({ measure: name }),
    ),
  );
  const lead = "Each arm minus the baseline on the same questions, with 95% intervals.";
  return card("Against a baseline", lead, controls, body);
}

function costCard() {
  const isKnown = (row) => row.correct_rate !== null && (row.mean_tokens !== null || row.median_seconds !== null);
  if (DATA.cost.filter(isKnown).length < 2) return null;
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
  const body = el(
    "div.pair",
    DATA.cost.some((row) => row.mean_cost !== null)
      ? panel("mean_cost", "Mean US dollars a run")
      : panel("mean_tokens", "Mean tokens a run"),
    panel("median_seconds", "Median seconds a run"),
  );
  return card("What accuracy costs", "Higher and further left is better.", body, behind("cost", byArm(DATA.cost)));
}
