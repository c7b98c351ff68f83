// A run in two panes: its timeline, and beside it the run's summary or one call. The keys work here.

const KEYS = [
  { keys: ["j", "k"], label: "call", act: (key) => follow(neighbour("a.call", key === "j")) },
  { keys: ["n", "p"], label: "finding", act: (key) => follow(neighbour("a.call.eventful", key === "n")) },
  { keys: ["e"], label: "expand", act: () => expandAll() },
  { keys: ["r"], label: "raw", act: () => showRaw(!prefersRaw) },
  { keys: ["/"], label: "search", act: () => viewer.search.focus() },
];
// A prompt of thousands of messages opens this many at each press, so that the page keeps answering.
const MAX_OPENED = 400;
let viewer = null;

// `build` makes the right pane from the run, its detail and the address's settings.
async function inViewer(id, build) {
  const run = RUNS.get(id);
  if (!run) return el("section.card", el("h1", "No such run"), el("p", `This page lists no run ${id ?? ""}.`));
  if (!DETAILS.has(id)) {
    const advice = `This run's detail was left out to keep the file small. To see it: \`${command("show", id)}\``;
    return [runTitle(run), el("section.card", findingChips(run, "no finding"), empty(advice)), threadCard(run)];
  }
  const detail = await detailOf(id);
  if (viewer?.detail !== detail) viewer = newViewer(run, detail);
  viewer.build = build;
  viewer.search.value = currentAddress().settings.find ?? "";
  fillPane();
  return viewer.node;
}

function runTitle(run) {
  const facts = [run.arm, counted(run.calls, "call"), duration(run.seconds), dollars(run.cost), `run ${run.run_id}`];
  return el(
    "div.run-title",
    el("div.row", el("h1", { title: run.title }, run.title), chip(tone(run.outcome), run.outcome)),
    el(
      "p.lead",
      present(facts).join(" · "),
      " ",
      copyButton("the command that prints this run", () => command("show", run.run_id)),
    ),
  );
}

function newViewer(run, detail) {
  const oninput = () => {
    changeAddress({ find: search.value });
    fillPane();
    pane.scrollTop = 0;
    redraw();
  };
  const search = el("input", {
    id: "search",
    type: "search",
    "aria-label": "Search this run",
    placeholder: "When could the model see…",
    oninput,
    onkeydown: ({ key }) => ["Enter", "Escape"].includes(key) && pane.focus(),
  });
  const pane = el("div.pane", { tabindex: -1 });
  const timeline = timelineOf(detail);
  const hints = KEYS.map(({ keys, label }) =>
    el(
      "span",
      keys.map((key) => el("kbd", key)),
      label,
    ),
  );
  const buttons = [
    el("button", { id: "expand", onclick: expandAll }, "Expand all"),
    el("button", { id: "raw", "aria-pressed": String(prefersRaw), onclick: () => showRaw(!prefersRaw) }, "Raw"),
  ];
  const node = el(
    "div.viewer",
    el("div.strip", runTitle(run), el("div.row", search, buttons)),
    el("div.side", timeline, el("p.keys", hints)),
    pane,
  );
  return { run, detail, node, pane, timeline, search };
}

function fillPane() {
  const { run, detail, node, pane, timeline, build } = viewer;
  const { view, settings } = currentAddress();
  const found = settings.find?.trim() && searchCard(detail, settings.find, view === "call");
  pane.replaceChildren(...present([found || null, build(run, detail, settings)]));
  node.classList.remove("expanded");
  node.querySelector("#expand").textContent = "Expand all";
  markTimeline(timeline, detail, view === "call" ? settings.call : null);
}

function revealChosenCall() {
  const chosen = viewer?.node.isConnected && viewer.timeline.querySelector("[aria-current]");
  if (chosen) scrollWithin(viewer.timeline, chosen);
}

// The nearest such row of the timeline after the chosen one, or before it.
function neighbour(selector, isForward) {
  const chosen = viewer.timeline.querySelector("[aria-current]");
  const side = isForward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const rows = [...viewer.timeline.querySelectorAll(`${selector}, a.start`)];
  const all = isForward ? rows : rows.reverse();
  const at = all.indexOf(chosen);
  return at >= 0 ? all[at + 1] : all.find((row) => chosen?.compareDocumentPosition(row) & side);
}

// The search goes along to the next call.
function follow(row) {
  if (!row) return;
  const { call } = row.dataset;
  const place = address(call ? "call" : "run", { id: viewer.run.run_id, call, find: viewer.search.value });
  if (viewer.timeline.contains(document.activeElement)) row.focus({ preventScroll: true });
  location.hash = place;
}

function expandAll() {
  const { node, pane } = viewer;
  const closed = () => [...node.querySelectorAll("details:not([open], .behind > *)")];
  if (node.classList.contains("expanded") && !closed().length) return fillPane() ?? redraw();
  let room = MAX_OPENED;
  for (let folds = closed(); folds.length && room > 0; folds = closed()) {
    for (const details of folds) if (!pane.contains(details) || (room -= 1) >= 0) unfold(details);
  }
  node.classList.add("expanded");
  node.querySelector("#expand").textContent = closed().length ? "Expand more" : "Collapse all";
}

function showRaw(isRaw) {
  prefersRaw = isRaw;
  viewer.node.querySelector("#raw").ariaPressed = isRaw;
  for (const button of viewer.pane.querySelectorAll(`button.raw[aria-pressed=${!isRaw}]`)) button.click();
}

function onKey(event) {
  const isElsewhere = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
  const bound = viewer?.node.isConnected && !isElsewhere && KEYS.find(({ keys }) => keys.includes(event.key));
  if (!bound) return;
  event.preventDefault();
  bound.act(event.key);
}
