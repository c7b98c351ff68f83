// Each arm over recent batches.

function trendView() {
  const batches = distinct(DATA.trend.map((row) => row.batch));
  const arms = distinct([...DATA.arm_order, ...DATA.trend.map((row) => row.arm)]);
  const lead =
    batches.length > 1
      ? `The last ${batches.length} batches of this kind, up to ${DATA.batch}. A dashed line marks a change of model or library.`
      : "There is no earlier batch of this kind yet. Each later night adds a point.";
  const changes = DATA.changes.map((row) => ({ ...row, change: `${row.part}: ${row.before_it} → ${row.after_it}` }));
  const panel = (field, title, about, nothing, axis) => {
    const shown = arms.filter((arm) => DATA.trend.some((row) => row.arm === arm && row[field] !== null));
    const numbers = DATA.trend.map((row) => ({ batch: row.batch, arm: row.arm, runs: row.runs, [field]: row[field] }));
    const top = axis === "%" ? 1 : Math.max(1, ...DATA.trend.map((row) => row[field]));
    const format = axis === "%" ? ".0%" : ",d";
    const values = { field, title, format, top, ticks: Math.min(4, axis === "%" ? 4 : top), batches, changes };
    const body = shown.length ? chart("trend", DATA.trend, { ...values, arms: shown }) : empty(nothing);
    return card(title, about, body, behind(numbers, ["trend"]));
  };
  const errors = DATA.trend.some((row) => row.runs_overflow_unknown)
    ? "At least these: for some runs, overflow is unknown."
    : "Controls included, which are meant to raise one.";
  const noFacts = "No summary was held to a needed fact.";
  const reference = distinct(DATA.trend.filter((row) => row.reference_model).map((row) => row.batch));
  return [
    el(
      "div",
      el("h1", "Trend"),
      el("p.lead", lead),
      reference.length > 0 && reference.length < batches.length &&
        el("p.lead", `Made with the rule-based reference model: ${reference.join(", ")}.`),
    ),
    el(
      "div.pair",
      panel("kept_rate", "Facts kept", "An arm has no point where it wrote no summary.", noFacts, "%"),
      panel("correct_rate", "Accuracy", "Correct answers out of scored runs.", NO_SCORES, "%"),
      panel("runs_with_errors", "Runs with an error", errors, "No runs."),
      panel("runs_with_warnings", "Runs with a warning", "Such as a repeated lookup or a lost task.", "No runs."),
    ),
    changesCard(),
  ];
}

function changesCard() {
  const columns = [
    { title: "Batch", cell: (row) => row.batch },
    { title: "What", cell: (row) => el("b", row.part) },
    { title: "From", cell: (row) => row.before_it },
    { title: "To", cell: (row) => row.after_it },
    { title: "Arms", cell: (row) => row.arms.join(", ") },
  ];
  const body = DATA.changes.length
    ? table("Changes", columns, DATA.changes)
    : empty("No recorded model or library version changed.");
  return card("Changes of model or library", null, body, behind([], ["changes"]));
}
