// This file draws two contenders layer by layer: their time and their error along the model.

const formatError = (value) => (value < 0.001 ? value.toExponential(0) : formatNumber(value));

function timeAlongModel(groups, names, looks) {
  const series = names.map((name, side) => {
    let sum = 0;
    const points = groups.map((group, i) => {
      sum += group.times[side] ?? 0;
      return { x: i + 1, y: sum, tip: `up to ${group.name}: ${formatTime(sum)}` };
    });
    return { name, look: looks(name), points };
  });
  return plot({
    title: "Time along the model",
    x: { title: "group of layers", format: formatNumber, scale: linearScale },
    y: { title: "time so far", format: formatTime, scale: linearScale },
    series,
  });
}

function errorAlongModel(errors, name, looks) {
  // A log scale has no place for no error, nor for one that is not finite.
  const [least, most] = extent(errors.map(([, error]) => (error > 0 ? error : NaN)));
  const points = errors.map(([layer, error], i) => ({
    x: i + 1,
    y: error === null ? 10 * Math.max(most, 1) : Math.max(error, least),
    hollow: !error,
    tip: `${layer}: ${error === null ? "not finite" : error.toPrecision(2)}`,
  }));
  if (errors.every(([, error]) => error === 0)) return null;
  return plot({
    title: "Error along the model",
    x: { title: "tensor", format: formatNumber, scale: linearScale },
    y: { title: "relative error", format: formatError, scale: wideLogScale },
    series: [{ name, look: looks(name), points }],
  });
}

function layerStrips(groups, names, looks) {
  const scale = linearScale(groups.flatMap(({ times }) => times), 4);
  return strips(scale, formatTime, groups, ({ name, kind, times }) => {
    const label = el("span.clipped", name);
    label.title = `${name} (${kind})`;
    const marks = times.map(
      (time, side) =>
        time > 0 && stretch(`i.bar.side${side}.${looks(names[side]).colour}`, 0, scale.at(time)),
    );
    const texts = times.map((time) => (time === null ? "no match" : formatTime(time)));
    const node = strip(scale, label, marks, texts.join(" → "));
    node.classList.add("dense");
    return node;
  });
}

function layerSections(one, looks) {
  return one.comparisons
    .filter(({ layers }) => layers)
    .map(({ baseline, contender, layers: { groups, errors, matching, jump } }) =>
      section(
        `Layers of ${contender} against ${baseline}`,
        `${matching}. The upper bar is the baseline's; hollow points have no error, or none that is finite.`,
        jump && el("p.fail", jump),
        gallery(
          timeAlongModel(groups, [baseline, contender], looks),
          errorAlongModel(errors, contender, looks),
        ),
        el("div.kernels", layerStrips(groups, [baseline, contender], looks)),
      ),
    );
}
