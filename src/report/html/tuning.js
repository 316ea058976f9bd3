// This file draws what `tune` tried: each candidate's speed against its error.

const FATES = {
  winner: ["winner", "series2", 3],
  best: ["best so far", "series2", 3],
  slower: ["right, but not the fastest", "series0", 0],
  "over-limit": ["over the limit", "series1", 1],
  wrong: ["wrong", "series4", 2],
};

function tuningSection({ tuning }) {
  if (!tuning) return null;
  // A log scale has no place for no error, so those candidates stand at its left end.
  const least = Math.min(1e-7, extent(tuning.points.map(({ error }) => error || NaN))[0]);
  const series = Object.entries(FATES).map(([fate, [name, colour, marker]]) => ({
    name,
    look: { colour, marker: MARKERS[marker] },
    step: -Infinity,
    points: tuning.points
      .filter((point) => point.fate === fate)
      .map(({ name: candidate, speedup, error }) => ({
        x: error || least,
        y: speedup,
        tip: `${candidate}: about ${speedup.toFixed(2)}x, error ${error.toPrecision(2)}`,
      })),
  }));
  return section(
    "Candidates",
    "These figures are the search's own, from a few rounds each. Only a finalist is measured again.",
    plot({
      x: { title: "output error", format: formatError, scale: wideLogScale },
      y: { title: "speed-up", format: (tick) => `${formatNumber(tick)}x`, scale: linearScale },
      series,
    }),
    tuning.sheet && table(tuning.sheet),
  );
}
