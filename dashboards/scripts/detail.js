// One run's detail, unpacked when it is first opened, and what follows from it about each call's prompt.

let lastUnpacked = null;

async function detailOf(id) {
  if (lastUnpacked?.run_id === id) return lastUnpacked;
  const bytes = Uint8Array.from(atob(DETAILS.get(id)), (character) => character.charCodeAt(0));
  const detail = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const prompts = detail.prompts.map(([conversation, message, position, first_call, last_call]) => ({
    conversation,
    message,
    position,
    first_call,
    last_call,
  }));
  lastUnpacked = {
    ...detail,
    run_id: id,
    header: detail.header[0],
    messages: new Map(detail.messages.map((message) => [message.message, message])),
    prompts,
    stretchesOf: Map.groupBy(prompts, (stretch) => stretch.message),
    conversations: Map.groupBy(detail.calls, (call) => call.conversation),
    cuts: new Map(detail.cuts.map((cut) => [cut.call, cut])),
  };
  return lastUnpacked;
}

// Builds a view of a run, or says why the page can't.
async function withDetail(id, build) {
  const run = RUNS.get(id);
  if (!run) return el("section.card", el("h1", "No such run"), el("p", `This page lists no run ${id ?? ""}.`));
  if (DETAILS.has(id)) return build(run, await detailOf(id));
  const advice = `This run's detail was left out to keep the file small. To see it: \`rotwatch show ${id}\``;
  return [runHeader(run, {}), el("section.card", findingChips(run, "no finding"), empty(advice)), threadCard(run)];
}

function isSentIn(stretch, { conversation, call }) {
  return stretch.conversation === conversation && stretch.first_call <= call && call <= stretch.last_call;
}

function isCutIn(detail, { position }, { call }) {
  const cut = detail.cuts.get(call);
  return cut !== undefined && cut.first_position <= position && position <= cut.last_position;
}

function promptOf(detail, call) {
  return detail.prompts.filter((stretch) => isSentIn(stretch, call));
}

// The calls that could see any of these messages, those that had it cut, and those that never answered.
function sightOf(detail, messages) {
  const [seen, cut, unanswered] = [new Set(), new Set(), new Set()];
  for (const stretch of messages.flatMap((message) => detail.stretchesOf.get(message) ?? [])) {
    for (const call of detail.conversations.get(stretch.conversation) ?? []) {
      if (!isSentIn(stretch, call)) continue;
      (call.status !== "answered" ? unanswered : isCutIn(detail, stretch, call) ? cut : seen).add(call);
    }
  }
  return { seen: [...seen], cut: [...cut].filter((call) => !seen.has(call)), unanswered: [...unanswered] };
}

function conversationName(detail, conversation) {
  const calls = detail.conversations.get(conversation);
  const { role, agent } = calls.at(-1);
  const name = { main: "Main agent", subagent: "Subagent", summarizer: "Summariser" }[role] ?? "Other calls";
  return agent ? `${name} ${agent}` : name;
}

function compactionAt(detail, call) {
  return detail.compactions.find((row) => row.call === call);
}

// Where a needed fact came from: its last source before it was lost, or else its first.
function sourceOf(detail, factId, call) {
  const passages = detail.sightings.filter((row) => row.fact_id === factId).map((row) => row.passage);
  const left = (passage) => detail.departures.some((row) => row.message === passage[0] && row.call === call);
  return passages.find(left) ?? passages[0];
}

// A passage is a message's number, and where the passage starts and ends in it.
function callLink(id, call, { passage, ...settings } = {}, text = `call ${call}`) {
  return el("a", { href: address("call", { id, call, passage: passage?.join("_"), ...settings }) }, text);
}
