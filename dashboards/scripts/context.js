// The size of a conversation's prompts, call by call.

const MAX_BARS = 120;

function contextCard(detail) {
  if (!detail.calls.length) return null;
  const troubles = new Map([...detail.conversations].map(([key, { calls }]) => [key, troubleIn(detail, calls)]));
  const weight = (key) => troubles.get(key).weight + (detail.conversations.get(key).role === "main" ? 0.5 : 0);
  const keys = [...troubles.keys()].toSorted((a, b) => weight(b) - weight(a));
  const chosen = ({ conversation }) => keys.find((key) => String(key) === conversation) ?? keys[0];
  const open = (call) => address("call", { id: detail.run_id, call, find: currentAddress().settings.find });
  const [body, change] = changeable((settings) => {
    const conversation = chosen(settings);
    const { calls } = detail.conversations.get(conversation);
    const drawn = thinned(withEvents(calls, detail));
    const unsized = calls.filter((call) => call.sent === null).length;
    const step = Math.ceil(drawn.length / 12);
    const labelled = drawn.filter((_, index) => index % step === 0).map((call) => call.call);
    const onClick = ({ call }) => call && (location.hash = open(call));
    return [
      unsized < calls.length && chart("context", drawn, { labelled, dot: calls.length > 40 ? 10 : 46 }, onClick),
      el(
        "div.row",
        drawn.length < calls.length &&
          el("p.note", `It draws ${drawn.length} calls: of each stretch, one with an event or else the largest.`),
        unsized > 0 && el("p.note", `The size of ${counted(unsized, "call")} is unknown.`),
        calls.every((call) => call.context_window === null) && el("p.note", "The window is unknown."),
      ),
      behind("run_calls", calls, { runs: [detail.run_id] }, { conversation }),
    ];
  });
  const options = keys.map((key) => {
    const { calls } = detail.conversations.get(key);
    const span = calls.length > 1 ? `calls ${calls[0].call} to ${calls.at(-1).call}` : `call ${calls[0].call}`;
    return [key, [conversationName(detail, key), span, ...troubles.get(key).labels].join(" · ")];
  });
  const onChoose = (conversation) => change({ conversation });
  const chooser = keys.length > 1 && choice("Conversation", options, chosen(currentAddress().settings), onChoose);
  return card(
    "Context, call by call",
    "Tokens sent, split by estimate. Click a call to read its prompt.",
    chooser,
    body,
  );
}

// The conversation in most trouble opens first.
function troubleIn(detail, calls) {
  const numbers = new Set(calls.map((call) => call.call));
  const kinds = (severity) =>
    distinct(
      detail.findings.filter((row) => row.severity === severity && numbers.has(row.call)).map((row) => row.kind),
    );
  const compactions = detail.compactions.filter((row) => numbers.has(row.call)).length;
  const ranks = [
    kinds("error"),
    distinct(calls.filter((call) => call.status !== "answered").map((call) => `${call.status} call`)),
    kinds("warning"),
    compactions ? [counted(compactions, "compaction")] : [],
  ];
  return { labels: ranks.flat(), weight: ranks.reduce((sum, labels) => 2 * sum + (labels.length > 0), 0) };
}

function thinned(calls) {
  const stretches = Map.groupBy(calls, (_, index) => Math.floor((index * MAX_BARS) / calls.length));
  const weight = (call) => [call.compaction, call.finding || call.unanswered, call.offload].map(Boolean).join();
  const larger = (a, b) => (weight(a) === weight(b) ? b.sent > a.sent : weight(b) > weight(a));
  return [...stretches.values()].map((some) => some.reduce((best, call) => (larger(best, call) ? call : best)));
}

function withEvents(calls, detail) {
  const labels = (rows, label) => {
    const groups = Map.groupBy(rows, (row) => row.call);
    return (call) => groups.get(call)?.map(label).join(", ") ?? null;
  };
  const offload = labels(
    detail.departures.filter((row) => row.fate === "offloaded"),
    (row) => row.offload_path,
  );
  const compaction = labels(detail.compactions, (row) => `${row.compaction} (${row.outcome})`);
  const finding = labels(detail.findings, (row) => row.kind);
  return calls.map((row) => ({
    ...row,
    offload: offload(row.call),
    compaction: compaction(row.call),
    finding: finding(row.call),
    unanswered: row.status === "answered" ? null : [row.status, row.error?.slice(0, 200)].filter(Boolean).join(": "),
  }));
}
