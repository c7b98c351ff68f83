// Each compaction: what it replaced, beside the summary that took its place.

const COMPACTIONS_IN_SIGHT = 4;

// `sought` is the verdict that the reader came for. The page scrolls to the first compaction that has it.
function compactionCards(detail, sought) {
  const written = new Set(detail.compactions.filter((row) => row.outcome === "written").map((row) => row.compaction));
  const target = detail.verdicts.find((row) => row.verdict === sought && written.has(row.compaction))?.compaction;
  return detail.compactions.map((row, index) => {
    const size = (tokens) => whole(tokens) ?? "unknown";
    const replaced = row.messages_replaced === null ? "" : `${counted(row.messages_replaced, "message")} replaced. `;
    const body = () => compactionBody(row, detail);
    return el(
      "section.card",
      { "data-sought": row.compaction === target },
      el(
        "div",
        el("div.row", el("h2", `Compaction ${row.compaction}, at call ${row.call}`), chip(tone(row.outcome), row.outcome)),
        el("p.lead", `${replaced}Tokens before: ${size(row.tokens_before)}. After: ${size(row.tokens_after)}.`),
      ),
      index < COMPACTIONS_IN_SIGHT || row.compaction === target ? body() : fold("Show it", body),
    );
  });
}

function compactionBody(compaction, detail) {
  const own = (rows) => rows.filter((row) => row.compaction === compaction.compaction);
  const [verdicts, replaced] = [own(detail.verdicts), own(detail.replaced)];
  // Undeclared facts would only blur the picture where the user has said which ones matter.
  const facts = verdicts.length ? verdicts : own(detail.found);
  const scrolling = (label, ...content) =>
    el("div.text.tall", { tabindex: 0, role: "region", "aria-label": label }, content);
  const unshown = (compaction.messages_replaced ?? 0) - replaced.length;
  const messages = replaced.length
    ? scrolling(
        "What it replaced",
        replaced.map((message) => replacedMessage(message, verdicts)),
        unshown > 0 && el("p.note", `${counted(unshown, "more message")} left out.`),
      )
    : empty("The trace does not show what it replaced.");
  const summary = compaction.summary
    ? scrolling("Summary", el("pre", highlighted(compaction.summary, facts)), clipNote(compaction.summary, compaction))
    : empty(compaction.summary === null ? "The trace does not hold this summary." : "The summary is empty.");
  return el(
    "div.stack",
    losses(facts, "wrong", "Stated wrongly", (fact) => [el("mark.bad", fact.stated), `, not ${fact.value}`]),
    losses(facts, "dropped", "Dropped"),
    losses(facts, "unknown", "Unknown: the rules could not tell"),
    losses(facts, "missed", "Dropped, then fetched again or used"),
    losses(facts, "unsourced", "Stated with no source in the history"),
    el(
      "div.pair",
      el("div.stack", el("h3", "What it replaced"), messages),
      el("div.stack", el("div.row", el("h3", "The summary"), markKey(facts)), summary),
    ),
    behind([], ["run_compactions", "run_replaced", verdicts.length ? "run_verdicts" : "run_found"], detail.run_id),
  );
}

function losses(facts, verdict, title, describe = (fact) => el("b", fact.value)) {
  const lost = facts.filter((fact) => fact.verdict === verdict);
  if (!lost.length) return null;
  return el(
    "div.text",
    { "data-verdict": verdict },
    el("div.row", el("h3", title), chip(tone(verdict), whole(lost.length))),
    el("ul.losses", lost.map((fact) => el("li", fact.fact ? `${fact.fact}: ` : null, describe(fact)))),
  );
}

function markKey(facts) {
  const verdicts = distinct(facts.filter((fact) => fact.span_start !== null).map((fact) => fact.verdict));
  return verdicts.sort().map((verdict) => el("span.note", el(`mark.${tone(verdict)}`, verdict)));
}

function replacedMessage(message, verdicts) {
  const held = verdicts.filter((fact) => message.fact_ids.includes(fact.fact_id));
  const chips = held.map((fact) => chip(tone(fact.verdict), `${fact.verdict}: ${fact.fact} = ${fact.value}`));
  return el(
    "div.message",
    el("div.row", el("span.note", message.role), chips),
    message.text === null ? absent("no text in the trace") : [el("pre", message.text), clipNote(message.text, message)],
  );
}

function clipNote(text, { characters }) {
  const clipped = characters - [...text].length;
  return clipped > 0 && el("p.note", `${counted(clipped, "more character")} left out.`);
}

// Spans count code points, as Python and DuckDB do. Where two start together, the wrong one shows.
function highlighted(text, facts) {
  const characters = [...text];
  const slice = (from, to) => characters.slice(from, to).join("");
  const spans = facts
    .filter((fact) => fact.span_start !== null && fact.span_end <= characters.length)
    .sort((a, b) => a.span_start - b.span_start || (b.verdict === "wrong") - (a.verdict === "wrong"));
  const pieces = [];
  let done = 0;
  for (const { span_start, span_end, verdict, fact, value } of spans) {
    if (span_start < done) continue;
    const title = `${verdict}: ${fact ?? "value"} = ${value}`;
    pieces.push(slice(done, span_start), el(`mark.${tone(verdict)}`, { title }, slice(span_start, span_end)));
    done = span_end;
  }
  return [...pieces, slice(done)];
}
