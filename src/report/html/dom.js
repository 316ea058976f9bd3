// This file builds elements. Text only ever becomes a text node, so no name can become markup.

/** `spec` is "tag.class.class". Children may be nested lists; those that are not there are skipped. */
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Returns an element for each of `texts`. */
const each = (spec, texts) => texts.map((text) => el(spec, text));

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

const path = (style, d, ...children) => svg("path", { class: style, d }, ...children);

function button(label, action) {
  const node = el("button", label);
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

const unique = (items) => [...new Set(items)];

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** Returns a `spec` that holds the first `size` items, and the line that offers the rest. */
function paged(spec, items, size, build) {
  let shown = 0;
  const [holder, more] = [el(spec), el("p.more")];
  const show = (count) => {
    for (const item of items.slice(shown, shown + count)) holder.append(build(item, shown++));
    const left = items.length - shown;
    more.hidden = left === 0;
    more.replaceChildren(
      el("span", `${formatCount(shown)} of ${formatCount(items.length)}`),
      button(`Show ${Math.min(left, 4 * size)} more`, () => show(4 * size)),
    );
  };
  show(size);
  return [holder, more];
}

/** Returns a titled part of the page, or nothing if it has no content. */
function section(title, caption, ...content) {
  if (!content.flat(Infinity).some(Boolean)) return null;
  return el("section", el("h3", title), caption && el("p.caption", caption), content);
}

function toneOf(heading, text) {
  if (heading.startsWith("speed-up")) return /x (faster|slower)/.exec(text)?.[1] ?? "plain";
  if (heading === "outcome") return text;
  return text.startsWith("DIFFER") || heading === "note" ? "fail" : "plain";
}

/** Draws what `page_layout` in page.cpp writes: `columns` holds [heading, numeric, cells]. */
function table({ columns }, size = 16) {
  const kinds = columns.map(([heading, numeric, cells]) =>
    numeric
      ? "number"
      : !heading.startsWith("speed-up") && cells.some((cell) => cell.length > 30)
        ? "prose"
        : "text",
  );
  const cellsOf = (i) =>
    columns.map(([heading, , cells], column) =>
      el(`td.${kinds[column]}.${toneOf(heading, cells[i])}`, cells[i]),
    );
  const [body, more] = paged("tbody", columns[0][2], size, (_, i) => el("tr", cellsOf(i)));
  const head = columns.map(([heading], column) => el(`th.${kinds[column]}`, heading));
  const scroller = el("div.scroll", el("table", el("thead", el("tr", head)), body));
  scroller.tabIndex = 0;
  return [scroller, more];
}

const tableSection = (data) => data && section(data.title, "", table(data));
