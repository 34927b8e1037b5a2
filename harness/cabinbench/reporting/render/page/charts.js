// Charts as SVG that can be saved. Stored text only ever becomes a text node.
// Each kind of chart takes its data and a width in pixels, and returns its height and its marks.
const [BLUE, ORANGE, GREY, RULE, INK, SOFT] = ["#1f5fa8", "#c2500f", "#8a94a0", "#e1e5ea", "#1c2430", "#5b6673"];
const COLOURS = [BLUE, ORANGE, "#2b8a5e", "#8a4fb0", "#8a7a12", SOFT];
const LETTER = 6.6; // the width allowed for a letter, in pixels
const WIDEST = 560;

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child !== ""));
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const printable = (text) => String(text).replace(/\p{Cc}/gu, " "); // XML allows no control characters
const tooltip = (text) => svg("title", {}, printable(text));

// Text that is too long for `room` loses its middle.
function label(x, y, content, { anchor = "start", room = Infinity, ...attributes } = {}) {
  const whole = printable(content);
  const [letters, fit] = [[...whole], Math.max(3, Math.floor(room / LETTER))];
  const cut = () => [...letters.slice(0, fit >> 1), "…", ...letters.slice(-((fit - 1) >> 1)), tooltip(whole)];
  return svg("text", { x, y, "text-anchor": anchor, fill: INK, ...attributes }, letters.length > fit ? cut() : whole);
}

// A linear scale onto pixels, with round ticks that cover the values.
function scale(values, from, to) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (!(low < high)) [low, high] = values.length ? [low - 0.05, high + 0.05] : [0, 1];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const spacing = [1, 2, 5, 10].find((m) => (high - low) / (m * power) <= 5.001) * power;
  const first = Math.floor(low / spacing + 1e-9);
  const count = Math.ceil(high / spacing - 1e-9) - first;
  const ticks = Array.from({ length: count + 1 }, (_, i) => +((first + i) * spacing).toPrecision(6));
  return Object.assign((value) => from + ((value / spacing - first) / count) * (to - from), { ticks });
}

function logScale(values, from, to) {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values))), Math.ceil(Math.log10(Math.max(...values)))];
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => +`1e${low + i}`);
  return Object.assign((value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from), { ticks });
}

const xAxis = (x, y, title, width) => [
  x.ticks.map((tick) => label(x(tick), y + 16, tick, { anchor: "middle", fill: SOFT })),
  label(width / 2, y + 34, title, { anchor: "middle", fill: SOFT, room: width }),
];
const yAxis = (y, title, width) => [
  y.ticks.map((tick) => [
    svg("line", { x1: 56, x2: width - 14, y1: y(tick), y2: y(tick), stroke: RULE }),
    label(50, y(tick) + 4, tick, { anchor: "end", fill: SOFT }),
  ]),
  label(0, 0, title, { anchor: "middle", fill: SOFT, room: 200, transform: `translate(11 ${(y(y.ticks[0]) + y(y.ticks.at(-1))) / 2}) rotate(-90)` }),
];
const dot = (cx, cy, fill, title = "") => svg("circle", { cx, cy, r: 4.5, fill }, title && tooltip(title));
const firstOf = (shown, all) => (shown.length < all.length ? ` (first ${shown.length} of ${all.length} rows)` : "");

// One line for each item, with its name above its marks.
function namedLines(items, x, title, width, top, draw) {
  const bottom = top + 32 * items.length;
  return [bottom + 40, [
    items.map((_, i) => (i % 2 ? "" : svg("rect", { y: top + 32 * i, width, height: 32, fill: "#f4f6f8" }))),
    x.ticks.map((tick) => svg("line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom, stroke: RULE })),
    items.map((item, i) => [label(4, top + 32 * i + 13, item.name, { room: width - 4 }), draw(item, top + 32 * i + 23)]),
    xAxis(x, bottom, title, width),
  ]];
}

const CHARTS = {
  gap({ pairs }, width) {
    const [shown, x] = [pairs.slice(0, 6), scale([0, 1], 8, width - 8)];
    const [height, marks] = namedLines(shown, x, "macro-F1" + firstOf(shown, pairs), width, 22, ({ honest, leaky }, y) => [
      svg("line", { x1: x(honest), x2: x(leaky), y1: y, y2: y, stroke: "#c5ccd4", "stroke-width": 4 }),
      svg("path", { d: `M${x(leaky) - 6} ${y}l6 -6l6 6l-6 6z`, fill: ORANGE }),
      dot(x(honest), y, BLUE),
    ]);
    const legend = [label(width - 70, 12, "● unseen drivers", { anchor: "end", fill: BLUE }), label(width, 12, "◆ leaky", { anchor: "end", fill: ORANGE })];
    return [height, [legend, marks]];
  },

  intervals({ rows, colour }, width) {
    const shown = rows.slice(0, 12).map((row) => ({ ...row, name: `#${row.rank} ${row.label}` }));
    const x = scale(shown.flatMap((row) => row.interval ?? row.score), 16, width - 16);
    const title = (shown[0].interval ? "macro-F1, 95% interval" : "macro-F1") + firstOf(shown, rows);
    return namedLines(shown, x, title, width, 0, ({ score, interval, tied }, y) => {
      const [[low, high], shade] = [interval ?? [score, score], tied === false ? GREY : colour];
      return [svg("line", { x1: x(low), x2: x(high), y1: y, y2: y, stroke: shade, "stroke-width": 2.5 }), dot(x(score), y, shade)];
    });
  },

  cost({ rows, colour }, width) {
    const seconds = rows.map((row) => row.seconds);
    const x = (Math.max(...seconds) > 30 * Math.min(...seconds) ? logScale : scale)(seconds, 62, width - 24);
    const y = scale(rows.map((row) => row.score), 230, 22);
    const front = []; // rows come best first
    for (const row of rows) if (!front.length || row.seconds < front.at(-1).seconds) front.push(row);
    const dots = [...rows.filter((row) => !front.includes(row)), ...front].map((row) =>
      dot(x(row.seconds), y(row.score), front.includes(row) ? colour : GREY, `#${row.rank} ${row.label}`));
    const crowds = (a, b) => Math.abs(x(a.seconds) - x(b.seconds)) < 24 && Math.abs(y(a.score) - y(b.score)) < 16;
    const named = [];
    for (const row of [...front, ...(rows.length > 12 ? [] : rows)]) if (!named.some((other) => crowds(row, other))) named.push(row);
    const marks = [dots, named.map((row) => label(x(row.seconds), y(row.score) - 8, `#${row.rank}`, { anchor: "end", "font-size": 11 }))];
    const line = svg("polyline", { points: front.map((row) => [x(row.seconds), y(row.score)]).join(" "), fill: "none", stroke: colour });
    return [270, [yAxis(y, "macro-F1", width), xAxis(x, 230, "seconds to fit one fold", width), line, marks]];
  },

  ConfusionChart({ names, counts }, width) {
    const longest = LETTER * Math.max(...names.map((name) => name.length));
    const left = Math.min(longest + 8, 0.3 * width);
    const side = (width - left) / names.length;
    const top = longest > side ? Math.min(longest, 120) + 8 : 20; // long names stand upright
    const heading = (name, x) => (longest > side
      ? label(0, 0, name, { room: 120, fill: SOFT, transform: `translate(${x + 4} ${top - 6}) rotate(-90)` })
      : label(x, 13, name, { anchor: "middle", fill: SOFT }));
    return [top + 34 * names.length, counts.map((row, i) => [
      heading(names[i], left + (i + 0.5) * side),
      label(left - 8, top + 34 * i + 20, names[i], { anchor: "end", room: left - 7, fill: SOFT }),
      row.map((count, j) => {
        const share = count / (row.reduce((a, b) => a + b) || 1);
        const size = Math.min(12, (1.6 * side) / String(count).length);
        return [
          svg("rect", { x: left + j * side, y: top + 34 * i, width: side - 2, height: 32, fill: BLUE, "fill-opacity": share }),
          label(left + (j + 0.5) * side - 1, top + 34 * i + 20, count, { anchor: "middle", "font-size": size, fill: share > 0.7 ? "white" : INK }),
        ];
      }),
    ])];
  },

  BarChart({ names, values }, width) {
    const left = Math.min(LETTER * Math.max(0, ...names.map((name) => name.length)) + 8, 0.62 * width);
    const unit = (width - left - 62) / (Math.max(0, ...values.map(Math.abs)) || 1);
    return [18 * names.length, values.map((value, i) => [
      label(0, 18 * i + 13, names[i], { room: left - 7 }),
      svg("rect", { x: left, y: 18 * i + 4, width: Math.max(1, unit * Math.abs(value)), height: 10, fill: value < 0 ? ORANGE : BLUE }),
      label(width, 18 * i + 13, value, { anchor: "end", fill: SOFT }),
    ])];
  },

  DriverChart({ names, values }, width) {
    const [y, each] = [scale([0, 1], 180, 10), (width - 70) / values.length];
    const bars = values.map((value, i) => {
      const height = Math.max(3, y(0) - y(value)); // a driver at 0 has a bar too
      return svg("rect", { x: 56 + i * each, y: y(0) - height, width: 0.8 * each, height, fill: value ? BLUE : ORANGE },
        tooltip(`${names[i]}: ${value}`));
    });
    return [204, [yAxis(y, "accuracy", width), bars, label(21 + width / 2, 198, "drivers, worst first", { anchor: "middle", fill: SOFT })]];
  },

  TimelineChart({ drives }, width) {
    return [62 * drives.length, drives.map(({ name, span: [start, end], probabilities, events, alarms }, i) => {
      const [top, x] = [62 * i + 18, (time) => ((time - start) / (end - start)) * width];
      const bars = (spans, y, height, fill, what) => spans.map(([a, b]) =>
        svg("rect", { x: x(a), y, width: Math.max(1.5, x(b) - x(a)), height, fill }, tooltip(`${what}: ${a} to ${b} s`)));
      const d = probabilities.map((p, j) => (p === null ? ""
        : `${(probabilities[j - 1] ?? null) === null ? "M" : "L"}${(((j + 0.5) / probabilities.length) * width).toFixed(1)} ${(top + 31 - 0.3 * p).toFixed(1)}`));
      return [
        label(0, top - 4, name, { room: width - 130 }),
        label(width, top - 4, `${Math.round(start)} to ${Math.round(end)} s`, { anchor: "end", fill: SOFT }),
        svg("rect", { y: top, width, height: 32, fill: "#f4f6f8" }),
        bars(events, top, 32, "#c9dbf0", "event"),
        svg("path", { d: d.join(""), fill: "none", stroke: BLUE, "stroke-width": 1.2 }),
        bars(alarms, top + 33, 5, ORANGE, "alarm"),
      ];
    })];
  },

  LineChart({ lines, x_label, y_label }, width) {
    const [names, all] = [[...new Set(lines.map(([name]) => name))], lines.flatMap(([, points]) => points)];
    const top = 16 * names.length + 10;
    const [x, y] = [scale(all.map((p) => p[0]), 56, width - 14), scale(all.map((p) => p[1]), top + 170, top)];
    const colour = (name) => COLOURS[names.indexOf(name) % COLOURS.length];
    const marks = lines.map(([name, points]) => [
      svg("polyline", { points: points.map(([a, b]) => [x(a), y(b)]).join(" "), fill: "none", stroke: colour(name), "stroke-width": 1.6, opacity: 0.75 }),
      points.slice(-1).map(([a, b]) => svg("circle", { cx: x(a), cy: y(b), r: points.length > 1 ? 2.5 : 4.5, fill: colour(name) })),
    ]);
    const legend = names.map((name, i) => label(56, 16 * i + 12, `● ${name}`, { room: width - 56, fill: colour(name) }));
    return [top + 210, [legend, yAxis(y, y_label, width), xAxis(x, top + 170, x_label, width), marks]];
  },
};

const canvas = (width, height, title, ...marks) => svg("svg",
  { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": printable(title), "font-size": 12, "font-family": "system-ui, Helvetica, Arial, sans-serif" },
  marks);

// A chart for a file of its own, with the title and flags that the page shows around it.
function standalone(chart, about) {
  const lines = (text) => text.match(/\S.{0,75}(?=\s|$)|\S{1,76}/gsu) ?? [];
  const [above, below] = [[...lines(chart.title), ...lines(about)], lines(chart.note)];
  const [height, marks] = CHARTS[chart.kind](chart, WIDEST);
  const top = 17 * above.length + 20;
  const whole = canvas(WIDEST + 24, top + height + 17 * below.length + 16, `${chart.title}: ${about}`,
    svg("rect", { width: "100%", height: "100%", fill: "white" }),
    above.map((line, i) => label(12, 17 * i + 20, line, { "font-weight": i < lines(chart.title).length ? 600 : 400 })),
    svg("g", { transform: `translate(12 ${top})` }, marks),
    below.map((line, i) => label(12, top + height + 17 * i + 18, line, { fill: SOFT })));
  return new XMLSerializer().serializeToString(whole);
}

function saveButton(text, about, suffix, content) {
  const button = html("button", { class: "link" }, text);
  button.onclick = () => {
    const name = about.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "").slice(0, 120);
    html("a", { download: `${name}.${suffix}`, href: URL.createObjectURL(new Blob([content()])) }).click();
  };
  return button;
}

// A chart as wide as its place, so that its text keeps one size on every screen.
function figure(chart, about) {
  const place = html("div", { class: "chart" });
  let drawn = 0;
  const draw = (room) => {
    const width = Math.min(Math.floor(room), WIDEST);
    if (!width || width === drawn) return;
    const [height, marks] = CHARTS[chart.kind](chart, (drawn = width));
    place.replaceChildren(canvas(width, height, `${chart.title}: ${about}`, marks));
  };
  draw(Math.min(innerWidth - 46, WIDEST));
  new ResizeObserver(() => requestAnimationFrame(() => draw(place.clientWidth))).observe(place);
  const save = saveButton("SVG", `${chart.title} ${about}`, "svg", () => standalone(chart, about));
  return html("figure", {}, html("figcaption", {}, html("span", {}, chart.title), save), place, html("p", { class: "note" }, chart.note));
}
