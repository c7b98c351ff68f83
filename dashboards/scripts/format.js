// Spells figures and names. An unknown figure stays null, which tables show as unknown.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });

const TONES = {
  passed: "good", correct: "good", kept: "good", written: "good",
  failed: "bad", error: "bad", incorrect: "bad", wrong: "bad", fallback: "bad", unusable: "bad",
  unjudged: "warn", warning: "warn", unfinished: "warn", dropped: "warn", missed: "warn", unsourced: "warn",
};

function tone(word) {
  return TONES[word] ?? "plain";
}

function whole(value) {
  return value == null ? null : NUMBER.format(Math.round(value));
}

// Only all and none read as 100% and 0%.
function percent(rate) {
  if (rate == null) return null;
  if (rate > 0 && rate < 0.005) return "<1%";
  if (rate < 1 && rate >= 0.995) return ">99%";
  return `${Math.round(rate * 100)}%`;
}

function duration(seconds) {
  return seconds == null ? null : `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
}

function counted(number, noun, plural = `${noun}s`) {
  return `${whole(number)} ${number === 1 ? noun : plural}`;
}

function words(name) {
  return name.replaceAll("_", " ");
}

function spelled(value) {
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" ? NUMBER.format(value) : value;
}

// Commands in the gate's sentences stand between backticks.
function withCode(sentence) {
  return sentence.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", part) : part));
}
