// This file builds the page from each result's answer, gates, cases, warnings and origin.

/** Builds the controls that choose cases. `changed` is called with a test for a case. */
function filterBar(cases, changed) {
  const tagsOf = (one) => [...one.comparisons.map(({ verdict }) => verdict), ...one.troubles];
  const search = el("input");
  Object.assign(search, {
    type: "search",
    placeholder: "Filter by case or contender",
    ariaLabel: "Filter",
  });
  const tags = unique(cases.flatMap(tagsOf)).sort();
  const options = tags.map((tag) => new Option(tag, tag));
  const choice = el("select", new Option("all cases", ""), options);
  choice.ariaLabel = "Show only";
  const count = el("output", `${formatCount(cases.length)} cases`);
  const update = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const wanted = (one) => {
      const text = [one.title, ...one.rows.map((row) => row.name)].join(" ").toLowerCase();
      return (
        words.every((word) => text.includes(word)) &&
        (!choice.value || tagsOf(one).includes(choice.value))
      );
    };
    count.textContent = `${formatCount(cases.filter(wanted).length)} of ${formatCount(cases.length)} cases`;
    changed(wanted);
  };
  search.addEventListener("input", update);
  choice.addEventListener("change", update);
  return el("div.filter", search, tags.length > 0 && choice, count);
}

function groupView(group, cases, titled, openFirst) {
  // The palette comes from all of the group's cases, so that filtering never changes a colour.
  const shared = palette(rowsOf(group.cases).map(({ row }) => row.name));
  const looksOf = (one) => (shared("").crowd ? palette(one.rows.map((row) => row.name)) : shared);
  const cards = new Map();
  const cardOf = (one) => {
    // A lone case without a verdict has no chart above it to speak for it.
    const lone = cases.length === 1 && one.comparisons.length === 0;
    const open = lone || (one === cases[0] && openFirst && cases.length <= 8);
    if (!cards.has(one)) cards.set(one, caseCard(one, group.kind, looksOf(one), open));
    return cards.get(one);
  };
  const [list, more] = paged("div.cases", cases, 50, cardOf);
  const reveal = (one) => {
    const card = cardOf(one);
    if (!card.isConnected) list.append(card);
    card.open = true;
    requestAnimationFrame(() => card.scrollIntoView());
  };
  return el(
    "div.group",
    titled && [
      el("h2", group.entry || group.kind, group.entry && el("small", group.kind)),
      el("p.lead", group.answer),
    ],
    speedups(cases, reveal),
    group.kind === "ops" && roofline(cases),
    group.kind === "load" && [loadCharts(cases, shared), tableSection(group.sweep)],
    scaling(cases, group.kind, shared),
    cases.length > 1 ? section("Cases", "", list, more) : list,
  );
}

function groupsView({ groups }) {
  const holder = el("div");
  const draw = (wanted) => {
    const chosen = groups
      .map((group) => [group, group.cases.filter(wanted)])
      .filter(([, cases]) => cases.length > 0);
    const [list, more] = paged("div", chosen, 12, ([group, cases]) =>
      groupView(group, cases, groups.length > 1, chosen.length === 1),
    );
    holder.replaceChildren(list, more);
  };
  draw(() => true);
  const cases = groups.flatMap((group) => group.cases);
  return el("div", cases.length > 8 && filterBar(cases, draw), holder);
}

function gatesView({ outcome, sentence, sheet }) {
  const sign = { pass: "✓", fail: "✕", undecided: "?" }[outcome];
  const panel = el(
    `details.gates.is-${outcome}`,
    el("summary", el(`b.${outcome}`, `${sign} ${sentence}`)),
    table(sheet, 8),
  );
  panel.open = outcome !== "pass";
  return panel;
}

function warningsView(warnings) {
  if (warnings.length === 0) return null;
  const list = paged("ul.warnings", warnings, 12, ({ code, message, cases }) =>
    el("li", el("code", code), el("span", message, el("small", cases))),
  );
  return section("Warnings", "", list);
}

function commandView(command) {
  const text = el("pre", command);
  // A notebook's frame may deny the clipboard; the text is then left selected.
  const copy = button("Copy", () => {
    getSelection().selectAllChildren(text);
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
  return command && section("To repeat it", "", el("div.command", text, copy));
}

function resultView(result, alone) {
  const origin = el("p.eyebrow", el("b", result.label), each("span", result.origin));
  const facts = result.environment.map(([name, value]) => [el("dt", name), el("dd", value)]);
  return el(
    "article",
    !alone && el("header", origin, el("h2.answer", result.answer)),
    result.caveats.length > 0 && el("ul.caveats", each("li", result.caveats)),
    result.gates && gatesView(result.gates),
    result.doubts && section("Why there is no verdict", "", each("p", result.doubts)),
    result.contrast?.map(tableSection),
    groupsView(result),
    warningsView(result.warnings),
    section("Environment", "", facts.length > 0 && el("dl", facts)),
    commandView(result.command),
  );
}

function contentsView(results, articles) {
  const item = ({ label, answer, caveats, gates }, i) => {
    const notes = [gates && `${gates.sentence}.`, ...caveats].filter(Boolean).join(" ");
    const link = button(label, () => articles[i].scrollIntoView());
    return el("li", link, el("span", answer, el("small", notes)));
  };
  return el("ul.contents-list", results.map(item));
}

function showPage() {
  const results = JSON.parse(document.getElementById("data").textContent);
  const alone = results.length === 1;
  const articles = results.map((result) => resultView(result, alone));
  if (alone) document.querySelector(".eyebrow").append(...each("span", results[0].origin));
  document
    .querySelector("main")
    .append(...(alone ? [] : [contentsView(results, articles)]), ...articles);
}

showPage();
