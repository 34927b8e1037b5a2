// The dialog with one row's details.
const dialog = document.querySelector("dialog");

// A leading apostrophe keeps a spreadsheet from running text as a formula.
const csvText = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;

function driverTable({ names, samples, values }, about) {
  const heading = (text, attributes) => html("th", attributes, html("button", {}, text));
  const numeric = { class: "n", "data-numbers": "descending" };
  const csv = () => ["row,driver,samples,accuracy", ...names.map((name, i) => [csvText(about), csvText(name), samples[i], values[i]])].join("\n") + "\n";
  return html("div", { class: "drivers" },
    html("h3", {}, html("span", {}, "Drivers"), saveButton("CSV", `drivers ${about}`, "csv", csv)),
    html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Drivers" }, html("table", { class: "grid" },
      html("thead", {}, html("tr", {}, heading("driver", {}), heading("samples", numeric), heading("accuracy", { ...numeric, "aria-sort": "ascending" }))),
      html("tbody", {}, names.map((name, i) => html("tr", {},
        html("td", {}, name), html("td", { class: "n" }, samples[i].toLocaleString("en")), html("td", { class: "n" }, values[i].toFixed(3))))))));
}

function showDetails(row) {
  const about = `${row.label} on ${row.table}`;
  dialog.replaceChildren(
    html("div", { class: "top" },
      html("div", {}, html("h2", { id: "opened" }, row.label), html("p", { class: "lead" }, row.table)),
      html("button", { class: "close" }, "Close")),
    html("div", { class: "body" },
      html("div", { class: "scores" }, row.scores.map(([name, value, interval]) => html("p", {}, name, html("b", {}, value), interval))),
      row.warnings.length ? html("ul", { class: "warnings" }, row.warnings.map((text) => html("li", {}, text))) : "",
      row.notes.map((text) => html("p", { class: "note" }, text)),
      row.traceback && html("pre", {}, row.traceback),
      html("div", { class: "pair" }, row.charts.map((chart) => [figure(chart, about), chart.kind === "DriverChart" ? driverTable(chart, about) : ""])),
      html("h3", {}, "To reproduce it"), html("pre", { class: "command" }, row.command),
      row.lists.filter(([, items]) => items.length).map(([title, items]) => [
        html("h3", {}, title),
        html("dl", {}, items.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
      ])));
  dialog.showModal();
  dialog.scrollTop = 0;
}

function isOutside({ target, clientX: x, clientY: y }) {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  return target === dialog && (x < left || x > right || y < top || y > bottom);
}

// Neither a drag across the edge nor the second click of a double click closes the dialog.
let pressedOutside = false;
dialog.onpointerdown = (event) => (pressedOutside = isOutside(event));
dialog.onclick = (event) => {
  if (event.detail < 2 && (event.target.matches(".close") || (pressedOutside && isOutside(event)))) dialog.close();
};
