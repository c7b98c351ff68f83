// The overview's charts. One leads, and the rest are folded. A chart with nothing to show is left out.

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
// By the name of its query, in the order in which they may lead.
const MEASURES = {
  fidelity: {
    title: "What summaries kept",
    lead: "The facts that the task needed, after each compaction that replaced them.",
    isKnown: () => DATA.fidelity.some((row) => row.judged),
    of: (arm) =>
      sharesOf(
        countsOf("fidelity", arm, "verdict", "facts"),
        { kept: ["blue"], wrong: ["vermilion"], dropped: ["amber"], lost_to_fallback: ["pink"], unknown: ["violet"] },
        ["fact"],
        (facts) => address("runs", { arm: arm.arm, facts }),
      ) ?? { parts: [], caption: absent(whyNoFacts(arm)) },
  },
  instructions: {
    title: "Instructions kept",
    lead: "Standing instructions that left a prompt, each by its worst verdict in a run.",
    isKnown: () => DATA.instructions.length > 0,
    of: (arm) =>
      sharesOf(
        countsOf("instructions", arm, "verdict", "instructions"),
        { kept: ["blue"], lost: ["vermilion", "dropped or changed"], unknown: ["violet"] },
        ["instruction"],
      ) ?? { parts: [], caption: absent("none left a prompt") },
  },
  summaries: {
    title: "How compactions ended",
    lead: "A fallback puts a placeholder where the summary should be, and the harness raises no error.",
    isKnown: () => DATA.summaries.some((row) => row.outcome !== null),
    of: (arm) =>
      sharesOf(
        countsOf("summaries", arm, "outcome", "compactions"),
        { written: ["blue"], fallback: ["vermilion", "fell back"], unusable: ["amber"], unknown: ["violet"] },
        ["compaction"],
      ) ?? { parts: [], caption: absent("no compaction") },
  },
};

function mainMeasure() {
  return Object.keys(MEASURES).find((name) => MEASURES[name].isKnown()) ?? "summaries";
}

function countsOf(query, { arm }, sort, count) {
  return Object.fromEntries(DATA[query].filter((row) => row.arm === arm).map((row) => [row[sort], row[count]]));
}

// Each chart is a title, a lead and a function that builds it.
function moreCard() {
  const charts = present([
    Object.keys(MEASURES).map(measureChart),
    ["facts", "instructions"].map(survivalChart),
    accuracyChart(),
    differencesChart(),
    blameChart(),
    peaksChart(),
    costChart(),
    replaysChart(),
  ]);
  const folded = ({ title, lead, build }) => {
    const details = fold(el("h3", title), () => el("div.stack", el("p.lead", lead), build()));
    details.className = "folded-chart";
    return details;
  };
  return charts.length > 0 && card("More charts", null, el("div", charts.map(folded)));
}

function measureChart(name) {
  const { title, lead, isKnown, of } = MEASURES[name];
  const rows = () => byArm(DATA.arms).map((arm) => ({ name: arm.arm, ...of(arm) }));
  const build = () => [bars(name, rows()), behind(name, byArm(DATA[name]))];
  return name !== mainMeasure() && isKnown() && { title, lead, build };
}

function survivalChart(subject) {
  const rows = byArm(DATA.survival.filter((row) => row.subject === subject));
  const most = Math.max(0, ...rows.map((row) => row.compactions));
  const values = { arms: distinct(rows.map((row) => row.arm)), end: most + 0.5, ticks: Math.min(most, 8) };
  return (
    most > 0 && {
      title: `Survival of ${subject}`,
      lead: [
        `The share of ${subject} that come through so many compactions in a row. Fewer runs lie behind later points.`,
        rows.some((row) => row.unknown) &&
          " A point leaves unknown verdicts out, and a violet line spans what they leave open.",
      ],
      build: () => [chart("survival", rows, values), behind("survival", rows, {}, { subject })],
    }
  );
}

// A table and no chart, so that any number of levels with names of any length can be read.
function accuracyChart() {
  const arms = distinct(byArm(DATA.accuracy).map((row) => row.arm));
  const column = (title, isIn) => ({
    title,
    kind: "score",
    cell: (arm) => {
      const row = DATA.accuracy.find((each) => each.arm === arm && isIn(each));
      if (!row) return absent("–");
      const shade = row.correct_rate >= 0.75 ? "good" : row.correct_rate <= 0.25 ? "bad" : "plain";
      const score = `${whole(row.correct)}/${whole(row.scored)}`;
      return el(`span.tile.${shade}`, { title: percent(row.correct_rate) }, score);
    },
  });
  const columns = [
    { title: "Arm", kind: "name", cell: (arm) => arm },
    ...distinct(DATA.accuracy.map((row) => row.difficulty)).map((level) =>
      column(level, (row) => row.difficulty === level),
    ),
    column(el("i", "All levels"), (row) => row.all_levels),
  ];
  return (
    DATA.accuracy.some((row) => !row.all_levels) && {
      title: "Accuracy",
      lead: "Correct answers out of scored runs, by difficulty.",
      build: () => [table("Accuracy", columns, arms), behind("accuracy", DATA.accuracy)],
    }
  );
}

function peaksChart() {
  const rows = byArm(DATA.peaks);
  const bar = (row) => ({
    name: row.arm,
    parts: [
      { value: row.median_peak, colour: "blue", label: "median run", text: compact(row.median_peak) },
      { value: row.highest_peak - row.median_peak, colour: "sky", label: "largest run" },
    ],
    lines: [
      { value: row.trigger_tokens, colour: "amber", label: "trigger" },
      { value: row.context_window, colour: "ink", label: "window" },
    ].filter(({ value }) => value),
    caption: Object.entries({ median: row.median_peak, largest: row.highest_peak, window: row.context_window })
      .map(([name, tokens]) => `${name} ${whole(tokens) ?? "unknown"}`)
      .join(", "),
  });
  return (
    rows.some((row) => row.highest_peak !== null) && {
      title: "Peak context",
      lead: "The most tokens that a run's main agent sent in one call. An arm has a bar for each of its windows.",
      build: () => [bars("peaks", rows.map(bar)), behind("peaks", rows)],
    }
  );
}

function blameChart() {
  const rows = byArm(DATA.blame);
  const sorts = { lost: "vermilion", "not lost": "blue", unknown: "violet" };
  const labels = { lost: "something was lost", "not lost": "nothing was lost", unknown: "unknown" };
  const bar = ([arm, own]) => ({
    name: arm,
    parts: own.map(({ wrong_answers: value, facts }) => ({
      value,
      colour: sorts[facts],
      label: labels[facts],
      text: whole(value),
    })),
    caption: own.map((row) => `${whole(row.wrong_answers)} ${words(row.cause)}`).join(", "),
  });
  return (
    rows.length > 0 && {
      title: "Why answers were wrong",
      lead: "What had become of the needed facts and instructions when the agent answered.",
      build: () => [bars("blame", [...Map.groupBy(rows, (row) => row.arm)].map(bar)), behind("blame", rows)],
    }
  );
}

function differencesChart() {
  const baselines = DATA.arm_order.filter((arm) => DATA.differences.some((row) => row.baseline === arm));
  const measures = Object.keys(MEASURE_NAMES).filter((name) => DATA.differences.some((row) => row.measure === name));
  // The track runs from 100 points below the baseline to 100 above it.
  const bar = (row) => ({
    name: row.arm,
    parts: [
      { value: 1 + row.test.low, colour: "none" },
      row.test.significant
        ? { value: row.test.high - row.test.low, colour: "blue", label: "more than noise" }
        : { value: row.test.high - row.test.low, colour: "grey", label: "could be noise" },
      { value: 1 - row.test.high, colour: "none" },
    ],
    lines: [
      { value: 1, colour: "amber", label: "the baseline" },
      { value: 1 + row.difference, colour: "ink", label: "this arm" },
    ],
    caption: reading(row),
  });
  const body = (settings, change) => {
    const baseline = baselines.includes(settings.baseline) ? settings.baseline : baselines[0];
    const measure = measures.includes(settings.measure) ? settings.measure : measures[0];
    const rows = byArm(DATA.differences.filter((row) => row.baseline === baseline && row.measure === measure));
    const [arms, names] = [baselines.map((arm) => [arm, arm]), measures.map((name) => [name, MEASURE_NAMES[name]])];
    return [
      el(
        "div.row",
        choice("Baseline", arms, baseline, (arm) => change({ baseline: arm })),
        choice("Measure", names, measure, (name) => change({ measure: name })),
      ),
      rows.length
        ? [
            bars("differences", rows.map(bar)),
            behind("differences", rows, { baselines: [baseline], measures: [measure] }),
          ]
        : empty("The baseline shares this measure with no other arm. Choose another."),
    ];
  };
  return (
    baselines.length > 0 && {
      title: "Against a baseline",
      lead: "Each arm minus the baseline on the same questions, with the 95% interval of rotwatch compare.",
      build: () => changeable(body)[0],
    }
  );
}

// The best results come first, and among equals the cheapest.
function priceBars(name, rows, [price, spell], result, captionOf) {
  const ordered = rows.toSorted((a, b) => b[result] - a[result] || a[price] - b[price]);
  const bar = (row) => ({
    name: row.arm,
    parts: [{ value: row[price], colour: "blue", text: spell(row[price]) }],
    caption: captionOf(row),
  });
  return [bars(name, ordered.map(bar)), behind(name, rows)];
}

function costChart() {
  const isPriced = DATA.cost.some((row) => row.mean_cost !== null);
  const caption = (row) =>
    present([
      `${percent(row.correct_rate) ?? "an unknown share"} right`,
      row.runs_not_finished > 0 && `${counted(row.runs_not_finished, "run")} did not finish`,
      dollars(row.mean_cost),
      `${whole(row.mean_tokens) ?? "unknown"} tokens`,
      duration(row.median_seconds),
    ]).join(" · ");
  const price = isPriced ? ["mean_cost", dollars] : ["mean_tokens", compact];
  return (
    DATA.cost.filter((row) => row.correct_rate !== null).length > 1 && {
      title: "What accuracy costs",
      lead: `Mean ${isPriced ? "US dollars" : "tokens"} a run, with its median time. The most accurate arms come first.`,
      build: () => priceBars("cost", byArm(DATA.cost), price, "correct_rate", caption),
    }
  );
}

function replaysChart() {
  const caption = (row) =>
    `facts kept: ${percent(row.kept_rate) ?? "unknown"} · tokens: ${whole(row.mean_tokens) ?? "unknown"}`;
  return (
    DATA.replays.length > 0 && {
      title: "Replays: tokens spent against facts kept",
      lead: "Mean summariser tokens a compaction. Facts lost to a fallback or an unusable summary count as not kept.",
      build: () => priceBars("replays", byArm(DATA.replays), ["mean_tokens", compact], "kept_rate", caption),
    }
  );
}
