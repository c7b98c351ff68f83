// A run's calls as a tree: a subagent or a summariser stands under the call that it was started by.

// A helper with more calls than this starts folded, unless something happened in it.
const HELPER_CALLS_IN_SIGHT = 8;

function timelineOf(detail) {
  const conversations = [...detail.conversations.values()];
  // A summariser may work for a call that comes after it, but nothing stands under one of its own calls or helpers.
  const isNested = ({ parent_call, conversation }) =>
    detail.callsByNumber.get(parent_call)?.conversation < conversation;
  const helpers = Map.groupBy(conversations.filter(isNested), (row) => row.parent_call);
  const delegates = Map.groupBy(detail.delegates, (row) => row.call);
  const requests = requestsByCall(detail);
  const largest = detail.calls.reduce((most, call) => Math.max(most, call.sent ?? 0), 1);
  const branch = (call) => {
    const compaction = compactionAt(detail, call.call);
    const step = [
      requests.has(call.call) && el("p.asked", gistOf(requests.get(call.call))),
      compaction && compactionLine(detail, compaction),
      callLine(detail, call, largest, compaction),
    ];
    return [el("div.step", step), helpers.get(call.call)?.map(group), delegates.get(call.call)?.map(delegateLine)];
  };
  const group = ({ conversation, calls }) => {
    const { labels } = troubleIn(detail, calls);
    const size = present([counted(calls.length, "call"), dollars(knownSum(calls, "cost"))]).join(" · ");
    return el(
      "details.helper",
      { open: calls.length <= HELPER_CALLS_IN_SIGHT || labels.length > 0 },
      el("summary", el("b", conversationName(detail, conversation)), " ", [size, ...labels].join(" · ")),
      calls.map(branch),
    );
  };
  const roots = conversations.filter((row) => !isNested(row));
  const onclick = (event) => {
    const row = event.target.closest("a.call, a.start");
    if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(row);
  };
  const root = (row) => [
    roots.length > 1 && el("h2", conversationName(detail, row.conversation)),
    row.calls.map(branch),
  ];
  return el(
    "nav.timeline",
    { "aria-label": "Calls", onclick },
    el("a.start", { href: address("run", { id: detail.run_id }) }, "What this run lost"),
    roots.map(root),
  );
}

// Call -> what the user said just before it. A message that opens with a tag is usually a program's.
function requestsByCall(detail) {
  const requests = new Map();
  for (const [number, stretches] of detail.stretchesOf) {
    const message = detail.messages.get(number);
    if (message.role !== "user" || message.is_summary || !/^\s*[^<\s]/.test(previewOf(message) ?? "")) continue;
    const call = detail.callsByNumber.get(
      stretches.reduce((first, each) => Math.min(first, each.first_call), Infinity),
    );
    if (["main", "subagent"].includes(call?.role)) requests.set(call.call, message);
  }
  return requests;
}

function callLine(detail, call, largest, compaction) {
  const findings = detail.findingsAt.get(call.call) ?? [];
  const kinds = new Map(findings.map((row) => [row.kind, tone(row.severity)]));
  const chips = present([
    call.status !== "answered" && chip(tone(call.status), call.status),
    [...kinds].map(([kind, shade]) => chip(shade, kind)),
  ]);
  const reply = detail.messages.get(call.reply);
  const tools = distinct(reply?.requests?.map(({ name }) => name) ?? []);
  const figures = present([
    call.sent !== null && `${compact(call.sent)} tokens`,
    duration(call.seconds),
    dollars(call.cost),
  ]);
  return el(
    chips.length || compaction ? "a.call.eventful" : "a.call",
    { id: `call-${call.call}`, href: address("call", { id: detail.run_id, call: call.call }), "data-call": call.call },
    el("span.place", String(call.call)),
    el(
      "span.one-line",
      tools.length > 0 && [el("b", tools.join(", ")), " "],
      gistOf(reply) ?? absent(call.error ?? "no reply"),
    ),
    el(
      "span.costs",
      el(
        "span.meter",
        el("span", { class: call.overflowed && "over", style: { width: `${(100 * call.sent) / largest}%` } }),
      ),
      figures.join(" · "),
    ),
    chips.length > 0 && el("span.chips", chips),
  );
}

// What a message says, or else the arguments to its first tool, flags aside.
function gistOf(reply) {
  const [request] = reply?.requests ?? [];
  if (!reply?.pieces || !request) return previewOf(reply)?.replace(new RegExp(`${BOLD.source}|^#{2,} `, "gm"), "$<b>");
  const letters = [...reply.pieces[0][1].slice(0, 2 * PREVIEW_LENGTH)];
  const spans = request.start > 0 ? [[0, request.start]] : request.arguments.map(([, ...span]) => span);
  const values = spans.map((span) => letters.slice(...span).join(""));
  return values
    .filter((value) => !/^(true|false|null|)$/i.test(value))
    .join(", ")
    .toWellFormed();
}

function compactionLine(detail, row) {
  const losses = detail.losses.filter(({ compaction }) => compaction === row.compaction).length;
  const facts = verdictsOf(detail, row).filter(({ verdict }) => !["kept", "unknown"].includes(verdict)).length;
  return el(
    "p.compacted",
    el("b", `◆ Compaction ${row.compaction}`),
    row.tokens_before !== null &&
      row.tokens_after !== null &&
      `${compact(row.tokens_before)} → ${compact(row.tokens_after)}`,
    row.outcome !== "written" && chip(tone(row.outcome), row.outcome),
    losses > 0 && chip("bad", counted(losses, "loss", "losses")),
    facts > 0 && chip("warn", `${counted(facts, "fact")} lost`),
  );
}

function delegateLine({ delegate }) {
  const run = RUNS.get(delegate);
  if (!run) return null;
  const size = present([counted(run.calls, "call"), dollars(run.cost)]).join(" · ");
  return el(
    "div.helper.delegate",
    el("p", el("b", "Subagent"), ` ${size}, in a run of its own`),
    el("p.one-line", runLink(run)),
    run.errors.length + run.warnings.length > 0 && findingChips(run),
  );
}

// Marks the chosen call, and those whose reply holds the searched text or which were the first to be sent it.
function markTimeline(timeline, detail, chosen) {
  const matches = matchesIn(detail);
  const replies = new Map(detail.calls.map((call) => [call.reply, call.call]));
  const firstCall = (number) => Math.min(...(detail.stretchesOf.get(number) ?? []).map((each) => each.first_call));
  const found = new Set([...matches.keys()].map((number) => String(replies.get(number) ?? firstCall(number))));
  for (const row of timeline.querySelectorAll("a.call, a.start")) {
    const isChosen = (row.dataset.call ?? null) === chosen;
    if (isChosen || row.ariaCurrent) row.ariaCurrent = isChosen ? "true" : null;
    row.classList.toggle("found", found.has(row.dataset.call));
    if (isChosen) for (let at = row; (at = at.parentNode.closest("details"));) at.open = true;
  }
}
