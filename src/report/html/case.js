// This file builds one case's figures and charts, when the case is first opened.

function roundsOverTime(one, kind, looks) {
  const rows = one.rows.filter((row) => row.rounds);
  if (rows.length === 0) return null;
  const merged = extent(rows.map((row) => row.rounds.merged))[1];
  const breaks = rows[0].rounds.restarts;
  const caption = [
    merged > 1
      ? `Each point is the median of up to ${merged} rounds; the shading reaches to their extremes.`
      : `Each point is the ${one.statistic === "mean" ? "mean" : "median"} of one round.`,
    breaks.length > 0 && `Upright lines mark ${kind === "load" ? "a new block" : "fresh workers"}.`,
  ];
  return section(
    "Rounds over time",
    caption.filter(Boolean).join(" "),
    plot({
      x: { title: "round", format: formatNumber, scale: linearScale },
      y: { title: LATENCY.label, format: LATENCY.format },
      series: rows.map((row) => ({ ...lineOf(row, row.rounds, looks), step: 4 * merged })),
      breaks,
    }),
  );
}

const SOAK_READINGS = {
  throughput: "passes a second",
  clock: "clock, MHz",
  temperature: "temperature, °C",
  power: "power, W",
};

function soakTelemetry(one, looks) {
  const rows = one.rows.filter((row) => row.soak);
  const plots = Object.entries(SOAK_READINGS).map(([key, title]) =>
    plot({
      x: { title: "time", format: formatTime, scale: linearScale },
      y: { title, format: formatNumber, scale: linearScale },
      series: rows.map((row) => lineOf(row, row.soak[key], looks)),
    }),
  );
  const throttled = rows.filter((row) => row.soak.throttled);
  const caption = throttled.map(
    (row) => (rows.length > 1 ? `${row.name}: ` : "") + row.soak.throttled,
  );
  return section("Soak telemetry", caption.join(" "), gallery(plots));
}

function caseBody(one, kind, looks) {
  return el(
    "div.body",
    one.traits.length > 0 && el("p.caption", one.traits.join(" · ")),
    one.answer && table(one.answer),
    compilerMessages(one),
    worstPairs(one),
    tuningSection(one),
    layerSections(one, looks),
    soakTelemetry(one, looks),
    METRICS.filter(({ main }) => main).map((metric) => distribution(one, metric, looks)),
    kind !== "soak" && kind !== "compare" && roundsOverTime(one, kind, looks),
    timeParts(one, looks),
    topKernels(one, looks),
    one.sheets.map(tableSection),
    section("GPU while measuring", "", each("p", one.telemetry)),
  );
}

/** Returns the few words that stand beside a closed case. */
function caseSummary(one) {
  const verdicts = one.comparisons.filter(({ metric }) => metric === (one.metric ?? LATENCY.name));
  if (verdicts.length === 1) return el(`span.${verdicts[0].verdict}`, verdicts[0].phrase);
  if (verdicts.length > 1) {
    return [...groupBy(verdicts, ({ verdict }) => verdict)].map(([verdict, all]) =>
      el(`span.${verdict}`, `${all.length} ${verdict}`),
    );
  }
  const timed = one.rows
    .filter((row) => row.times.latency)
    .sort((a, b) => a.times.latency[0] - b.times.latency[0]);
  if (timed.length === 0) return null;
  const range = unique([timed[0], timed.at(-1)].map((row) => row.times.latency[1])).join(" to ");
  return [timed.length === 1 && el("span", timed[0].efficiency?.text), el("span", range)];
}

function caseCard(one, kind, looks, open) {
  const badges = each("span.badge", one.troubles);
  const card = el(
    "details.case",
    el("summary", el("span.title", one.title, badges), el("span.gist", caseSummary(one))),
  );
  const fill = () => {
    if (card.open && card.children.length === 1) card.append(caseBody(one, kind, looks));
  };
  card.addEventListener("toggle", fill);
  card.open = open;
  fill();
  return card;
}

function compilerMessages({ rows }) {
  const view = ({ name, compiler }) => compiler && [el("p", name), el("pre.compiler", compiler.join("\n"))];
  return section("What the compiler said", "", rows.map(view).filter(Boolean));
}
