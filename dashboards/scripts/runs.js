// The table of runs.

const RUNS_A_PAGE = 50;
const FACT_VERDICTS = ["kept", "wrong", "dropped", "unknown", "lost_to_fallback"];

function runName(run) {
  return `${run.task || run.run_id}${run.repeat > 1 ? ` (repeat ${run.repeat})` : ""}`;
}

function runLink(run, facts) {
  return el("a", { href: address("run", { id: run.run_id, facts }) }, runName(run));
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
  const [list, change] = changeable((current) => runList(current, (changes) => change(changes)));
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
    (!search || `${run.task ?? ""} ${run.run_id} ${run.thread_id ?? ""}`.toLowerCase().includes(search.toLowerCase()))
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
    { key: "task", title: "Task", kind: "name", cell: name, value: runName },
    { key: "arm", title: "Arm", kind: "name", cell: (run) => run.arm },
    { key: "outcome", title: "Outcome", cell: outcome },
    { key: "findings", title: "Findings", cell: (run) => findingChips(run), value: seriousness },
    figure("model_calls", "Calls"),
    figure("peak_context", "Peak"),
    figure("compactions", "Compactions"),
    ...ifAny(["losses"], figure("losses", "Losses")),
    ...ifAny(["instructions_lost"], figure("instructions_lost", "Instructions lost")),
    ...ifAny(FACT_VERDICTS, judged("kept", "Kept"), judged("wrong", "Wrong"), judged("dropped", "Dropped")),
    ...ifAny(["lost_to_fallback"], judged("lost_to_fallback", "Lost to fallback")),
    ...ifAny(["unknown"], judged("unknown", "Unknown")),
    figure("seconds", "Time", duration),
  ];
}

// Unknown values come last in both directions.
function sortedRuns(runs, column, descending) {
  const value = column.value ?? ((run) => run[column.key]);
  const collator = new Intl.Collator("en", { numeric: true });
  return runs.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "number" ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
  });
}

function runList(settings, change) {
  const columns = runColumns(settings.facts);
  const descending = settings.order !== "up";
  const sortColumn = columns.find(({ key }) => key === settings.sort);
  const matching = DATA.runs.filter((run) => matches(run, settings));
  if (!matching.length) return empty("No run matches.");
  const runs = sortColumn ? sortedRuns(matching, sortColumn, descending) : matching;
  const pages = Math.ceil(runs.length / RUNS_A_PAGE);
  const page = Math.min(Math.max(parseInt(settings.page) || 1, 1), pages);
  // The control that was used is rebuilt with the list, so its successor is given the focus.
  const control = (id, changes) => ({
    id,
    onclick: (event) => {
      event.preventDefault();
      change(changes);
      document.getElementById(id).focus();
    },
  });
  const headed = columns.map((column) => {
    const isSorted = column === sortColumn;
    const up = isSorted ? descending : ["task", "arm"].includes(column.key);
    const changes = { sort: column.key, order: up ? "up" : null, page: null };
    const href = address("runs", { ...settings, ...changes });
    const title = el("a", { href, ...control(`sort-${column.key}`, changes) }, column.title);
    return { ...column, title, sorted: isSorted && (descending ? "descending" : "ascending") };
  });
  const turn = (label, to) => el("button", { ...control(label, { page: to }), disabled: to < 1 || to > pages }, label);
  return [
    table("Runs", headed, runs.slice((page - 1) * RUNS_A_PAGE, page * RUNS_A_PAGE)),
    el(
      "div.row",
      el("span.note", { role: "status" }, counted(runs.length, "run"), pages > 1 && `, page ${page} of ${pages}`),
      pages > 1 && [turn("Previous", page - 1), turn("Next", page + 1)],
    ),
  ];
}
