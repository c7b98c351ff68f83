// Why an arm is the one to choose, and how each other arm stands against it.

// In the order in which they decide. The first is there only if some run did not finish.
const DECIDING_MEASURES = ["solved", "correct", "overflowed", "kept_with_fallbacks", "kept", "instructions_kept"];

function choiceDetails() {
  const { reasons, code } = DATA.choice;
  const others = byArm(DATA.arms)
    .filter((arm) => arm.arm !== DATA.leader && (arm.scored || (arm.runs_not_finished && !arm.is_replay)))
    .map((arm) => ({ ...arm, row: against(arm.arm) }));
  const rivals = others.filter(({ arm }) => !PURPOSES.has(arm));
  const having = (purpose) => DATA.arm_order.filter((arm) => PURPOSES.get(arm) === purpose);
  const [controls, damaged] = [having("control"), having("damaged")];
  const named = (arms, one, several) => arms.length > 0 && `${listed(arms)} ${arms.length > 1 ? several : one}. `;
  const rival = (other) =>
    el(
      "p",
      el("b", other.arm),
      PURPOSES.has(other.arm) && ` (${PURPOSE_NAMES[PURPOSES.get(other.arm)]})`,
      `: ${other.row ? reading(other.row) : "the two have no scored question in common."}`,
      other.runs_not_finished > 0 &&
        ` ${whole(other.runs_not_finished)} of its ${counted(other.runs, "run")} did not finish.`,
    );
  return el(
    "div.stack",
    el("p", reasons.join(" ")),
    el("div.rivals", [...rivals, ...others.filter((arm) => !rivals.includes(arm))].map(rival)),
    code &&
      el(
        "div.body",
        el(
          "div.tools",
          copyButton("its code", () => code),
        ),
        el("pre.text", code),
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
