// Replayed summaries beside the ones that they stand in for.

function replaysCard() {
  if (!DATA.replays.length) return [];
  const rows = byArm(DATA.replays);
  const known = rows.filter((row) => row.mean_tokens !== null && row.kept_rate !== null);
  const unknown = rows.filter((row) => !known.includes(row)).map((row) => row.arm);
  return card(
    "Replays: tokens spent against facts kept",
    "Higher and further left is better. Facts lost to a fallback or an unusable summary count as not kept. " +
      "No agent ran in a replay, so it has no accuracy, context size or overflow.",
    known.length > 0 && chart("replays", known, { arms: known.map((row) => row.arm) }),
    unknown.length > 0 && el("p.note", `Tokens or facts kept are unknown for ${unknown.join(", ")}.`),
    behind("replays", rows),
  );
}
