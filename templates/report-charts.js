// Draws each chart description (model/charts.py) with Plotly, once it is about to scroll into view.
const INK = "#1F2933", MUTED = "#5A6673", RULE = "#D9DEE3", GRID = "#EBEEF1";
const MARKERS = ["circle", "square", "triangle-up", "diamond", "x", "cross", "star", "triangle-down"];
const PLACES = { above: "top center", below: "bottom center", left: "middle left", right: "middle right" };
const NARROW_PIXELS = 640;
const LINE_PIXELS = 19;
const PRINTED_HEIGHT = 0.8;  // So that a sheet of paper holds two rows of charts.

// Plotly reads tags such as <a href> in its text.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const fitted = (text, most) => text.length <= most ? text : `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}`;
const hasBars = (chart) => ["bar", "column", "stacked"].includes(chart.kind);
// A phone has no room for labels among the points, so a line that they named joins the legend.
const isListed = (series, narrow) => series.in_legend || (narrow && series.style !== "points" && series.labels.some(Boolean));

function written(value, axis) {
  if (value === null) return "";
  const style = axis.number_format.includes("%") ? "percent" : "decimal";
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", { style, ...digits });
}

// Plotly would merge categories that read the same, so invisible spaces tell them apart.
function categoriesOf(chart, width) {
  const seen = new Map();
  return chart.categories.map((whole) => {
    const most = Math.floor(width / 18);
    const lines = chart.kind === "line" ? [whole] : fitted(whole, 2 * most).match(new RegExp(`.{1,${most}}(?= |$)|.{1,${most}}`, "gs"));
    const name = (lines ?? []).map((line) => literal(line.trim())).join("<br>");
    seen.set(name, (seen.get(name) ?? -1) + 1);
    return name + "\u200b".repeat(seen.get(name));
  });
}

function hoverOf(chart, series) {
  return series.y.map((y, at) => {
    const range = (series.low[at] ?? null) === null ? "" : ` (${written(series.low[at], chart.y)} to ${written(series.high[at], chart.y)})`;
    const value = `<b>${written(y, chart.y)}</b>${range}`;
    const name = literal(fitted(series.names[at] || series.name, 90));
    if (chart.kind === "line") return `${name}: ${value}`;
    const note = series.notes[at] ? `<br>${literal(series.notes[at])}` : "";
    const where = chart.kind === "scatter"
      ? `${literal(chart.x.title)}: <b>${written(series.x[at], chart.x)}</b>`
      : literal(fitted(chart.categories[at], 90));
    return `${name}<br>${where}<br>${literal(chart.y.title)}: ${value}${note}`;
  });
}

function tracesOf(chart, index, colour, categories, narrow) {
  const series = chart.series[index];
  const x = chart.kind === "scatter" ? series.x : categories;
  const isPoints = series.style === "points";
  const labelled = series.labels.some(Boolean) && !(narrow && chart.kind === "scatter");
  const gap = series.label_position === "left" && !isPoints ? "\u00a0".repeat(5) : "";
  const shared = { x, legendgroup: series.name, type: "scatter", connectgaps: true };
  const trace = {
    ...shared, y: series.y, name: literal(series.name), showlegend: isListed(series, narrow),
    hovertext: hoverOf(chart, series), hovertemplate: "%{hovertext}<extra></extra>",
    text: labelled ? series.labels.map((label) => literal(label) + gap) : undefined, textfont: { size: 11, color: INK },
  };
  const distances = (ends) => ends.map((end, at) => end === null ? null : Math.abs(end - series.y[at]));
  const whiskers = {
    visible: series.low.length > 0, array: distances(series.high), arrayminus: distances(series.low),
    color: isPoints ? colour : INK, thickness: 1.2, width: 3,
  };
  if (hasBars(chart)) {
    const marker = { color: series.y.map((_, at) => series.colours[at] ?? colour) };
    const bars = { ...trace, type: "bar", marker, textposition: whiskers.visible ? "inside" : "outside", cliponaxis: false };
    if (whiskers.visible) Object.assign(bars, { insidetextanchor: "start", textfont: { size: 11 } });
    return [chart.kind === "bar" ? { ...bars, orientation: "h", x: series.y, y: x, error_x: whiskers } : { ...bars, error_y: whiskers }];
  }
  const isLone = series.y.filter((y) => y !== null).length === 1;
  Object.assign(trace, {
    mode: (isPoints || isLone ? "markers" : "lines") + (labelled ? "+text" : ""),
    textposition: PLACES[series.label_position],
    line: { color: colour, width: 2, dash: series.style === "dashed" ? "dash" : "solid" },
    marker: { color: colour, size: 8, symbol: MARKERS[series.marker % MARKERS.length], line: { color: "#FFF", width: 0.5 } },
  });
  if (isPoints || isLone || !whiskers.visible) return [{ ...trace, error_y: whiskers }];
  const edge = { ...shared, mode: "lines", line: { width: 0 }, showlegend: false, hoverinfo: "skip" };
  return [{ ...edge, y: series.low }, { ...edge, y: series.high, fill: "tonexty", fillcolor: `${colour}33` }, trace];
}

function axisOf(axis, categories) {
  const common = {
    title: { text: literal(axis.title), standoff: 8, font: { size: 12 } }, automargin: true,
    showline: true, linecolor: RULE, gridcolor: GRID, zerolinecolor: RULE,
  };
  if (categories) return { ...common, type: "category", categoryorder: "array", categoryarray: categories, showgrid: false };
  const range = [axis.minimum, axis.maximum].map((end) => end !== null && axis.log ? Math.log10(end) : end);
  const tickformat = axis.number_format.includes("%") ? `${axis.number_format[0] === "+" ? "+" : ""},.4~%` : ",.10~r";
  const decades = axis.log && !range.includes(null) ? range[1] - range[0] : 0;
  return {
    ...common, type: axis.log ? "log" : "linear", tickformat, minorloglabels: "complete",
    autorangeoptions: { minallowed: range[0] ?? undefined, maxallowed: range[1] ?? undefined },
    // A count of ticks, unlike a step between them, still gives numbers after a zoom.
    nticks: decades >= 2 ? Math.min(Math.max(decades + 1, 4), 9) : undefined,
  };
}

function legendLines({ chart, legend }, width) {
  const names = legend ? chart.series.filter((series) => isListed(series, width < NARROW_PIXELS)).map((series) => series.name.length) : [];
  const across = Math.floor((width - 20) / (Math.max(0, ...names) * 6.5 + 50));
  return Math.ceil(names.length / Math.max(1, across));
}

// Plotly would hide the roofs too, and those that the legend does not list would never come back.
function isolate(plot, position) {
  const guides = plot.described.chart.series.filter((series) => series.is_guide);
  const kept = [plot.data[position].legendgroup, ...guides.map((series) => series.name)];
  const others = [...plot.data.keys()].filter((at) => !kept.includes(plot.data[at].legendgroup));
  const isAlone = plot.data[position].visible !== "legendonly" && others.every((at) => plot.data[at].visible === "legendonly");
  Plotly.restyle(plot, { visible: plot.data.map((_, at) => !isAlone && others.includes(at) ? "legendonly" : true) });
  return false;
}

function drawChart(plot) {
  if (plot.layout?.width === plot.clientWidth) return;
  if (!window.Plotly) {
    const library = document.querySelector("script#plotly").text;
    document.head.append(Object.assign(document.createElement("script"), { text: library }));
  }
  const { chart, colours, legend } = plot.described;
  const narrow = plot.clientWidth < NARROW_PIXELS;
  const categories = chart.kind === "scatter" ? null : categoriesOf(chart, plot.clientWidth);
  const [along, values] = [axisOf(chart.x, categories), axisOf(chart.y)];
  if (chart.kind === "line") Object.assign(along, { nticks: Math.floor(plot.clientWidth / 75), tickangle: 0 });
  const sideways = chart.kind === "bar";
  const longestLabel = Math.max(0, ...chart.series.flatMap((series) => sideways ? series.labels : []).map((label) => label.length));
  const layout = {
    width: plot.clientWidth, height: plot.clientHeight, uirevision: true,
    xaxis: sideways ? { ...values, tickangle: 0, nticks: Math.ceil(plot.clientWidth / 150) + 1 } : along,
    yaxis: sideways ? { ...along, autorange: "reversed", dtick: 1, ticklabelstandoff: 4 } : values,
    margin: { l: 50, r: 16 + (sideways ? Math.min(16 + 3 * longestLabel, plot.clientWidth / 6) : 0), t: 24, b: 40 },
    font: { family: getComputedStyle(plot).fontFamily, size: 11, color: MUTED },
    showlegend: legend,
    legend: {
      orientation: "h", xref: "container", x: 0.01, yref: "container", y: 0, yanchor: "bottom",
      traceorder: "normal", maxheight: 0.7, font: { size: 12, color: INK },
    },
    barmode: chart.kind === "stacked" ? "stack" : "group",
    hovermode: chart.kind === "line" ? "x unified" : "closest",
    hoverlabel: { bgcolor: "#FFF", bordercolor: RULE, align: "left", font: { size: 12, color: INK } },
    // A finger on a chart should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    shapes: chart.regions.map(([name, x0, x1], at) => ({
      type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", line: { width: 0 },
      fillcolor: at % 2 ? "#E69F000D" : "#0072B20D",
      label: { text: literal(name), textposition: "bottom center", font: { color: MUTED } },
    })),
  };
  const traces = colours.flatMap((colour, index) => tracesOf(chart, index, colour, categories, narrow));
  const isNew = !plot.data;
  traces.forEach((trace, at) => { trace.visible = plot.data?.[at].visible; });
  Plotly.react(plot, traces, layout, {
    displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]], toImageButtonOptions: { filename: "chart", scale: 2 },
  });
  if (isNew) plot.on("plotly_legenddoubleclick", ({ curveNumber }) => isolate(plot, curveNumber));
}

const plots = [...document.querySelectorAll(".plot")];
const near = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) setTimeout(drawChart, 0, entry.target);
}, { rootMargin: "400px" });

// Every chart has its height before it is drawn, so that the page does not move.
function arrangeCharts() {
  near.disconnect();
  for (const [plot, width] of plots.map((plot) => [plot, plot.clientWidth])) {
    const { chart } = plot.described ??= JSON.parse(plot.nextElementSibling.text);
    const bars = chart.kind === "bar" ? 80 + chart.categories.length * Math.max(width < NARROW_PIXELS ? 30 : 0, 12 + 9 * chart.series.length) : 0;
    const wanted = (Number(plot.parentElement.dataset.height) - 20) * (plot.closest(".printing") ? PRINTED_HEIGHT : 1);
    const height = Math.max(bars, Math.min(wanted, width));
    plot.style.height = `${height + LINE_PIXELS * legendLines(plot.described, width)}px`;
    // Plotly's source is the last thing in the file.
    if (document.readyState !== "loading") near.observe(plot);
  }
}

arrangeCharts();
addEventListener("DOMContentLoaded", arrangeCharts);
addEventListener("resize", arrangeCharts);
