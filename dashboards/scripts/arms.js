// The table of arms.

const PURPOSE_NAMES = { control: "a control", damaged: "damaged on purpose" };

function armsCard() {
  const toRuns = (row, count, text, filter, label) =>
    count ? el("a", { href: address("runs", { arm: row.arm, ...filter }), title: label }, text) : text;
  const interval = (bounds) =>
    el("small", bounds?.[0] == null ? "interval unknown" : `${percent(bounds[0])} to ${percent(bounds[1])}`);
  const verdictColumn = (verdict, title) => ({
    key: `${verdict}_rate`,
    title,
    kind: "number",
    cell: (row) => {
      if (row.kept_rate === null) return absent(verdict === "kept" ? whyNoFacts(row) : "–");
      const count = toRuns(row, row[verdict], whole(row[verdict]), { facts: verdict }, `${verdict} in ${row.arm}`);
      return [
        el("b", percent(row[`${verdict}_rate`])),
        " · ",
        count,
        verdict !== "unknown" && interval(row[`${verdict}_interval`]),
      ];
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
      row.lost_to_fallback > 0 &&
        el("small", toRuns(row, true, `${counted(row.lost_to_fallback, "fact")} lost`, { facts: "lost_to_fallback" })),
      row.runs_fallback_unknown > 0 && el("small", `${whole(row.runs_fallback_unknown)} unknown`),
    ];
  };
  const summaries = (row) => {
    if (!row.summaries_written && row.runs_fallback_unknown === row.runs && !row.summaries_unknown) return null;
    const unknown = `${whole(row.summaries_unknown)} unknown`;
    if (!row.summaries_written && row.summaries_unknown) return absent(unknown);
    return [whole(row.summaries_written), row.summaries_unknown > 0 && el("small", unknown)];
  };
  const instructions = (row) => {
    if (!row.instructions) return absent("–");
    if (row.instructions_unknown === row.instructions) return absent(`${whole(row.instructions)} unknown`);
    const count = `${whole(row.instructions_kept)}/${whole(row.instructions)}`;
    return [
      el("b", percent(row.instructions_kept_rate)),
      " · ",
      toRuns(row, row.instructions_lost, count, { sort: "instructions_lost" }),
      interval(row.instructions_kept_interval),
      row.instructions_unknown > 0 && el("small", `${whole(row.instructions_unknown)} unknown`),
    ];
  };
  const runs = (row) => [
    whole(row.runs),
    row.runs_not_finished > 0 && el("small", `${whole(row.runs_not_finished)} not finished`),
  ];
  const cost = (row) => {
    if (row.cost === null) return null;
    const about = row.compaction_cost_is_estimate ? "about " : "";
    const compacting = row.compaction_cost !== null && `compaction ${about}${dollars(row.compaction_cost / row.runs)}`;
    return [dollars(row.cost / row.runs), compacting && el("small", compacting)];
  };
  const name = (row) => {
    const purpose = PURPOSES.get(row.arm);
    const excused = purpose === "control" ? [] : DATA.gate.excused.filter(({ arm }) => arm === row.arm);
    return [
      el("b", toRuns(row, row.runs, row.arm)),
      choiceChip(row.arm),
      purpose && el("small", PURPOSE_NAMES[purpose]),
      excused.map(({ kind, cause }) => el("small", { title: cause }, `may raise ${kind}`)),
    ];
  };
  const any = (...keys) => DATA.arms.some((arm) => keys.some((key) => arm[key]));
  const hasFacts = any("kept", "wrong", "dropped", "unknown");
  const columns = present([
    { key: "arm", title: "Arm", kind: "name", cell: name },
    { key: "runs", title: "Runs", kind: "number", cell: runs },
    any("scored") && { key: "correct_rate", title: "Correct", kind: "number", cell: correct },
    { key: "runs_over_window", title: "Over window", kind: "number", cell: overWindow },
    { key: "summaries_written", title: "Summaries", kind: "number", cell: summaries },
    { key: "silent_fallbacks", title: "Fallbacks", kind: "number", cell: fallbacks },
    any("instructions") && {
      key: "instructions_kept_rate",
      title: "Instructions kept",
      kind: "number",
      cell: instructions,
    },
    hasFacts && [
      verdictColumn("kept", "Facts kept"),
      verdictColumn("wrong", "Wrong"),
      verdictColumn("dropped", "Dropped"),
    ],
    any("unknown") && verdictColumn("unknown", "Unknown"),
    DATA.arms.some((arm) => arm.cost !== null) && {
      key: "cost",
      title: "Cost a run",
      kind: "number",
      cell: cost,
      value: (row) => row.cost && row.cost / row.runs,
    },
  ]);
  const lead = [
    "A heading sorts the table, and a count leads to its runs.",
    (hasFacts || any("scored", "instructions")) && " Under each rate is its 95% interval.",
    hasFacts && any("lost_to_fallback") && " Rates of facts are those of written summaries, without the fallbacks.",
  ];
  const [body] = changeable((settings, change) =>
    table("Arms", ...sortable(columns, byArm(DATA.arms), settings, change)),
  );
  return card("Arms", lead, body, behind("arms", []));
}

function choiceChip(arm) {
  return DATA.choice?.arm === arm && [" ", chip("good", "✓ the choice")];
}

// Why an arm has no verdict on a fact.
function whyNoFacts(arm) {
  if (arm.summaries_written) return "no needed fact to judge";
  if (arm.runs_fallback_unknown || arm.summaries_unknown) return "unknown";
  return arm.silent_fallbacks ? "no summary, only fallbacks" : "no summary";
}
