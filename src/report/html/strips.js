// This file draws speed-ups, distributions and bars, with a row for each item on a shared axis.

const percent = (share) => `${(100 * share).toFixed(2)}%`;

/** Returns an element of a track that reaches between two shares of its width. */
function stretch(spec, from, to = from) {
  const node = el(spec);
  node.style.left = percent(from);
  if (to !== from) node.style.width = percent(to - from);
  return node;
}

function strip(scale, label, marks, value) {
  const grid = scale.ticks.map((tick) => stretch("i.rule", scale.at(tick)));
  const track = el("div.track", grid, marks);
  return el("div.strip", el("div.label", label), track, el("div.value", value));
}

function strips(scale, format, items, build) {
  const [rows, more] = paged("div", items, 30, build);
  const ticks = scale.ticks.map((tick) => {
    const node = stretch("span", scale.at(tick));
    node.textContent = format(tick);
    return node;
  });
  return [el("div.strips", rows, el("div.strip.ticks", el("div.track", ticks))), more];
}

/** Always reaches to both sides of 1, and at least 5% each way, so that noise looks small. */
function speedupScale(comparisons) {
  // A wild interval runs off the axis, rather than flatten all the others.
  const tame = comparisons.filter(({ ci95 }) => !ci95 || ci95[1] < 9 * ci95[0]);
  const values =
    tame.length > 0
      ? tame.flatMap(({ speedup, ci95 = [] }) => [speedup, ...ci95])
      : comparisons.flatMap(({ speedup }) => [speedup / 3, speedup * 3]);
  const scale = logScale([1 / 1.05, 1.05, ...values], 4);
  const clear = (tick) => Math.abs(scale.at(tick) - scale.at(1)) > 0.12;
  return { ...scale, ticks: [1, ...scale.ticks.filter(clear)] };
}

function speedups(cases, open) {
  const items = cases.flatMap((one) =>
    one.comparisons
      .filter((comparison) => "speedup" in comparison)
      .map((comparison) => ({ one, ...comparison })),
  );
  const judgedFirst = [...items.filter(({ one, metric }) => metric === one.metric), ...items];
  const metrics = unique(judgedFirst.map(({ metric }) => metric));
  items.sort((a, b) => metrics.indexOf(a.metric) - metrics.indexOf(b.metric));
  if (items.length === 0) return null;
  const scale = speedupScale(items);
  const varies = (key) => items.some((item) => item[key] !== items[0][key]);
  const [named, severalBaselines] = [cases.length > 1, varies("baseline")];
  const showContender = !named || varies("contender");
  const build = (item, i) => {
    const [low, high] = (item.ci95 ?? []).map(scale.at);
    const centre = scale.at(item.speedup);
    const marks = [
      stretch("i.threshold", scale.at(1 / (1 + item.threshold)), scale.at(1 + item.threshold)),
      stretch("i.unity", scale.at(1)),
      item.ci95 &&
        stretch(`i.interval.${item.verdict}${low === 0 || high === 1 ? ".cut" : ""}`, low, high),
      centre > 0 && centre < 1 && stretch(`i.dot.${item.verdict}`, centre),
    ];
    const details = [
      named && showContender && item.contender,
      severalBaselines && `against ${item.baseline}`,
    ];
    const label = [
      named ? button(item.one.title, () => open(item.one)) : item.contender,
      el("small", details.filter(Boolean).join(" · ")),
    ];
    const value = [
      el(`b.${item.verdict}`, item.phrase),
      item.agree === false && el("small.fail", "outputs differ"),
      el("small", item.note),
    ];
    const first = metrics.length > 1 && item.metric !== items[i - 1]?.metric;
    return el("div", first && el("h4", item.metric), strip(scale, label, marks, value));
  };
  const subject = `${showContender ? "Each contender" : items[0].contender} against ${severalBaselines ? "its baseline" : items[0].baseline}`;
  return section(
    "Speed-ups",
    `${subject}, with 95% intervals on a log scale. Right of 1x is faster; the grey band counts as the same.`,
    strips(scale, (tick) => `${formatNumber(tick)}x`, items, build),
  );
}

function histogram(shape, scale, look) {
  const counts = shape.counts.split(" ").map(Number);
  const tallest = Math.max(...counts, 1);
  const steps = counts.map(
    (count, i) => `V${count > 0 ? 100 - Math.max(3, (100 * count) / tallest) : 100}H${i + 1}`,
  );
  const node = stretch("i.shape", scale.at(shape.low), scale.at(shape.high));
  node.append(
    svg(
      "svg",
      { viewBox: `0 0 ${counts.length} 100`, preserveAspectRatio: "none", class: look.colour },
      svg("path", { d: `M0 100${steps.join("")}V100z` }),
    ),
  );
  return node;
}

function distribution(one, { name, title, unit, format, lowerIsBetter }, looks) {
  const rows = one.rows.filter((row) => row.shapes[name]);
  if (rows.length === 0) return null;
  // Among many, such as a cluster's ranks, it is the stragglers that matter.
  const many = rows.length > 8;
  const sign = lowerIsBetter ? 1 : -1;
  if (many) rows.sort((a, b) => sign * (b.shapes[name].median - a.shapes[name].median));
  const ends = rows.flatMap(({ shapes }) => [shapes[name].low, shapes[name].high]);
  const scale = logScale(ends, 4);
  const single = rows.every((row) => row.single);
  const build = (row) => {
    const shape = row.shapes[name];
    const marks = [
      histogram(shape, scale, looks(row.name)),
      stretch("i.median", scale.at(shape.median)),
      single && stretch("i.median.tail", scale.at(shape.p95)),
    ];
    const node = strip(scale, row.name, marks, [
      shape.text,
      el("small", single ? `${shape.samples}, max ${shape.max}` : shape.samples),
    ]);
    node.classList.add(many ? "dense" : "tall");
    return node;
  };
  const caption = single
    ? "Log scale. The solid tick is the median and the dotted one p95; the extremes may lie beyond the axis."
    : "Log scale; the tick is the median. Each sample is the average of a turn, not a single call.";
  const order = unit === "s" ? "Slowest first. " : "Worst first. ";
  return section(title, (many ? order : "") + caption, strips(scale, format, rows, build));
}

/** `barsOf` gives a row's bars, each {label, time, text}; all share one axis from zero. */
function bars(allRows, barsOf, looks) {
  const rows = allRows.filter((row) => barsOf(row).length > 0);
  const items = rows.flatMap((row) =>
    barsOf(row).map((bar, i) => ({ ...bar, row, first: i === 0 })),
  );
  const times = items.map(({ time }) => time);
  const scale = linearScale(times, 4);
  return strips(scale, formatTime, items, ({ label, time, text, row, first }) => {
    const name = el("span.clipped", label);
    name.title = label;
    const mark = stretch(`i.bar.${looks(row.name).colour}`, 0, scale.at(time));
    const bar = strip(scale, name, mark, text);
    bar.classList.add("dense");
    return el("div", first && rows.length > 1 && el("h4", row.name), bar);
  });
}

const PARTS = METRICS.filter(({ part }) => part.place).sort((a, b) => a.part.place - b.part.place);

function timeParts(one, looks) {
  const barsOf = (row) =>
    PARTS.filter(({ name }) => row.times[name]).map(({ name, part }) => {
      const [time, text] = row.times[name];
      return { label: part.label, time, text };
    });
  if (!one.rows.some((row) => barsOf(row).length > 1)) return null;
  return section(
    "Where a call’s time goes",
    `Each bar is a ${one.statistic} of its own. They overlap in time, so they do not add up.`,
    bars(one.rows, barsOf, looks),
  );
}

function topKernels(one, looks) {
  if (!one.rows.some((row) => row.kernels?.length)) return null;
  const barsOf = ({ kernels = [] }) =>
    kernels.slice(0, 5).map((use) => ({ ...use, label: use.name }));
  const chart = el("div.kernels", bars(one.rows, barsOf, looks));
  return section("Top kernels", "Time and launches in an average call.", chart);
}
