// Each arm over recent batches.

const MAX_BATCH_LABEL = 17;
const SHIFT_NAMES = {
  correct_rate: "right answers",
  kept_rate: "facts kept",
  instructions_kept_rate: "instructions kept",
  runs_with_errors: "runs with an error",
  runs_not_finished: "runs that did not finish",
  runs_unknown: "runs that can't be judged",
};
const TREND_PANELS = [
  ["correct_rate", "Accuracy", "Correct answers out of scored runs."],
  [
    "kept_rate",
    "Facts kept",
    "Out of all that compactions replaced. What a fallback lost, or is unknown, is not kept.",
  ],
  [
    "instructions_kept_rate",
    "Instructions kept",
    "Out of the standing instructions that left a prompt. An unknown one is not kept.",
  ],
  ["runs_with_errors", "Runs with an error", "A finding or a crash. Controls are meant to have one."],
  ["runs_not_finished", "Runs that did not finish", "They crashed or were killed, and have no score."],
  ["runs_unknown", "Runs that can't be judged", "Their traces leave it unknown whether they have an error."],
  ["runs_with_warnings", "Runs with a warning", "Such as a repeated lookup or a lost task."],
];

function trendView() {
  const batches = distinct(DATA.trend.map((row) => row.batch));
  if (!batches.length) return el("div", el("h1", "Trend"), el("p.lead", "This batch has no runs."));
  const lead =
    batches.length > 1
      ? `The last ${batches.length} batches of this kind, up to ${DATA.batch}. ` +
        "Click a point to open its runs, or an arm's name to single it out."
      : "There is no earlier batch of this kind yet. Each later night adds a point.";
  const reference = distinct(DATA.trend.filter((row) => row.reference_model).map((row) => row.batch));
  return [
    el(
      "div",
      el("h1", "Trend"),
      el(
        "p.lead",
        lead,
        DATA.changes.length > 0 && " A dashed line marks a change of model or library.",
        DATA.trend.some((row) => row.runs_not_finished) && " A point is hollow where some runs did not finish.",
      ),
      reference.length > 0 &&
        reference.length < batches.length &&
        el("p.lead", `Made with the rule-based reference model: ${reference.join(", ")}.`),
    ),
    batches.length > 1 && shiftsCard(),
    el("section.card", armLegend(trendArms(DATA.trend))),
    el(
      "div.pair",
      TREND_PANELS.map((panel) => trendCard(batches, ...panel)),
    ),
    DATA.changes.length > 0 && versionsCard(),
  ];
}

function trendArms(rows) {
  const known = rows.map((row) => row.arm);
  return distinct([...DATA.arm_order, ...known]).filter((arm) => known.includes(arm));
}

function shiftsCard() {
  const sentence = ({ arm, batch, measure, before, after, batches, lasted }) => {
    const changed = DATA.changes.filter((row) => row.batch === batch && row.arms.includes(arm));
    return el(
      "p",
      el("b", arm),
      `: ${SHIFT_NAMES[measure]} ${after > before ? "rose" : "fell"} from ${percent(before)} to ${percent(after)} `,
      batches > 1 ? "since " : "at ",
      el("a", { href: address("runs", { batch, arm }) }, batch),
      changed.length > 0 && `, when ${listed(changed.map((row) => `${row.part} became ${row.after_it}`))}`,
      !lasted && ", for that batch only",
      ".",
    );
  };
  const [clear, [largest]] = [DATA.shifts.filter((row) => row.is_clear), DATA.shifts];
  const doubt = largest && "With this many runs, every move could be chance. The largest:";
  return clear.length
    ? card(`${counted(clear.length, "arm")} changed`, null, el("div.shifts", clear.map(sentence)))
    : card(
        largest ? "No arm clearly changed" : "No arm changed",
        doubt,
        largest && el("div.shifts", sentence(largest)),
      );
}

function trendCard(batches, field, title, lead) {
  const isRate = field.endsWith("_rate");
  // That there was no error is worth a chart. That there was none of the rest is not.
  const isWorthIt = (row) => (isRate || field === "runs_with_errors" ? row[field] !== null : row[field] > 0);
  if (!DATA.trend.some(isWorthIt)) return null;
  const arms = trendArms(DATA.trend.filter((row) => row[field] !== null));
  const top = isRate ? 1 : Math.max(1, ...DATA.trend.map((row) => row[field]));
  const changes = DATA.changes.map((row) => ({ ...row, change: `${row.part}: ${row.before_it} → ${row.after_it}` }));
  const axis = { format: isRate ? ".0%" : ",d", top, ticks: isRate ? 4 : Math.min(4, top) };
  // Of many batches, only so many can be named.
  const labelled = batches.filter((_, index) => (batches.length - 1 - index) % Math.ceil(batches.length / 10) === 0);
  const unknown = field === "runs_with_errors" && DATA.trend.some((row) => row.runs_unknown);
  const values = { field, title, room: MAX_BATCH_LABEL, names: batches, labelled, changes, arms, ...axis };
  const onClick = ({ batch, arm }) => arm !== undefined && (location.hash = address("runs", { batch, arm }));
  return card(
    title,
    unknown ? `${lead} There may be more, as some runs can't be judged.` : lead,
    chart("trend", DATA.trend, values, onClick),
    behind("trend", DATA.trend),
  );
}

function versionsCard() {
  const columns = [
    { title: "Batch", cell: (row) => row.batch },
    { title: "What", cell: (row) => el("b", row.part) },
    { title: "From", cell: (row) => row.before_it },
    { title: "To", cell: (row) => row.after_it },
    { title: "Arms", cell: (row) => row.arms.join(", ") },
  ];
  return card("Changes of model or library", null, table("Changes", columns, DATA.changes), behind("changes", []));
}
