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
  const deliveries = detail.deliveries.map(([conversation, message, first_call, last_call, state]) => ({
    conversation,
    message,
    first_call,
    last_call,
    state,
  }));
  lastUnpacked = {
    ...detail,
    run_id: id,
    header: detail.header[0],
    messages: new Map(detail.messages.map((message) => [message.message, message])),
    prompts,
    stretchesOf: Map.groupBy(prompts, (stretch) => stretch.message),
    conversations: Map.groupBy(detail.calls, (call) => call.conversation),
    deliveriesOf: Map.groupBy(deliveries, (series) => series.message),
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

// What became of a message that the call was sent. The page carries the rows of `deliveries` that are not `seen`.
function stateAt(detail, message, call) {
  if (call.status !== "answered") return "unanswered";
  return detail.deliveriesOf.get(message)?.find((series) => isSentIn(series, call))?.state ?? "seen";
}

function promptOf(detail, call) {
  return detail.prompts.filter((stretch) => isSentIn(stretch, call));
}

// State -> the calls that were sent any of these messages. The message that fared best decides.
function sightOf(detail, messages) {
  const states = ["seen", "perhaps_cut", "partly_cut", "cut", "unanswered"];
  const ranks = new Map();
  for (const stretch of messages.flatMap((message) => detail.stretchesOf.get(message) ?? [])) {
    for (const call of detail.conversations.get(stretch.conversation) ?? []) {
      if (!isSentIn(stretch, call)) continue;
      const rank = states.indexOf(stateAt(detail, stretch.message, call));
      ranks.set(call, Math.min(rank, ranks.get(call) ?? rank));
    }
  }
  return Map.groupBy(ranks.keys(), (call) => states[ranks.get(call)]);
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
