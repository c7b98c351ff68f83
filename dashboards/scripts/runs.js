// The table of runs.

const RUNS_A_PAGE = 50;
const FACT_VERDICTS = ["kept", "wrong", "dropped", "unknown", "lost_to_fallback"];

function runLink(run, facts) {
  return el("a", { href: address("run", { id: run.run_id, facts }) }, run.title);
}

function findingChips(run, nothing = "none") {
  const chips = present([
    run.errors.map((kind) => chip("bad", `✕ ${kind}`)),
    run.warnings.map((kind) => chip("warn", kind)),
    run.unknown_checks > 0 && chip("unsure", `${counted(run.unknown_checks, "check")} unknown`),
  ]);
  return chips.length ? el("div.chips", chips) : absent(nothing);
}

function runsView(settings) {
  if (settings.batch && settings.batch !== DATA.batch) return earlierRunsView(settings);
  const [list, change] = changeable(runList);
  const filter = (key, label, values) => {
    const options = [
      ["", "all"],
      ...distinct([...values, settings[key]]).map((value) => [value, key === "facts" ? words(value) : value]),
    ];
    return choice(label, options, settings[key], (value) => change({ [key]: value, page: null }));
  };
  const oninput = (event) => change({ search: event.target.value, page: null });
  const controls = el(
    "div.row",
    filter("arm", "Arm", DATA.arm_order),
    filter("finding", "Finding", DATA.runs.flatMap((run) => [...run.errors, ...run.warnings]).sort()),
    filter("outcome", "Outcome", DATA.runs.map((run) => run.outcome).sort()),
    filter("facts", "Facts", FACT_VERDICTS),
    el(
      "label",
      "Search",
      el("input", { type: "search", placeholder: "task, run or thread", value: settings.search, oninput }),
    ),
  );
  return [el("div", el("h1", "Runs"), leftOut()), el("section.card", controls, list, behind("runs", []))];
}

function leftOut() {
  if (DETAILS.size === DATA.run_count) return el("p.lead", "Those that matter most come first.");
  const unlisted = DATA.run_count - RUNS.size;
  const sentence =
    `To keep this file small, it has full detail for the ${whole(DETAILS.size)} runs that matter most, and leaves ` +
    `it out for ${whole(DATA.run_count - DETAILS.size)}` +
    `${unlisted ? `, of which ${whole(unlisted)} are not listed` : ""}. ` +
    "Every run counts in the overview, and `rotwatch show RUN` prints any of them.";
  return el("p.lead", withCode(sentence));
}

function matches(run, { arm, finding, outcome, facts, search }) {
  return (
    (!arm || run.arm === arm) &&
    (!finding || run.errors.includes(finding) || run.warnings.includes(finding)) &&
    (!outcome || run.outcome === outcome) &&
    (!facts || run[facts] > 0) &&
    (!search || `${run.title} ${run.run_id} ${run.thread_id ?? ""}`.toLowerCase().includes(search.toLowerCase()))
  );
}

function runColumns(facts) {
  const figure = (key, title, spell = whole) => ({ key, title, kind: "number", cell: (run) => spell(run[key]) });
  const judged = (key, title) => ({
    ...figure(key, title),
    cell: (run) => (FACT_VERDICTS.some((verdict) => run[verdict]) ? whole(run[key]) : absent("–")),
  });
  const name = (run) => [runLink(run, facts), !DETAILS.has(run.run_id) && el("small", "detail left out")];
  const outcome = (run) => [chip(tone(run.outcome), run.outcome), run.cause && el("small", words(run.cause))];
  const ifAny = (keys, ...columns) => (DATA.runs.some((run) => keys.some((key) => run[key])) ? columns : []);
  const seriousness = (run) => run.errors.length * 100 + run.warnings.length;
  return [
    { key: "task", title: "Task", kind: "name", cell: name, value: (run) => run.title },
    { key: "arm", title: "Arm", kind: "name", cell: (run) => run.arm },
    { key: "outcome", title: "Outcome", cell: outcome },
    { key: "findings", title: "Findings", cell: (run) => findingChips(run), value: seriousness },
    figure("calls", "Calls"),
    figure("peak_context", "Peak"),
    figure("compactions", "Compactions"),
    ...ifAny(["losses", "compactions"], figure("losses", "Losses")),
    ...ifAny(["instructions_lost"], figure("instructions_lost", "Instructions lost")),
    ...ifAny(FACT_VERDICTS, judged("kept", "Kept"), judged("wrong", "Wrong"), judged("dropped", "Dropped")),
    ...ifAny(["lost_to_fallback"], judged("lost_to_fallback", "Lost to fallback")),
    ...ifAny(["unknown"], judged("unknown", "Unknown")),
    figure("seconds", "Time", duration),
    ...ifAny(["cost"], figure("cost", "Cost", dollars)),
  ];
}

function runList(settings, change) {
  const matching = DATA.runs.filter((run) => matches(run, settings));
  if (!matching.length) return empty("No run matches.");
  const [columns, runs] = sortable(runColumns(settings.facts), matching, settings, change);
  const pages = Math.ceil(runs.length / RUNS_A_PAGE);
  const page = Math.min(Math.max(parseInt(settings.page) || 1, 1), pages);
  const open = (to) => {
    change({ page: to });
    scrollTo(0, 0);
  };
  const turn = (label, to) =>
    el("button", { id: label, onclick: () => open(to), disabled: to < 1 || to > pages }, label);
  return [
    table("Runs", columns, runs.slice((page - 1) * RUNS_A_PAGE, page * RUNS_A_PAGE)),
    el(
      "div.row",
      el("span.note", { role: "status" }, counted(runs.length, "run"), pages > 1 && `, page ${page} of ${pages}`),
      pages > 1 && [turn("Previous", page - 1), turn("Next", page + 1)],
    ),
  ];
}

// The page holds the calls of one batch only, so each of these runs comes with the command that prints it.
function earlierRunsView({ batch, arm }) {
  const runs = DATA.trend_runs.filter((run) => run.batch === batch && run.arm === arm);
  const total = DATA.trend.find((row) => row.batch === batch && row.arm === arm)?.runs ?? 0;
  const pasted = (text) => [el("code", text), " ", copyButton("the command", () => text)];
  const columns = [
    { title: "Task", kind: "name", cell: (run) => run.task || run.run_id },
    { title: "Outcome", cell: (run) => chip(tone(run.outcome), run.outcome) },
    { title: "Findings", cell: (run) => findingChips(run) },
    { title: "To see it", cell: (run) => pasted(command("show", run.run_id)) },
  ];
  return [
    el(
      "div",
      el("h1", `Runs of ${arm ?? "no arm"} in ${batch}`),
      el("p.lead", runs.length < total ? `The ${runs.length} that went worst, of ${whole(total)}. ` : "", [
        "That batch's own dashboard has every call: ",
        pasted(command("report", "--batch", batch)),
      ]),
    ),
    el("section.card", runs.length ? table("Runs", columns, runs) : empty("No run matches.")),
  ];
}
