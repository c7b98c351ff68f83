// An agent on Node's own fetch, whose summariser falls back after the third lookup.
const tools = [{ type: "function", function: { name: "cargo", parameters: { type: "object" } } }];
let history = [{ role: "user", content: "Which harbour handled the most cargo in 2014?" }];
for (let step = 1; step <= 5; step++) {
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
    body: JSON.stringify({ model: "gpt-5", messages: history, tools }),
  });
  const reply = (await response.json()).choices[0].message;
  const [call] = reply.tool_calls;
  history.push(reply, { role: "tool", tool_call_id: call.id, content: `${call.function.arguments}: ${step}12.4 kt` });
  if (step === 3) history = [{ role: "user", content: "Summary: Error generating summary: timed out" }];
}
console.log("done");
