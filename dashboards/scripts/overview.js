// The batch as a whole: the conclusion in a few figures, one line for each arm, and then the details.

const WORST_RUNS_IN_SIGHT = 3;

function overviewView() {
  if (!DATA.arms.length) return [headlineCard(), gateCard()];
  if (isUnscored()) return [headlineCard(), lossesCard(), gateCard(), armLinesCard(), armsCard(), moreCard()];
  return [headlineCard(), armLinesCard(), gateCard(), armsCard(), worstRunsCard(), moreCard()];
}

// As after an import: with no score and no declared fact, all that there is to know is what was lost.
function isUnscored() {
  return !DATA.arms.some((arm) => arm.scored) && !DATA.fidelity.some((row) => row.judged);
}

function byArm(rows) {
  return rows.toSorted((a, b) => DATA.arm_order.indexOf(a.arm) - DATA.arm_order.indexOf(b.arm));
}

function headlineCard() {
  const { choice, gate } = DATA;
  const lost = isUnscored() && DATA.losses[0]?.total;
  const title = choice?.title ?? (lost ? `Compactions lost ${counted(lost, "thing")} that mattered` : null);
  const models = distinct(DATA.arms.flatMap((arm) => arm.models ?? []));
  const size = `${counted(DATA.run_count, "run")} in ${counted(DATA.arms.length, "arm")}`;
  const why = choice && [
    choice.reasons[choice.arm === null ? 0 : 1],
    choice.level_with !== null && ` These runs are too few to tell it from ${choice.level_with}.`,
  ];
  return el(
    "section.card.headline",
    el(
      "div",
      el("h1", title ?? VERDICTS[gate.status].title),
      why && el("p", why),
      el("p.lead", present([DATA.batch, size, models.length > 3 ? `${models.length} models` : models]).join(" · ")),
    ),
    el(
      "dl.large-figures",
      largeFigures().map(({ name, value, note, shade = "plain" }) =>
        el(`div.${shade}`, el("dt", name), el("dd", value ?? absent()), el("dd.note", note)),
      ),
    ),
    choice && fold(choice.code ? "How sure that is, and its code" : "How sure that is", choiceDetails),
  );
}

// The gate's figure is of the batch. The others are of the chosen arm, since a sum over good and bad arms says little.
function largeFigures() {
  const chosen = DATA.choice?.arm ?? null;
  const isCounted = ({ arm }) => chosen === null || arm === chosen;
  const arms = DATA.arms.filter(isCounted);
  const where = chosen !== null ? " in the choice" : arms.length > 1 ? " in all arms" : "";
  const rate = (name, hits, total, unknown = 0) =>
    total > 0 && {
      name,
      value: unknown < total ? percent(hits / total) : null,
      note: `${whole(hits)} of ${whole(total)}${where}${unknown ? `, ${whole(unknown)} unknown` : ""}`,
    };
  const tonight = DATA.trend.filter((row) => row.batch === DATA.batch);
  const [errors, unknown] = [sum(tonight, "runs_with_errors"), sum(tonight, "runs_unknown")];
  const facts = ["kept", "wrong", "dropped", "unknown", "lost_to_fallback"].reduce(
    (all, key) => all + sum(arms, key),
    0,
  );
  const blocking = DATA.gate.results.find(({ outcome }) => outcome === DATA.gate.status && outcome !== "passed");
  const controls = tonight.some((row) => row.runs_with_errors && PURPOSES.has(row.arm)) ? ", controls included" : "";
  const runs = `${whole(errors)} of ${counted(DATA.run_count, "run")} had an error${controls}`;
  return present([
    {
      name: "The gate",
      value: VERDICTS[DATA.gate.status].word,
      note:
        errors || unknown || !blocking
          ? `${runs}${unknown ? `, and ${whole(unknown)} can't be judged` : ""}`
          : blocking.title,
      shade: tone(DATA.gate.status),
    },
    rate(
      "Right answers",
      sum(arms, "correct"),
      sum(arms, "scored") && sum(arms, "scored") + sum(arms, "runs_not_finished"),
    ),
    rate("Facts kept", sum(arms, "kept"), facts, sum(arms, "unknown")),
    isUnscored() && DATA.arms.length > 0
      ? compactionFigures()
      : rate(
          "Instructions kept",
          ...["instructions_kept", "instructions", "instructions_unknown"].map((key) => sum(arms, key)),
        ),
  ]);
}

function compactionFigures() {
  const compactions = sum(DATA.summaries, "compactions");
  const unread = DATA.runs.filter((run) => run.losses === null).length;
  const compacting = DATA.arms.filter(({ arm }) => DATA.summaries.some((row) => row.arm === arm && row.compactions));
  const [cost, total] = [knownSum(compacting, "compaction_cost"), knownSum(DATA.arms, "cost")];
  const about = DATA.arms.some((arm) => arm.compaction_cost_is_estimate) ? "about " : "";
  const losses = DATA.losses[0]?.total ?? 0;
  return [
    {
      name: "Losses",
      value: losses || !unread ? whole(losses) : null,
      note: `in ${counted(compactions, "compaction")}${unread ? `; unknown for ${counted(unread, "run")}` : ""}`,
      shade: losses ? "bad" : "plain",
    },
    compactions > 0 && {
      name: "What compaction cost",
      value: cost === null ? null : [el("small", about), dollars(cost)],
      note:
        cost === null
          ? "a price or a token count is missing"
          : total !== null && `the runs' own calls cost ${dollars(total)}`,
    },
  ];
}

// Fidelity is that of declared facts, or where there are none, of instructions or else of the summaries themselves.
function armLinesCard() {
  const measure = mainMeasure();
  const remark = (arm) => {
    const row = DATA.causes.find((each) => each.arm === arm.arm);
    if (!row) return el("p.remark", absent(arm.runs ? "Nothing was found wrong." : "It has no runs."));
    const href = address("runs", { arm: arm.arm, finding: row.kind });
    const count = el(
      `a.chip.${row.is_error ? "bad" : "warn"}`,
      { href },
      `${whole(row.runs)} of ${counted(arm.runs, "run")}`,
    );
    return el("p.remark", count, " ", row.cause);
  };
  const line = (arm) => ({
    name: [
      el("a", { href: address("runs", { arm: arm.arm }) }, arm.arm),
      choiceChip(arm.arm),
      el(
        "small",
        present([
          PURPOSE_NAMES[PURPOSES.get(arm.arm)],
          arm.scored > 0 && `${whole(arm.correct)} of ${whole(arm.scored)} right`,
          arm.runs_not_finished > 0 && `${whole(arm.runs_not_finished)} of ${counted(arm.runs, "run")} did not finish`,
        ]).join(" · "),
      ),
    ],
    ...MEASURES[measure].of(arm),
    remark: remark(arm),
  });
  const { title, lead } = MEASURES[measure];
  return card(title, lead, bars(measure, byArm(DATA.arms).map(line)), behind(measure, byArm(DATA[measure])));
}

function lossesCard() {
  const rows = DATA.losses.filter((row) => RUNS.has(row.run_id));
  if (!rows.length) return null;
  const item = (row) => {
    const call = DETAILS.has(row.run_id) ? callLink(row.run_id, row.call, { loss: row.rank }) : `call ${row.call}`;
    return lossText(row, ["at ", call, " of ", runLink(RUNS.get(row.run_id))]);
  };
  const lead = rows[0].total > rows.length && `The first ${rows.length}. Each run's page has its own.`;
  return card("What was lost", lead, someOf(rows, LOSSES_IN_SIGHT, item), behind("losses", []));
}

function worstRunsCard() {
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
  return card("The runs that lost most", null, someOf(rows, WORST_RUNS_IN_SIGHT, item), behind("worst_runs", []));
}
