// Spells figures and names. An unknown figure stays null, which tables show as unknown.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

const TONES = {
  passed: "good",
  correct: "good",
  kept: "good",
  written: "good",
  failed: "bad",
  error: "bad",
  incorrect: "bad",
  wrong: "bad",
  fallback: "bad",
  unusable: "bad",
  unjudged: "warn",
  warning: "warn",
  unfinished: "warn",
  dropped: "warn",
  missed: "warn",
  unsourced: "warn",
  lost_to_fallback: "bad",
  unknown: "unsure",
};

function tone(word) {
  return TONES[word] ?? "plain";
}

function whole(value) {
  return value == null ? null : NUMBER.format(Math.round(value));
}

function compact(value) {
  return value == null ? null : COMPACT.format(value);
}

function dollars(amount) {
  const digits = amount > 0 && amount < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return amount == null ? null : amount.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

// Only all and none read as 100% and 0%.
function percent(rate) {
  if (rate == null) return null;
  if (rate > 0 && rate < 0.005) return "<1%";
  if (rate < 1 && rate >= 0.995) return ">99%";
  return `${Math.round(rate * 100)}%`;
}

function duration(seconds) {
  if (seconds == null) return null;
  if (seconds >= 7200) return `${(seconds / 3600).toFixed(1)} h`;
  return seconds >= 120 ? `${(seconds / 60).toFixed(1)} min` : `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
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

function listed(names) {
  return new Intl.ListFormat("en-GB").format(names);
}

// Labels of at most about `room` characters, which keep whatever tells the names apart.
function shortLabels(names, room) {
  const cut = (letters, from, to) =>
    `${from > 0 ? "…" : ""}${letters.slice(from, to).join("")}${to < letters.length ? "…" : ""}`;
  const ends = (letters) => {
    const head = Math.ceil((room - 1) / 2);
    return cut(letters, 0, head) + letters.slice(head + 1 - room).join("");
  };
  const spelt = names.map((name) => [...name]);
  const usual = spelt.map((letters) => (letters.length <= room ? letters.join("") : ends(letters)));
  const labels = spelt.map((letters, index) => {
    const twins = spelt.filter((_, other) => other !== index && usual[other] === usual[index]);
    if (!twins.length) return usual[index];
    const parting = (twin) => [...letters, null].findIndex((letter, at) => letter !== twin[at]);
    const from = Math.max(0, Math.max(...twins.map(parting)) - Math.floor(room / 2));
    return cut(letters, from, from + room - 2);
  });
  return labels.map((label, index) =>
    labels.indexOf(label) === labels.lastIndexOf(label) ? label : `${label} (${index + 1})`,
  );
}

// The reason for an unknown check opens with its call, if it has one.
function withCall(row) {
  const [, call, evidence] = (row.evidence ?? "").match(/^(?:Call (\d+): )?(.*)$/s);
  return { ...row, call: row.call ?? (call ? Number(call) : null), evidence };
}

function command(...words) {
  const quoted = (word) => (/^[\w./:+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return ["rotwatch", ...words, ...DATA.store_options].map(String).map(quoted).join(" ");
}

// Commands in the gate's sentences stand between backticks.
function withCode(sentence) {
  return sentence.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", part) : part));
}
