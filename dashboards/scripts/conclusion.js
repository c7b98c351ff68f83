// What the overview leads with: the arm to choose, or else the runs that lost most.

// In the order in which they decide. The first is there only if some run did not finish.
const DECIDING_MEASURES = ["solved", "correct", "overflowed", "kept_with_fallbacks", "kept", "instructions_kept"];
const RIVALS_IN_SIGHT = 5;
const WORST_RUNS_IN_SIGHT = 5;

function choiceCard() {
  if (!DATA.choice) return null;
  const { title, reasons, code } = DATA.choice;
  const others = byArm(DATA.arms)
    .filter((arm) => arm.arm !== DATA.leader && (arm.scored || (arm.runs_not_finished && !arm.is_replay)))
    .map((arm) => ({ ...arm, row: against(arm.arm) }));
  const rivals = others.filter(({ arm }) => !PURPOSES.has(arm));
  const having = (purpose) => DATA.arm_order.filter((arm) => PURPOSES.get(arm) === purpose);
  const [controls, damaged] = [having("control"), having("damaged")];
  const named = (arms, one, several) => arms.length > 0 && `${listed(arms)} ${arms.length > 1 ? several : one}. `;
  return el(
    "section.card.conclusion",
    el("div.row", el("h1", title), gateChip()),
    el("p", reasons.join(" ")),
    code && fold("Its code", () => el("pre", code)),
    el(
      "div.rivals",
      someOf([...rivals, ...others.filter((arm) => !rivals.includes(arm))], RIVALS_IN_SIGHT, (other) =>
        el(
          "p",
          el("b", other.arm),
          PURPOSES.has(other.arm) && ` (${PURPOSE_NAMES[PURPOSES.get(other.arm)]})`,
          `: ${other.row ? reading(other.row) : "the two have no scored question in common."}`,
          other.runs_not_finished > 0 &&
            ` ${whole(other.runs_not_finished)} of its ${counted(other.runs, "run")} did not finish.`,
        ),
      ),
    ),
    PURPOSES.size > 0 &&
      el(
        "p.note",
        named(controls, "is a control, which is meant to go wrong", "are controls, which are meant to go wrong"),
        named(damaged, "has its summaries damaged on purpose", "have their summaries damaged on purpose"),
        "Such arms test the checks, and are never the choice.",
      ),
  );
}

// An arm against the leader, by the first measure on which they differ.
function against(arm) {
  const rows = DATA.differences.filter((row) => row.baseline === DATA.leader && row.arm === arm);
  const inOrder = DECIDING_MEASURES.flatMap((measure) => rows.filter((row) => row.measure === measure));
  return inOrder.find((row) => row.difference) ?? inOrder[0];
}

function reading({ measure, difference, questions, test }) {
  const points = (rate) => whole(Math.abs(rate) * 100);
  const signed = (rate) => `${points(rate) === "0" ? "" : rate < 0 ? "−" : "+"}${points(rate)}`;
  const gap = difference ? `${points(difference)} points ${difference < 0 ? "lower" : "higher"}` : "level";
  const doubt = test.low * test.high > 0 ? "which too few questions bear out" : "which could be noise";
  const sureness = test.significant
    ? "which is more than noise"
    : difference
      ? `${doubt}. About ${whole(test.questions_needed)} questions would tell`
      : "so they can't be told apart";
  const interval = `${signed(test.low)} to ${signed(test.high)} on ${counted(questions, "question")}`;
  return `${gap} in ${MEASURE_NAMES[measure]} (${interval}), ${sureness}.`;
}

function gateChip() {
  return chip(tone(DATA.gate.status), VERDICTS[DATA.gate.status].join(" "));
}

function worstRunsCard(isFirst) {
  const rows = DATA.worst_runs.filter((row) => RUNS.has(row.run_id));
  if (!rows.length) return null;
  const item = (row) => {
    const counts = present([
      row.errors > 0 && counted(row.errors, "kind of error", "kinds of error"),
      row.losses > 0 && counted(row.losses, "loss", "losses"),
      row.facts_lost > 0 && `${counted(row.facts_lost, "fact")} lost`,
    ]);
    const place = row.call !== null &&
      DETAILS.has(row.run_id) && [" at ", callLink(row.run_id, row.call, { finding: row.kind })];
    return el(
      "div.result",
      el(
        "div.row",
        el("b.one-line", runLink(RUNS.get(row.run_id))),
        el("span.note", present([DATA.arms.length > 1 && row.arm, counts]).join(" · ")),
      ),
      el("p", chip(row.errors ? "bad" : "warn", row.kind), place, ": ", row.evidence),
    );
  };
  const title = "The runs that lost most";
  return el(
    "section.card",
    isFirst ? el("div.row", el("h1", title), gateChip()) : el("h2", title),
    someOf(rows, WORST_RUNS_IN_SIGHT, item),
    behind("worst_runs", []),
  );
}
