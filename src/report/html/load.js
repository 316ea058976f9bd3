// This file draws what is particular to servers: load curves, searches for capacity, and replies.

/** Returns a limit of --slo as a level line across `series`, if there is one. */
function limitLine(metric, slo, series) {
  const limit = slo?.limits[metric.name];
  const xs = series.flatMap(({ points }) => points.map(({ x }) => x));
  if (!limit || xs.length === 0) return [];
  const [least, most] = extent(xs);
  const points = [least * 0.95, most * 1.05].map((x) => ({ x, y: limit }));
  return [{ name: `limit ${metric.format(limit)}`, points }];
}

function loadCurves(cases, looks) {
  const level = (one) => Number(one.params.rate ?? one.params.speed ?? one.params.concurrency);
  const ordered = cases.slice().sort((a, b) => level(a) - level(b));
  const lines = (metric, valueOf, what, dashed) =>
    [...groupBy(rowsOf(ordered), ({ row }) => row.name)].map(([name, rows]) => ({
      name,
      look: looks(name),
      dashed,
      points: rows
        .filter(({ row }) => valueOf(row) > 0 && row.throughput > 0)
        .map(({ one, row }) => ({
          x: row.throughput,
          y: valueOf(row),
          label: !dashed && level(one) > 0 && String(level(one)),
          tip: `${one.title}: ${formatNumber(row.throughput)} a second, ${what} ${metric.format(valueOf(row))}`,
        })),
    }));
  const x = { title: "successful requests a second", format: formatShort };
  const { statistic, params, slo } = cases[0];
  const load = params.rate ? "rate offered" : params.speed ? "speed" : "concurrency";
  const chart = (metric) => {
    const series = [
      ...lines(metric, (row) => row.tails?.[metric.name], "p95", true),
      ...lines(metric, levelOf(metric), statistic),
    ];
    const y = { title: metric.curve || metric.label, format: metric.format };
    return plot({ x, y, series, roofs: limitLine(metric, slo, series) });
  };
  return section(
    "Throughput against latency",
    `Solid: the ${statistic}. Dashed and hollow: p95. Numbers give the ${load}.`,
    gallery(METRICS.filter(({ name, curve }) => curve || slo?.limits[name]).map(chart)),
  );
}

function capacityCurves(one, looks) {
  if (!one.slo) return null;
  const rows = one.rows.filter((row) => row.capacity);
  const percentile = `p${formatNumber(100 * one.slo.attainment)}`;
  const chart = (metric) => {
    const series = rows.map(({ name, capacity }) => ({
      name,
      look: looks(name),
      step: 0,
      points: byX(
        capacity.trials
          .filter(({ rate }) => rate)
          .map(({ rate, percentiles, grew }) => ({ x: rate, y: percentiles[metric.name], hollow: grew })),
      ),
    }));
    return plot({
      x: { title: "requests a second", format: formatShort, scale: logScale },
      y: { title: `${percentile} ${metric.label}`, format: metric.format, scale: logScale },
      series,
      roofs: limitLine(metric, one.slo, series),
      breaks: rows.map(({ capacity }) => capacity.rate).filter(Boolean),
    });
  };
  return section(
    `Throughput against latency: ${one.title}`,
    "Each point is one block of the search, and is hollow if its queue grew. Upright lines mark the capacities.",
    gallery(METRICS.filter(({ name }) => one.slo.limits[name]).map(chart)),
  );
}

function loadCharts(cases, looks) {
  if (cases[0].metric !== "capacity") return loadCurves(cases, looks);
  return paged("div", cases, 3, (one) => el("div", capacityCurves(one, looks)));
}

function replyView({ side, text, picture }) {
  const image = picture && el("img");
  if (image) Object.assign(image, { src: `data:image/png;base64,${picture}`, alt: side });
  return el("div", el("small", side), image || el("pre", text));
}

function worstPairs({ pairs = [] }) {
  const view = ({ title, replies }) =>
    el("div.pair", el("p", title), el("div.sides", replies.map(replyView)));
  return section("The worst pairs", "", pairs.map(view));
}
