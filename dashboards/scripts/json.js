// Lays out JSON from its own tokens, so that a number keeps its digits, a repeated key stays, and passages stay marked.

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const JSON_ESCAPE = /\\ud[89ab]..\\ud[c-f]..|\\u....|\\./gi;
// An object or a list up to this long stays on one line.
const JSON_LINE = 60;

function isJson({ text, from, to }) {
  const part = text.slice(from, to);
  try {
    return /^\s*[[{]/.test(part) && Boolean(JSON.parse(part));
  } catch {
    return false;
  }
}

function jsonOf(source) {
  const tokens = [...source.text.slice(source.from, source.to).matchAll(JSON_TOKEN)].map(({ 0: text, index }) => ({
    text,
    start: source.from + index,
    end: source.from + index + text.length,
  }));
  const open = [];
  for (const token of tokens) {
    if ("{[".includes(token.text)) open.push(token);
    else if ("}]".includes(token.text)) open.at(-1).isLong = token.end - open.pop().start > JSON_LINE;
  }
  const lineBreak = (isLong, otherwise) => (isLong ? `\n${"  ".repeat(Math.min(open.length, MAX_INDENT))}` : otherwise);
  const parts = tokens.map((token, index) => {
    const nodes = () => source.nodes(token.start, token.end);
    if ("{[".includes(token.text)) return open.push(token) && [nodes(), lineBreak(token.isLong, "")];
    if ("}]".includes(token.text)) return [lineBreak(open.pop().isLong, ""), nodes()];
    if (token.text === ",") return [nodes(), lineBreak(open.at(-1).isLong, " ")];
    if (token.text === ":") return [nodes(), " "];
    if (token.text[0] !== '"') return el("span.json-value", nodes());
    return el(tokens[index + 1].text === ":" ? "span.json-key" : "span", unescaped(source, token));
  });
  return el("pre.json", parts);
}

function unescaped(source, { text, start, end }) {
  const parts = [];
  let reached = start;
  for (const { 0: escape, index } of text.matchAll(JSON_ESCAPE)) {
    const letter = JSON.parse(`"${escape}"`);
    // What would be invisible, or would seem to end the string, keeps its escape.
    if (/[^\P{C}\n\t]|"/u.test(letter)) continue;
    parts.push(source.nodes(reached, start + index), source.nodes(start + index, 0, letter));
    reached = start + index + escape.length;
  }
  return [parts, source.nodes(reached, end)];
}
