// This file defines axes, the wording of their ticks, and the look of each series.

const formatCount = (value) => value.toLocaleString("en-US");
const formatNumber = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 4 });

/** The first of `names` stands for ten to the `power`, and each next for a thousandth of that. */
const inUnits = (power, names) => (value) => {
  if (value === 0) return "0";
  const units = names.map((name, i) => [Number(`1e${power - 3 * i}`), name]);
  const [size, name] = units.find(([unit]) => value >= unit * 0.99999) ?? units.at(-1);
  return formatNumber(value / size) + name;
};
const formatTime = inUnits(0, [" s", " ms", " µs", " ns"]);
const formatShort = inUnits(9, ["G", "M", "k", ""]);
const PREFIXES = [" P", " T", " G", " M", " k", " "];
const formatSI = (unit) => inUnits(15, PREFIXES.map((prefix) => prefix + unit));

function formatIn(unit) {
  if (unit === "s") return formatTime;
  if (unit === "J") return inUnits(3, [" kJ", " J", " mJ", " µJ"]);
  if (unit === "%") return (share) => `${formatNumber(100 * share)}%`;
  return unit ? formatSI(unit) : formatShort;
}

/** These are the rows of model/metrics.hpp, as `metrics_data` writes them. Latency comes first. */
const METRICS = JSON.parse(document.querySelector("main").dataset.metrics).map((metric) => ({
  ...metric,
  format: formatIn(metric.unit),
}));
const [LATENCY] = METRICS;
const levelOf = (metric) => (row) => row.times[metric.name]?.[0];

function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : [1, 1];
}

function roundStep(span, most) {
  const power = 10 ** Math.floor(Math.log10(span / most));
  return power * [1, 2, 5, 10].find((factor) => span / (factor * power) <= most * 1.0001);
}

function evenTicks(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from(
    { length: length > 0 && length < 50 ? length : 0 },
    (_, i) => (first + i) * step || 0,
  );
}

// A scale's `at` maps a value to 0..1.

/** Always starts at zero, so that lengths compare as the values do. */
function linearScale(values, most = 5) {
  const top = Math.max(extent(values)[1], 0) || 1;
  const step = roundStep(top, most);
  const high = Math.ceil(top / step - 1e-9) * step;
  return { at: (value) => value / high, ticks: evenTicks(0, high, step), log: false };
}

function logTicks(low, high, most) {
  if (high / low < 5) return evenTicks(low, high, roundStep(high - low, most));
  const powers = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++)
    powers.push(power);
  let ticks = [];
  for (const factors of [[1, 2, 5], [1, 3], [1]]) {
    ticks = powers.flatMap((power) => factors.map((factor) => factor * 10 ** power));
    ticks = ticks.filter((tick) => tick >= low && tick <= high);
    if (ticks.length <= most + 1) return ticks;
  }
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / most) === 0);
}

function logScale(values, most = 5) {
  const [least, greatest] = extent(values.filter((value) => value > 1e-30 && value < 1e30));
  const margin = Math.max(Math.log(greatest / least) * 0.05, 0.005);
  const start = Math.log(least) - margin;
  const span = Math.log(greatest) + margin - start;
  return {
    at: (value) => Math.min(1, Math.max(0, (Math.log(Math.max(value, 1e-30)) - start) / span)),
    ticks: logTicks(Math.exp(start), Math.exp(start + span), most),
    log: true,
  };
}

/** Spans a factor of three at least, so that a small difference cannot fill the chart. */
function wideLogScale(values, most) {
  const top = extent(values)[1];
  return logScale([...values, top / 3], most);
}

/** Chooses a logarithmic scale where the small values would otherwise lie on the axis. */
function fittingScale(values, most) {
  const [low, high] = extent(values);
  return low > 0 && high / low > 20 ? logScale(values, most) : linearScale(values, most);
}

// Each series has a shape as well as a colour. Beyond these few, they all look alike.
const MARKERS = [
  "M-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0",
  "M-3.3-3.3h6.6v6.6h-6.6z",
  "M0-4.4L4.2 3.3h-8.4z",
  "M0-4.6L4.6 0 0 4.6-4.6 0z",
  "M0 4.4L4.2-3.3h-8.4z",
  "M-1.4-4.2h2.8v2.8h2.8v2.8h-2.8v2.8h-2.8v-2.8h-2.8v-2.8h2.8z",
  "M4.4 0L-3.3 4.2v-8.4z",
  "M-4.4 0L3.3 4.2v-8.4z",
];

/** Gives each of `names` its look. */
function palette(names) {
  const all = unique(names);
  const crowd = all.length > MARKERS.length;
  return (name) => {
    const index = crowd ? 0 : all.indexOf(name);
    return { colour: `series${index}`, marker: MARKERS[index], crowd };
  };
}
