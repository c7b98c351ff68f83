// A trace's text with its passages marked. Every way of showing it takes its nodes from here, so each marks the same.

// Python and DuckDB count code points, and JavaScript counts units of UTF-16. This gives the unit of a code point.
function unitsOf(text) {
  if (!/[\ud800-\udbff]/.test(text)) return (point) => Math.min(Math.max(point, 0), text.length);
  const units = [0];
  for (const letter of text) units.push(units.at(-1) + letter.length);
  return (point) => units[Math.min(Math.max(point, 0), units.length - 1)];
}

// A mark has a `start` and an `end` in units, a `tone` and maybe a `title`. Of two that overlap, the first shows.
// `nodes(from, to)` gives that part of the text, or `shown` in its place.
function markedText(text, marks = []) {
  const stretches = rightToLeftStretches(text);
  const [opens, closes] = ["start", "end"].map((edge) => new Set(stretches.map((stretch) => stretch[edge])));
  const edges = distinct([0, text.length, ...opens, ...closes, ...marks.flatMap(({ start, end }) => [start, end])]);
  edges.sort((a, b) => a - b);
  const indexAt = (unit) => {
    let [low, high] = [0, edges.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      [low, high] = edges[middle] <= unit ? [middle, high] : [low, middle - 1];
    }
    return low;
  };
  const markAfter = [];
  for (const mark of marks) for (let at = indexAt(mark.start); edges[at] < mark.end; at += 1) markAfter[at] ??= mark;
  const node = (mark, words) =>
    mark ? el(`mark.${mark.tone}`, { title: mark.title }, words) : new Text(printable(words));
  const nodes = (from, to, shown) => {
    if (shown !== undefined) return [node(markAfter[indexAt(from)], shown)];
    const parts = [];
    for (let at = indexAt(from); from < to && edges[at] < to; at += 1) {
      const [start, end] = [Math.max(from, edges[at]), Math.min(to, edges[at + 1])];
      if (opens.has(start)) parts.push(el("span.isolate-start"));
      parts.push(node(markAfter[at], text.slice(start, end)));
      if (closes.has(end)) parts.push(el("span.isolate-end"));
    }
    return parts;
  };
  return { text, nodes, from: 0, to: text.length };
}

// As in `isolated`, but marks and Markdown may divide a stretch, so its two ends are set and not an element around it.
function rightToLeftStretches(text) {
  if (!RIGHT_TO_LEFT_STRETCH.test(text)) return [];
  return [...text.matchAll(/.+/g)]
    .filter(([line]) => !OPENS_RIGHT_TO_LEFT.test(line))
    .flatMap(({ 0: line, index: offset }) =>
      [...line.matchAll(new RegExp(RIGHT_TO_LEFT_STRETCH, "gu"))].map(({ 0: stretch, index }) => ({
        start: offset + index,
        end: offset + index + stretch.length,
      })),
    );
}

function plainOf({ nodes, from, to }) {
  return el("pre", nodes(from, to));
}
