// One call by a real Node client, set up as its own documentation shows. NODE_CLIENTS is where those are installed.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const load = (name) => import(pathToFileURL(createRequire(`${process.env.NODE_CLIENTS}/`).resolve(name)));
const question = "Which harbour handled the most cargo in 2014?";
const way = process.argv[2];

if (way === "vercel") {
  const [{ anthropic }, { generateText }] = await Promise.all([load("@ai-sdk/anthropic"), load("ai")]);
  console.log((await generateText({ model: anthropic("claude-sonnet-5"), prompt: question })).text);
} else {
  const { AzureOpenAI } = await load("openai");
  const client = new AzureOpenAI(way === "azure" ? {} : { endpoint: process.env.AZURE_OPENAI_ENDPOINT });
  const reply = await client.chat.completions.create({ model: "prod", messages: [{ role: "user", content: question }] });
  console.log(reply.choices[0].message.content);
}
