// Sorting, filtering, and a row's details. Stored text only ever becomes a text node.
const details = JSON.parse(document.getElementById("details").textContent);
const dialog = document.querySelector("dialog");
const COLOURS = ["#1f5fa8", "#c2500f", "#2b8a5e", "#8a4fb0", "#8a7a12", "#5b6673"];

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter((child) => child !== ""));
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function sortBy(heading) {
  const table = heading.closest("table");
  const reversed = { ascending: "descending", descending: "ascending" }[heading.ariaSort];
  const order = reversed ?? heading.dataset.numbers ?? "ascending";
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = order;
  const sign = order === "ascending" ? 1 : -1;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replace(/^[[<]|,(?=\d)/g, ""));
  const compare = heading.dataset.numbers
    ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
    : (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

function filter(query) {
  const words = query.toLowerCase().split(/\s+/);
  for (const table of document.querySelectorAll(".grid")) {
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const text = [...row.querySelectorAll(".name, .bad")].map((cell) => cell.textContent).join(" ");
      row.hidden = !words.every((word) => text.toLowerCase().includes(word));
    }
    table.parentElement.nextElementSibling.hidden = rows.some((row) => !row.hidden);
  }
}

// A linear scale onto pixels, with round ticks that cover the values.
function scale(values, from, to) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (!(low < high)) [low, high] = values.length ? [low - 1, high + 1] : [0, 1];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].find((m) => (high - low) / (m * power) <= 5.001) * power;
  const first = Math.floor(low / step + 1e-9);
  const steps = Math.ceil(high / step - 1e-9) - first;
  const ticks = Array.from({ length: steps + 1 }, (_, i) => +((first + i) * step).toPrecision(6));
  return Object.assign((value) => from + ((value / step - first) / steps) * (to - from), { ticks });
}

function chart(y, xLabel, yLabel, marks) {
  const middle = { "text-anchor": "middle" };
  return svg("svg", { class: "chart", viewBox: "0 0 460 220", role: "img", "aria-label": `${yLabel} by ${xLabel}` },
    y.ticks.map((tick) => [
      svg("line", { x1: 56, x2: 446, y1: y(tick), y2: y(tick) }),
      svg("text", { x: 50, y: y(tick) + 4, "text-anchor": "end" }, tick),
    ]),
    svg("text", { x: 251, y: 215, ...middle }, xLabel),
    svg("text", { transform: "translate(11 95) rotate(-90)", ...middle }, yLabel),
    marks);
}

const DRAW = {
  matrix: ({ names, counts }) => html("div", { class: "scroll" }, html("table", { class: "matrix" },
    html("tr", {}, html("th", {}), names.map((name) => html("th", {}, name))),
    counts.map((row, i) => html("tr", {}, html("th", {}, names[i]), row.map((count) => {
      const share = count / (row.reduce((a, b) => a + b) || 1);
      const style = `background: rgb(31 95 168 / ${share}); color: ${share > 0.7 ? "white" : "inherit"}`;
      return html("td", { style, title: `${(100 * share).toFixed(1)}% of ${names[i]}` }, count.toLocaleString("en"));
    }))))),

  bars({ names, values }) {
    const longest = Math.max(...values.map(Math.abs)) || 1;
    return html("div", { class: "bars" }, values.map((value, i) => [
      html("span", {}, names[i]),
      html("i", { class: value < 0 ? "negative" : "", style: `width: ${(100 * Math.abs(value)) / longest}%` }),
      html("span", {}, value),
    ]));
  },

  strip({ names, values }) {
    const [y, width] = [scale([0, 1], 180, 10), 390 / values.length];
    return chart(y, "drivers, worst first", "accuracy", values.map((value, i) =>
      svg("rect", { x: 56 + i * width, y: y(value), width: 0.8 * width, height: y(0) - y(value) },
        svg("title", {}, `${names[i]}: ${value}`))));
  },

  lines({ lines, x_label, y_label }) {
    const points = lines.flatMap((line) => line.points);
    const [x, y] = [scale(points.map((p) => p[0]), 56, 446), scale(points.map((p) => p[1]), 180, 10)];
    const names = [...new Set(lines.map((line) => line.name))];
    const colour = (name) => COLOURS[names.indexOf(name) % COLOURS.length];
    const marks = lines.map(({ name, points }) => [
      svg("polyline", { stroke: colour(name), points: points.map(([a, b]) => [x(a), y(b)]).join(" ") }),
      ...points.slice(-1).map(([a, b]) => svg("circle", { cx: x(a), cy: y(b), r: 2.5, fill: colour(name) })),
    ]).flat();
    const ticks = x.ticks.map((tick) => svg("text", { x: x(tick), y: 197, "text-anchor": "middle" }, tick));
    const legend = names.map((name) => html("span", { style: `color: ${colour(name)}` }, `● ${name}`));
    return [html("div", { class: "legend" }, legend), chart(y, x_label, y_label, [ticks, marks])];
  },
};

function show(row) {
  const close = html("button", {}, "Close");
  close.onclick = () => dialog.close();
  dialog.replaceChildren(
    html("div", { class: "top" },
      html("div", {}, html("h2", { id: "opened" }, row.title), html("p", { class: "lead" }, row.table)), close),
    html("div", { class: "body" },
      html("div", { class: "scores" }, row.scores.map(([name, [value, interval]]) =>
        html("p", {}, name, html("b", {}, value), interval))),
      row.warnings.length ? html("ul", { class: "warnings" }, row.warnings.map((text) => html("li", {}, text))) : "",
      row.notes.map((text) => html("p", { class: "note" }, text)),
      row.traceback && html("pre", {}, row.traceback),
      html("div", { class: "pair" }, row.exhibits.map((exhibit) => html("figure", {},
        html("figcaption", {}, exhibit.title), DRAW[exhibit.kind](exhibit), html("p", { class: "note" }, exhibit.note)))),
      html("h3", {}, "To reproduce it"), html("pre", { class: "command" }, row.command),
      row.lists.filter(([, items]) => items.length).map(([title, items]) => [
        html("h3", {}, title),
        html("dl", {}, items.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
      ])));
  dialog.showModal();
  dialog.scrollTop = 0;
}

for (const heading of document.querySelectorAll(".grid th")) heading.onclick = () => sortBy(heading);
for (const row of document.querySelectorAll("tr[data-row]")) {
  row.onclick = () => show(details[row.dataset.row]);
  row.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // or the same key would press Close
    row.click();
  };
}
document.getElementById("filter").oninput = (event) => filter(event.target.value);
dialog.onclick = (event) => event.target === dialog && dialog.close();
