// What a run lost, and what became of each of its instructions.

const LOSSES_IN_SIGHT = 6;
const NOT_LOST = ["in_plain_sight", "never_looked_up", "unknown"];
const INSTRUCTION_VERDICTS = { wrong: "changed", dropped: "dropped", unknown: "unknown", kept: "kept" };

// "call 8 (compaction 1)", leading to that call and to the passage.
function placeLink(detail, call, passage) {
  const compaction = compactionAt(detail, call);
  return [callLink(detail.run_id, call, { passage }), compaction && ` (compaction ${compaction.compaction})`];
}

function causeOf(detail) {
  const { cause, blame } = detail.header;
  if (!blame) return null;
  const fact = detail.facts.toSorted((a, b) => a.fact_id - b.fact_id).find((row) => row.fate === cause);
  const call = detail.header.call ?? detail.calls.findLast((each) => each.role === "main")?.call;
  const instruction =
    cause === "instruction_lost" && detail.instructions.find((row) => row.call === call && row.verdict !== "kept");
  const passage = instruction ? instruction.passage : fact && sourceOf(detail, fact.fact_id, fact.left_call ?? call);
  const place = call && [
    detail.header.call ? " It happened at " : " The last prompt is ",
    placeLink(detail, call, passage),
    ".",
  ];
  return el("p.cause", el("b", "Why it was wrong: "), blame, place);
}

function lossItem(detail, row) {
  const { call } = detail.compactions.find(({ compaction }) => compaction === row.compaction);
  const needed = row.needed_at_call !== null && callLink(detail.run_id, row.needed_at_call, { passage: row.passage });
  return lossText(row, ["Lost at ", placeLink(detail, call, row.passage), needed && [", needed at ", needed]]);
}

// What was lost, why it counts and what to do.
function lossText({ kind, text, evidence, remedy: advice }, place) {
  const isRequest = ["action", "value"].includes(kind);
  return el(
    "div.result.loss",
    el("div.row", chip(kind === "value" ? "warn" : "bad", kind), el("span.note", place)),
    el("div.quoted", isRequest ? el("pre", text) : markdownOf(markedText(text ?? ""))),
    el("p", el("b", "Why it counts: "), withCode(evidence ?? "")),
    remedy(advice),
  );
}

function lostCard(detail) {
  const loss = (row) => lossItem(detail, row);
  const fates = Map.groupBy(
    detail.facts.filter((row) => !NOT_LOST.includes(row.fate)),
    (row) => row.fate,
  );
  const facts = ([fate, rows]) => {
    const item = (row) => {
      const call = (fate === "misstated_by_summary" && row.wrong_at[0]) || row.left_call || row.last_call;
      return el(
        "p",
        callLink(detail.run_id, call, { passage: sourceOf(detail, row.fact_id, call) }, row.fact),
        `: ${row.value}`,
      );
    };
    return el(
      "div.result",
      { "data-fate": fate },
      el(
        "p",
        chip(fate === "misstated_by_summary" ? "bad" : "warn", words(fate)),
        " ",
        el("b", counted(rows.length, "needed fact")),
      ),
      el("div.columns", rows.slice(0, LOSSES_IN_SIGHT).map(item)),
      rows.length > LOSSES_IN_SIGHT &&
        fold(`${whole(rows.length - LOSSES_IN_SIGHT)} more`, () =>
          el("div.columns", rows.slice(LOSSES_IN_SIGHT).map(item)),
        ),
    );
  };
  if (!detail.losses.length && !fates.size) return null;
  const lead = "Each link opens the call at which it was lost, with the passage that it came from.";
  // A result that was fetched again cost only time, so it comes after the facts that stayed lost.
  const [refetched, graver] = [true, false].map((is) => detail.losses.filter((row) => (row.kind === "value") === is));
  return card(
    "What was lost",
    lead,
    someOf(graver, LOSSES_IN_SIGHT, loss),
    [...fates].map(facts),
    someOf(refetched, 3, loss),
  );
}

function runInstructionsCard(detail) {
  if (!detail.instructions.length) return null;
  const seriousness = (rows) =>
    Math.min(...rows.map((row) => [...Object.keys(INSTRUCTION_VERDICTS), null].indexOf(row.verdict)));
  const groups = [...Map.groupBy(detail.instructions, (row) => `${row.conversation} ${row.instruction}`).values()];
  const point = (row) => {
    const place = row.compaction === null ? `call ${row.call}` : `compaction ${row.compaction}`;
    const link = callLink(
      detail.run_id,
      row.call,
      { passage: row.passage },
      `${place}: ${INSTRUCTION_VERDICTS[row.verdict]}`,
    );
    link.className = `chip ${tone(row.verdict)}`;
    return link;
  };
  const item = (rows) => {
    const [first] = rows;
    const changed = rows.find((row) => row.verdict === "wrong" && row.stated);
    const isElsewhere = detail.conversations.get(first.conversation)?.role === "subagent";
    return el(
      "div.result",
      el(
        "p",
        el("b", first.instruction),
        " ",
        el(
          "span.note",
          first.declared ? "(declared)" : "(found by rotwatch)",
          isElsewhere && ` · ${conversationName(detail, first.conversation)}`,
        ),
      ),
      first.verdict === null ? el("p.note", "It was not seen to leave the prompt.") : el("div.chips", rows.map(point)),
      first.verdict === "unknown" && first.message === null && el("p.note", "No prompt was seen to hold it."),
      changed &&
        el("p", "It became: ", callLink(detail.run_id, changed.call, { passage: changed.restated }, changed.stated)),
    );
  };
  const ordered = groups.toSorted((a, b) => seriousness(a) - seriousness(b));
  return card(
    "Instructions",
    [
      "Each standing instruction, from where it first left the prompt.",
      detail.instructions.some((row) => row.verdict === "unknown") &&
        " Unknown means that its words are gone, and that it takes a reader to prove whether its meaning is too.",
    ],
    someOf(ordered, LOSSES_IN_SIGHT, item),
  );
}
