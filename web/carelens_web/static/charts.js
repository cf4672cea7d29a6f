// Draws every [data-figure]. Plotly is large, so only pages with a chart load it.
const charts = document.querySelectorAll("[data-figure]");

function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
}

if (charts.length) {
  const script = document.createElement("script");
  script.src = "/plotly/plotly.min.js";
  script.onload = () => {
    charts.forEach(draw);
    charts.forEach((chart) => chart.dispatchEvent(new Event("drawn", { bubbles: true })));
    // Paper is narrower than the screen that the charts were drawn for.
    const widths = { beforeprint: 680, afterprint: null };
    for (const [name, width] of Object.entries(widths)) {
      addEventListener(name, () => charts.forEach((chart) => Plotly.relayout(chart, { width })));
    }
    // A chart drawn inside a closed <details> has no width yet.
    document.addEventListener(
      "toggle",
      (event) => event.target.open && event.target.querySelectorAll("[data-figure]").forEach(draw),
      true,
    );
  };
  document.head.append(script);
}
