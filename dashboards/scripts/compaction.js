// Each compaction: what it lost, its summary, and what that replaced.

const COMPACTIONS_IN_SIGHT = 4;
const LOST_FACTS_IN_SIGHT = 12;

// `sought` is the verdict that the reader came for. The page scrolls to the first compaction that has it.
function compactionCards(detail, sought) {
  const target = detail.compactions.find((row) => verdictsOf(detail, row).some(({ verdict }) => verdict === sought));
  return detail.compactions.map((row, index) => {
    const node = compactionCard(detail, row, index < COMPACTIONS_IN_SIGHT || row === target);
    node.toggleAttribute("data-sought", row === target);
    return node;
  });
}

// `losses` are given where no other card shows them.
function compactionCard(detail, row, isOpen, losses = []) {
  const replaced = row.messages_replaced === null ? "" : `${counted(row.messages_replaced, "message")} replaced. `;
  const whose = detail.conversations.size > 1 ? `${conversationName(detail, row.conversation)}. ` : "";
  const before = row.tokens_before === null ? "an unknown size" : `about ${whole(row.tokens_before)} tokens`;
  const sizes = `The prompt went from ${before} to ${whole(row.tokens_after) ?? "an unknown size"}.`;
  const cost = row.cost === null ? "" : ` It cost ${row.cost_is_estimate ? "about " : ""}${dollars(row.cost)}.`;
  const body = () => compactionBody(row, detail);
  return el(
    "section.card",
    el(
      "div",
      el(
        "div.row",
        el("h2", `Compaction ${row.compaction}, at `, callLink(detail.run_id, row.call)),
        chip(tone(row.outcome), row.outcome),
      ),
      el("p.lead", `${whose}${replaced}${sizes}${cost}`),
    ),
    someOf(losses, LOSSES_IN_SIGHT, (loss) => lossItem(detail, loss)),
    isOpen ? body() : fold("Show it", body),
  );
}

// As in the table of runs, what a fallback or an unusable summary lacks is counted apart from what a summary dropped.
function verdictsOf(detail, { compaction, outcome }) {
  const isFallback = ["fallback", "unusable"].includes(outcome);
  return detail.verdicts
    .filter((row) => row.compaction === compaction)
    .map((row) => (isFallback && row.verdict !== "kept" ? { ...row, verdict: "lost_to_fallback" } : row));
}

function compactionBody(compaction, detail) {
  const { call } = compaction;
  const declared = verdictsOf(detail, compaction).map((row) => ({
    ...row,
    passage: sourceOf(detail, row.fact_id, call),
  }));
  // Undeclared facts would only blur the picture where the user has said which ones matter.
  const facts = declared.length ? declared : detail.found.filter((row) => row.compaction === compaction.compaction);
  const group = (verdict, title, describe = (fact) => el("b", fact.value)) => {
    const lost = facts.filter((fact) => fact.verdict === verdict);
    const item = (fact) => {
      const link = (text) => callLink(detail.run_id, call, { passage: fact.passage ?? fact.restated }, text);
      return el("li", fact.fact ? [link(fact.fact), ": ", describe(fact)] : link(fact.value));
    };
    const list = (some) => el("ul.columns", some.map(item));
    const rest = lost.slice(LOST_FACTS_IN_SIGHT);
    return (
      lost.length > 0 &&
      el(
        "div.text",
        { "data-verdict": verdict },
        el("div.row", el("h3", title), chip(tone(verdict), whole(lost.length))),
        list(lost.slice(0, LOST_FACTS_IN_SIGHT)),
        rest.length > 0 && fold(`${whole(rest.length)} more`, () => list(rest)),
      )
    );
  };
  const total = facts[0]?.total ?? 0;
  return el(
    "div.stack",
    group("wrong", "Stated wrongly", (fact) => [el("b", fact.value), " became ", el("mark.bad", fact.stated)]),
    group("dropped", "Dropped"),
    group("lost_to_fallback", "Lost to fallback"),
    group("unknown", "Unknown: the rules could not tell"),
    el("div.row", el("h3", "The summary"), markKey(facts)),
    summaryOf(compaction, detail, facts),
    replacedMessages(compaction, detail, facts),
    // An agent comes across most of these again in its ordinary work, so they are no evidence of a loss.
    facts.some(({ verdict }) => ["missed", "unsourced"].includes(verdict)) &&
      fold("Names and values that it left out or added", () =>
        el(
          "div.stack",
          group("missed", "Left out, and later fetched or used"),
          group("unsourced", "Stated with no source in the history"),
          total > facts.length &&
            el("p.note", withCode(`These are of the first ${facts.length} of ${whole(total)} in \`found_facts\`.`)),
        ),
      ),
  );
}

function replacedMessages({ compaction }, detail, facts) {
  const replaced = detail.departures.filter((row) => row.compaction === compaction);
  if (!replaced.length) return empty("The trace does not show what it replaced.");
  const lostIn = Map.groupBy(
    facts.filter((fact) => fact.passage && !["kept", "missed"].includes(fact.verdict)),
    (fact) => fact.passage[0],
  );
  const row = ({ message }) => {
    const lost = lostIn.get(message) ?? [];
    // A source holds the true value, whatever the summary made of it.
    const marks = lost.map(({ passage: [, start, end] }) => ({ start, end, tone: "sought" }));
    const fates = distinct(lost.map(({ verdict }) => verdict));
    const chips = fates.map((verdict) => chip(tone(verdict), verdict === "wrong" ? "misstated later" : words(verdict)));
    return messageRow(detail.messages.get(message), { chips, marks });
  };
  const rows = () => messageList("What it replaced", replaced, row, ({ message }) => lostIn.has(message) && message);
  return fold(`What it replaced: ${counted(replaced.length, "message")}`, rows, lostIn.size > 0);
}

function summaryOf({ message, summary_alone, summary_length }, detail, facts) {
  if (!summary_length)
    return empty(
      summary_length === null ? "The trace does not hold its text, so what it lost is unknown." : "It is empty.",
    );
  const marks = markedIn(facts).map(({ restated: [, start, end], verdict, fact, value }) => ({
    start,
    end,
    tone: tone(verdict),
    title: `${words(verdict)}: ${fact ?? "value"} = ${value}`,
  }));
  const body = messageBody(detail.messages.get(summary_alone ?? message), marks, false);
  return el("div", { role: "region", "aria-label": "Summary" }, body);
}

// A real summary keeps hundreds of names that nobody declared, and marking them would hide the rest.
function markedIn(facts) {
  return facts.filter((fact) => fact.restated && (fact.fact_id !== undefined || fact.verdict !== "kept"));
}

function markKey(facts) {
  const verdicts = distinct(markedIn(facts).map((fact) => fact.verdict));
  const marks = verdicts.sort().map((verdict) => [" ", el(`mark.${tone(verdict)}`, words(verdict))]);
  return marks.length > 0 && el("span.note", "Key to its marks:", marks);
}
