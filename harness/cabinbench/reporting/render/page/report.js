// Filtering, sorting and navigation. The address holds the state: #q=WORDS&AXIS=VALUE&row=ID.
const rows = JSON.parse(document.getElementById("details").textContent);
const [search, matching, clear] = ["filter", "matching", "clear"].map((id) => document.getElementById(id));
const rowsOf = (line) => line.dataset.rows.split(" ").map((number) => rows[number]);
const address = () => new URLSearchParams(location.hash.slice(1));

const menus = Object.keys(rows[0]?.values ?? {}).flatMap((axis) => {
  const values = [...new Set(rows.map((row) => row.values[axis]))];
  const options = values.filter(Boolean).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  return values.length < 2 ? [] : html("select", { name: axis, "aria-label": axis },
    html("option", { value: "" }, `any ${axis.replace("_", " ")}`), options.map((value) => html("option", { value }, value)));
});
document.getElementById("menus").append(...menus);

// A word means the terms that equal it or, if there are none, those that begin with it.
function testFor(word) {
  const [, axis, value] = word.match(/^(\w+)=(.*)/) ?? [];
  const onAxis = rows.some((row) => Object.hasOwn(row.terms, axis));
  const wanted = onAxis ? value : word;
  const terms = (row) => (onAxis ? row.terms[axis] ?? [] : Object.values(row.terms).flat());
  const equals = (row) => terms(row).includes(wanted);
  return rows.some(equals) ? equals : (row) => terms(row).some((term) => term.startsWith(wanted));
}

function applyFilter() {
  const tests = search.value.toLowerCase().split(/\s+/).filter(Boolean).map(testFor);
  for (const { name, value } of menus) if (value) tests.push((row) => row.values[name] === value);
  const kept = new Set(rows.filter((row) => tests.every((test) => test(row))));
  for (const table of document.querySelectorAll("main .grid")) {
    const lines = [...table.tBodies[0].rows];
    for (const line of lines) line.hidden = !rowsOf(line).some((row) => kept.has(row));
    table.parentElement.hidden = lines.every((line) => line.hidden);
    table.parentElement.nextElementSibling.hidden = !table.parentElement.hidden;
  }
  for (const [place, lines] of plotted) place.replaceChildren(...PLOTS[place.dataset.plots](lines, place.dataset));
  for (const menu of menus) menu.classList.toggle("chosen", menu.value !== "");
  matching.textContent = `${kept.size} of ${rows.length} rows`;
  clear.disabled = !tests.length;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const reversed = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")];
  const order = reversed ?? heading.dataset.numbers ?? "ascending";
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sign = order === "ascending" ? 1 : -1;
  const text = (line) => line.cells[heading.cellIndex].textContent;
  const number = (line) => parseFloat(text(line).replace(/^\[|,(?=\d)/g, ""));
  const compare = heading.dataset.numbers
    ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
    : (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

// Each place for plots, with the lines of its table in their first order, which is best first.
const plotted = [...document.querySelectorAll(".plots")].map((place) => [place, [...place.closest("section").querySelectorAll("tbody tr")]]);
const PLOTS = {
  ranking(lines, { about, leaky }) {
    const ranked = lines.filter((line) => !line.hidden).flatMap(rowsOf).filter((row) => row.rank);
    const colour = leaky === undefined ? BLUE : ORANGE;
    const grey = ranked.some((row) => row.tied === false) ? "Grey rows are worse than the leader." : "";
    return [
      { kind: "intervals", title: "Scores and intervals", note: grey, rows: ranked, colour },
      { kind: "cost", title: "Score against cost", note: "The line joins the rows that no cheaper row beats.", rows: ranked.filter((row) => row.seconds), colour },
    ].filter((chart) => chart.rows.length).map((chart) => figure(chart, about));
  },
  gap(lines, { about, labels }) {
    const pairs = JSON.parse(labels).map((name, i) => {
      const [honest, leaky] = rowsOf(lines[i]).map((row) => row.score);
      return { name, honest, leaky };
    }).filter((_, i) => !lines[i].hidden);
    return pairs.length ? [figure({ kind: "gap", title: "Leak gap", note: "", pairs }, about)] : [];
  },
};

function withRow(key) {
  const state = [["q", search.value], ...menus.map((menu) => [menu.name, menu.value]), ["row", key]];
  return `#${new URLSearchParams(state.filter(([, value]) => value))}`;
}

function onFilter() {
  history.replaceState(null, "", withRow(""));
  applyFilter();
}

function followAddress() {
  const state = address();
  const controls = [[search, "q"], ...menus.map((menu) => [menu, menu.name])];
  const changed = controls.filter(([control, name]) => control.value !== (state.get(name) ?? ""));
  for (const [control, name] of changed) control.value = state.get(name) ?? "";
  for (const menu of menus) menu.selectedIndex = Math.max(menu.selectedIndex, 0);
  if (changed.length) applyFilter();
  const row = rows.find(({ key }) => key === state.get("row"));
  if (row) showDetails(row);
  else dialog.close();
}

// An open row is a page in the history, so that Back closes it.
function openRow(line) {
  history.pushState("opened", "", withRow(rowsOf(line)[0].key));
  followAddress();
}
dialog.onclose = () => {
  if (dialog.open || !address().has("row")) return;
  if (history.state === "opened") history.back();
  else history.replaceState(null, "", withRow(""));
};

document.onclick = (event) => {
  const [heading, line, link] = [".grid th", "tr.opens", "a[href^='#']"].map((what) => event.target.closest(what));
  if (heading) sortBy(heading);
  if (line && !getSelection().toString()) openRow(line);
  if (link) {
    event.preventDefault(); // the address keeps the filter
    const target = document.getElementById(link.hash.slice(1));
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  }
};
document.onkeydown = (event) => {
  if (!event.target.matches("tr.opens") || !["Enter", " "].includes(event.key)) return;
  event.preventDefault(); // or the same key would press Close
  openRow(event.target);
};
search.oninput = onFilter;
for (const menu of menus) menu.onchange = onFilter;
clear.onclick = () => {
  for (const control of [search, ...menus]) control.value = "";
  onFilter();
};
onpopstate = followAddress;
applyFilter();
followAddress();
