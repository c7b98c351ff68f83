// The gate's verdict, with each failure, its evidence and its remedy.

const VERDICTS = {
  passed: { word: "Passed", title: "The gate passed", details: "What the gate checked" },
  failed: { word: "Failed", title: "The gate failed", details: "Why the gate failed" },
  unjudged: { word: "Unknown", title: "This batch can't be judged", details: "Why the gate can't judge it" },
};
const RESULT_LABELS = { unjudged: "can't be judged", not_applicable: "does not apply" };
const RESULTS_IN_SIGHT = 3;

function gateCard() {
  const { status, results } = DATA.gate;
  const having = (...outcomes) => results.filter((result) => outcomes.includes(result.outcome));
  const blocking = having("failed", "unjudged");
  const folded = (label, some) => some.length > 0 && fold(label, () => el("div.stack", some.map(gateResult)));
  const excused = DATA.gate.excused.map(({ arm, kind }) => `${kind} in ${arm}`).join(", ");
  return el(
    `section.card.verdict.${tone(status)}`,
    el("h2", VERDICTS[status].details),
    excused !== "" && el("p.note", `The policy expects or allows these findings: ${excused}.`),
    blocking.slice(0, RESULTS_IN_SIGHT).map(gateResult),
    el(
      "div.behind",
      folded(`${blocking.length - RESULTS_IN_SIGHT} more that block it`, blocking.slice(RESULTS_IN_SIGHT)),
      folded(counted(having("warning").length, "warning"), having("warning")),
      folded(counted(having("note", "not_applicable").length, "note"), having("note", "not_applicable")),
      folded(`${counted(having("passed").length, "check")} passed`, having("passed")),
    ),
  );
}

function gateResult(result) {
  const { outcome, cases, uncited } = result;
  const armLink =
    result.runs > 0 &&
    el(
      "a",
      { href: address("runs", { arm: result.arm, finding: result.rule === "finding" && result.kind }) },
      "See the runs",
    );
  return el(
    "div.result",
    el("div.row", chip(tone(outcome), RESULT_LABELS[outcome] ?? outcome), el("h3", result.title)),
    el("p", withCode(result.cause)),
    outcome !== "not_applicable" &&
      cases.length > 0 &&
      el(
        "ul",
        cases.map((each) => gateCase(withCall(each), result.kind)),
        uncited > 0 && el("li", `and ${whole(uncited)} more. `, armLink),
      ),
    result.remedies.map(remedy),
  );
}

function gateCase({ run_id, task, call, evidence }, kind) {
  const run = RUNS.get(run_id);
  const named = run ? runLink(run) : task;
  const toCall = call && (DETAILS.has(run_id) ? callLink(run_id, call, { finding: kind }) : `call ${call}`);
  return el("li", named, named && toCall ? ", " : null, toCall, (named || toCall) && evidence ? ": " : null, evidence);
}

function remedy(sentence) {
  return el("p", el("b", "Remedy: "), withCode(sentence));
}
