// This file draws the charts across a group's cases: scaling and the roofline.

const rowsOf = (cases) => cases.flatMap((one) => one.rows.map((row) => ({ one, row })));
/** The parts of a call that operations are judged on are dashed lines beside their latency. */
const JUDGED_PARTS = PARTS.filter(({ judged, main }) => judged && !main);
const byX = (points) => points.sort((a, b) => a.x - b.x);

/** Reads a number, or counts the elements of a shape such as 1x3x224x224. Other text gives NaN. */
const sizeOf = (text) =>
  /^[\d.]+(x\d+)*$/.test(text ?? "") ? text.split("x").reduce((size, side) => size * side, 1) : NaN;

/** Returns the parameter that the cases sweep, if there is one. */
function sweptParameter(cases) {
  const names = unique(["batch", "dim", ...cases.flatMap((one) => Object.keys(one.params))]);
  return names.find(
    (name) =>
      unique(cases.map((one) => sizeOf(String(one.params[name])))).filter((size) => size > 0)
        .length > 1,
  );
}

function scalingPlots(title, cases, name, looks, kind) {
  const words = new Map(cases.map((one) => [sizeOf(one.params[name]), one.params[name]]));
  const x = {
    title: name,
    scale: logScale,
    ticks: [...words.keys()].sort((a, b) => a - b),
    format: (size) => words.get(size),
  };
  const lines = (valueOf, dashed) =>
    [...groupBy(rowsOf(cases), ({ row }) => row.name)].map(([contender, rows]) => ({
      name: contender,
      look: looks(contender),
      dashed,
      points: byX(rows.map(({ one, row }) => ({ x: sizeOf(one.params[name]), y: valueOf(row) }))),
    }));
  const latency = lines(levelOf(LATENCY));
  const y = { title: `${cases[0].statistic} ${LATENCY.label}`, format: LATENCY.format };
  if (kind === "ops") {
    return plot({
      title,
      x,
      y: { ...y, scale: wideLogScale },
      series: [...latency, ...JUDGED_PARTS.flatMap((part) => lines(levelOf(part), true))],
    });
  }
  return [
    plot({ title, x, y, series: latency }),
    plot({
      title,
      x,
      y: { title: "items a second", format: formatShort },
      series: lines((row) => row.throughput),
    }),
  ];
}

function scaling(cases, kind, looks) {
  const name = (kind === "run" || kind === "ops") && sweptParameter(cases);
  if (!name) return null;
  const others = (one) =>
    Object.entries(one.params)
      .filter(([key]) => key !== name)
      .map(([key, value]) => (key === "op" ? value : `${key}=${value}`))
      .join(" ");
  const sized = cases.filter((one) => sizeOf(String(one.params[name])) > 0);
  const sweeps = [...groupBy(sized, others)].filter(([, sweep]) => sweep.length > 1);
  if (sweeps.length === 0) return null;
  const spec = kind === "ops" ? "div.gallery.small" : "div.gallery";
  const charts = paged(spec, sweeps, kind === "ops" ? 12 : 3, ([title, sweep]) =>
    el("div.contents", scalingPlots(title, sweep, name, looks, kind)),
  );
  const traced =
    kind === "ops" &&
    rowsOf(cases).some(({ row }) => JUDGED_PARTS.some(({ name }) => row.times[name]));
  const caption = traced && "Solid: the whole call. Dashed: its kernels alone.";
  return section(`Scaling with ${name}`, caption, charts);
}

/** Returns a series for each key, of the rows' rates against `xOf`. */
function rateSeries(rows, keyOf, xOf) {
  const looks = palette(rows.map(keyOf));
  return [...groupBy(rows, keyOf)].map(([name, members]) => ({
    name,
    look: looks(name),
    points: byX(
      members.map(({ one, row: { efficiency } }) => ({
        x: xOf(efficiency),
        y: efficiency.rate,
        hollow: efficiency.cached,
        tip: `${one.title}: ${efficiency.text}`,
      })),
    ),
  }));
}

const ceilingsOf = (rows) =>
  unique(rows.map(({ row }) => row.efficiency.ceiling)).filter((ceiling) => ceiling > 0);

function arithmeticRoof(rows, bandwidth) {
  const intensity = (efficiency) => efficiency.flops / efficiency.bytes;
  const format = formatSI("FLOP/s");
  const [least, most] = extent(rows.map(({ row }) => intensity(row.efficiency)));
  const ceilings = ceilingsOf(rows);
  const start =
    Math.min(least, ...ceilings.map((ceiling) => (bandwidth ? ceiling / bandwidth : least))) / 3;
  const roofs = ceilings.map((ceiling) => {
    const ridge = bandwidth ? ceiling / bandwidth : start;
    const slope = bandwidth ? [{ x: start, y: start * bandwidth }] : [];
    return {
      name: format(Number(ceiling.toPrecision(3))),
      points: [...slope, { x: ridge, y: ceiling }, { x: Math.max(most, ridge) * 1.5, y: ceiling }],
    };
  });
  return plot({
    title: "Matrix products",
    x: { title: "operations for each byte", format: formatShort, scale: logScale },
    y: { title: "arithmetic rate", format, scale: wideLogScale },
    series: rateSeries(rows, ({ row }) => row.name, intensity),
    roofs,
  });
}

function bandwidthRoof(title, rows, keyOf) {
  const format = formatSI("B/s");
  const [least, most] = extent(rows.map(({ row }) => row.efficiency.bytes));
  const roofs = ceilingsOf(rows)
    .sort((a, b) => b - a)
    .map((ceiling, i) => ({
      name: i === 0 && format(Number(ceiling.toPrecision(3))),
      points: [
        { x: least / 1.5, y: ceiling },
        { x: most * 1.5, y: ceiling },
      ],
    }));
  return plot({
    title,
    x: { title: "bytes moved in a call", format: formatSI("B"), scale: logScale },
    y: { title: "bandwidth", format, scale: linearScale },
    series: rateSeries(rows, keyOf, (efficiency) => efficiency.bytes),
    roofs,
  });
}

function roofline(cases) {
  const rows = rowsOf(cases).filter(
    ({ row: { efficiency } }) => efficiency?.rate > 0 && efficiency.bytes > 0 && !efficiency.host,
  );
  const resourceOf = ({ one, row }) =>
    row.efficiency.flops ? "arithmetic" : /^(h2d|d2h)$/.test(one.params.op) ? "link" : "memory";
  const using = (resource) => rows.filter((item) => resourceOf(item) === resource);
  const [arithmetic, memory, link] = ["arithmetic", "memory", "link"].map(using);
  const several = unique(rows.map(({ row }) => row.name)).length > 1;
  const op = ({ one }) => one.params.op ?? one.title;
  const charts = gallery(
    arithmeticRoof(arithmetic, ceilingsOf(memory)[0]),
    [...groupBy(memory, ({ row }) => row.name)].map(([name, own]) =>
      bandwidthRoof(several ? `Memory: ${name}` : "Memory", own, op),
    ),
    bandwidthRoof("Between host and device", link, (item) =>
      several ? `${op(item)} ${item.row.name}` : op(item),
    ),
  );
  if (charts) charts.classList.add("triple");
  return section(
    "Roofline",
    "Roofs are measured, not from a data sheet: the best matrix product, large copy and transfer of this run. Hollow points had their data in cache.",
    charts,
  );
}
