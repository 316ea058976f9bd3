// This file draws a chart with two axes when it is first laid out, and when its width changes.

const PLOT_HEIGHT = 240;
const drawers = new WeakMap();
const plotObserver = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (!target.isConnected) plotObserver.unobserve(target);
    else if (contentRect.width > 0) target.replaceChildren(drawers.get(target)(contentRect.width));
  }
});

const pathThrough = (points) =>
  "M" + points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L");
const axisTitle = (axis, scale) => axis.title + (scale.log ? " (log scale)" : "");

/** Splits `points` where they are further apart than `step`, so that no line bridges a gap. */
function unbroken(points, step = Infinity) {
  const runs = [];
  points.forEach((point, i) => {
    if (i === 0 || point.x - points[i - 1].x > step) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}

function drawSeries(chart, series, px, py, axes, labelled) {
  const { look, points } = series;
  const group = svg("g", { class: `${look.colour}${look.crowd ? " crowd" : ""}` });
  if (points[0].least !== undefined) {
    const edge = (key) => points.map((point) => [px(point.x), py(point[key])]);
    group.append(path("band", pathThrough([...edge("least"), ...edge("most").reverse()]) + "z"));
  }
  const d = unbroken(points, series.step)
    .map((run) => pathThrough(run.map((point) => [px(point.x), py(point.y)])) + "h0")
    .join("");
  group.append(path(series.dashed ? "line dashed" : "line", d, svg("title", {}, series.name)));
  const every = points.length > 24 ? Math.ceil(points.length / 8) : 1;
  points.forEach((point, i) => {
    if (i % every !== 0 || (every > 1 && (look.crowd || axes.series.length === 1))) return;
    const [x, y] = [px(point.x), py(point.y)];
    const tip = point.tip ?? `${axes.x.title} ${axes.x.format(point.x)}: ${axes.y.format(point.y)}`;
    const style = point.hollow || series.dashed ? "marker hollow" : "marker";
    const marker = path(style, look.marker, svg("title", {}, `${series.name}, ${tip}`));
    marker.setAttribute("transform", `translate(${x} ${y})`);
    group.append(marker);
    if (!point.label || labelled.some(([a, b]) => Math.abs(x - a) < 18 && Math.abs(y - b) < 12))
      return;
    labelled.push([x, y]);
    group.append(svg("text", { x, y: y + 16, "text-anchor": "middle" }, point.label));
  });
  chart.append(group);
}

function drawPlot(spec, width) {
  const points = [...spec.series, ...spec.roofs].flatMap((series) => series.points);
  const scaleOf = (axis, valuesOf, most) =>
    (axis.scale ?? fittingScale)(points.flatMap(valuesOf), most);
  const xs = scaleOf(spec.x, ({ x }) => x, width < 420 ? 4 : 5);
  const ys = scaleOf(spec.y, ({ y, least, most }) => [y, least ?? y, most ?? y], 5);
  const left = 12 + 6.6 * extent(ys.ticks.map((tick) => spec.y.format(tick).length))[1];
  const [right, top, bottom] = [width - 20, 26, PLOT_HEIGHT - 40];
  const px = (value) => left + xs.at(value) * (right - left);
  const py = (value) => bottom - ys.at(value) * (bottom - top);
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
  const chart = svg("svg", {
    viewBox: `0 0 ${width} ${PLOT_HEIGHT}`,
    role: "img",
    "aria-label": `${spec.y.title} against ${spec.x.title}`,
  });
  for (const tick of ys.ticks) {
    chart.append(
      path("grid", `M${left} ${py(tick)}H${right}`),
      text(left - 6, py(tick) + 4, "end", spec.y.format(tick)),
    );
  }
  let free = -Infinity;
  for (const tick of spec.x.ticks ?? xs.ticks) {
    const words = spec.x.format(tick);
    if (px(tick) - 3.4 * words.length < free) continue;
    free = px(tick) + 3.4 * words.length + 6;
    chart.append(
      path("axis", `M${px(tick)} ${bottom}v4`),
      text(px(tick), bottom + 17, "middle", words),
    );
  }
  chart.append(
    path("axis", `M${left} ${bottom}H${right}`),
    text(0, 11, "start", axisTitle(spec.y, ys)),
    text((left + right) / 2, PLOT_HEIGHT - 5, "middle", axisTitle(spec.x, xs)),
  );
  for (const x of spec.breaks) chart.append(path("grid", `M${px(x)} ${top}V${bottom}`));
  for (const roof of spec.roofs) {
    const line = roof.points.map((point) => [px(point.x), py(point.y)]);
    chart.append(path("roof", pathThrough(line)));
  }
  const labelled = [];
  for (const series of spec.series) drawSeries(chart, series, px, py, spec, labelled);
  for (const roof of spec.roofs.filter(({ name }) => name)) {
    // A roof's name stands where its level part starts, since the rates have yet to reach it there.
    const start = roof.points.at(-2);
    chart.append(text(px(start.x), py(start.y) - 6, "start", roof.name));
  }
  return chart;
}

function legend(series) {
  const named = [...groupBy(series, ({ name }) => name).values()].map(([first]) => first);
  if (named.length < 2) return null;
  if (named[0].look.crowd)
    return el("p.legend", `One line for each of ${named.length}; point at one for its name.`);
  const key = (look) =>
    svg("svg", { viewBox: "-6 -6 12 12", class: look.colour }, path("marker", look.marker));
  const entries = named.map(({ name, look }) => el("span", key(look), name));
  return el("p.legend", entries);
}

/**
 * An axis is {title, format, scale?, ticks?}; a series {name, look, points, dashed?, step?}; a point
 * {x, y, least?, most?, hollow?, label?, tip?}. Roofs are named lines, and breaks upright ones.
 */
function plot({ title, x, y, series, roofs = [], breaks = [] }) {
  const sound = (point) => Number.isFinite(point.x) && Number.isFinite(point.y);
  const drawn = series
    .map((one) => ({ ...one, points: one.points.filter(sound) }))
    .filter((one) => one.points.length > 0);
  if (drawn.length === 0) return null;
  const area = el("div.plot");
  drawers.set(area, (width) => drawPlot({ x, y, series: drawn, roofs, breaks }, width));
  plotObserver.observe(area);
  return el("figure", title && el("figcaption", title), area, legend(drawn));
}

/** Puts as many charts side by side as fit. */
function gallery(...figures) {
  const present = figures.flat().filter(Boolean);
  return present.length > 0 && el("div.gallery", present);
}

/** Returns a row's series, from a line as plot_data.cpp writes it. */
function lineOf({ name }, line, looks) {
  const points = (line?.points.split(",") ?? []).map((point) => {
    const [x, y, least, most] = point.split(" ").map(Number);
    return { x, y, least, most };
  });
  return { name, look: looks(name), points };
}
