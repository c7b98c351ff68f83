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
  const callsOf = Map.groupBy(detail.calls, (call) => call.conversation);
  const conversations = detail.conversations
    .filter((row) => callsOf.has(row.conversation))
    .map((row) => [row.conversation, { ...row, calls: callsOf.get(row.conversation) }]);
  lastUnpacked = {
    ...detail,
    run_id: id,
    header: detail.header[0],
    messages: new Map(detail.messages.map((message) => [message.message, message])),
    prompts,
    stretchesOf: Map.groupBy(prompts, (stretch) => stretch.message),
    conversations: new Map(conversations),
    callsByNumber: new Map(detail.calls.map((call) => [call.call, call])),
    findingsAt: Map.groupBy(detail.findings, (row) => row.call),
    deliveriesOf: Map.groupBy(deliveries, (series) => series.message),
  };
  return lastUnpacked;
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
  const ranks = [];
  for (const stretch of messages.flatMap((message) => detail.stretchesOf.get(message) ?? [])) {
    for (let number = stretch.first_call; number <= stretch.last_call; number += 1) {
      const call = ranks[number] !== 0 && detail.callsByNumber.get(number);
      if (call?.conversation !== stretch.conversation) continue;
      ranks[number] = Math.min(states.indexOf(stateAt(detail, stretch.message, call)), ranks[number] ?? Infinity);
    }
  }
  return Map.groupBy(
    detail.calls.filter(({ call }) => call in ranks),
    ({ call }) => states[ranks[call]],
  );
}

function conversationName(detail, conversation) {
  const { role, agent } = detail.conversations.get(conversation) ?? {};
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
