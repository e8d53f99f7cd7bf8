// DOM construction, number formatting, and the SVG charts of reports/pfc/charts.py.

const PLOT_BOX = { width: 300, height: 205, left: 56, right: 288, top: 26, bottom: 168 };

// Strings become text nodes, so users' labels are never parsed as markup.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const formatDecimal = (value, digits) => (value === null ? "–" : value.toFixed(digits).replace(/^0\./, "."));
const formatNats = (value) => formatDecimal(value, value >= 1 ? 2 : value >= 0.01 ? 3 : 4);
const formatPercent = (share) => `${Math.round(100 * share)}%`;
const formatCount = (count) => count.toLocaleString("en");

function formatSignificant(value, digits) {
  const magnitude = Math.abs(value);
  const isScientific = magnitude && (magnitude < 1e-3 || magnitude >= 1e5);
  const text = isScientific ? value.toExponential(2) : value.toPrecision(digits);
  return text.replace(/^[^e]+/, Number).replace("e+", "e").replaceAll("-", "−");
}

function computeTicks(low, high, minStep = 0) {
  const targetStep = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(targetStep));
  const step = Math.max(power * [1, 2, 5, 10].find((factor) => power * factor >= targetStep), minStep);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// Returns [fraction of the x range, y] for each vertex of `curve`.
function computeVertices(curve, isHistogram) {
  if (!isHistogram) return curve.map((y, index) => [index / (curve.length - 1), y]);
  const steps = curve.flatMap((y, index) => [[index / curve.length, y], [(index + 1) / curve.length, y]]);
  return [[0, 0], ...steps, [1, 0]];
}

function drawChart(layout, [xMin, xMax], yRange, curves) {
  const { width, height, left, right, top, bottom } = PLOT_BOX;
  const [yMin, yMax] = yRange.map((y) => y / layout.y_scale);
  const scaleFraction = (fraction) => left + (right - left) * fraction;
  const scaleY = (y) => bottom + ((top - bottom) * (y - yMin)) / (yMax - yMin);
  const isHistogram = layout.style === "histogram";
  const center = scaleFraction(0.5);

  const lines = curves.flatMap((curve, index) => {
    if (!curve.length) return [];
    const vertices = computeVertices(curve, isHistogram);
    const color = layout.colors[index];
    return createSvg("polyline", {
      points: vertices.map(([fraction, y]) => `${scaleFraction(fraction)},${scaleY(y / layout.y_scale)}`).join(" "),
      stroke: color, "stroke-width": 1.6, fill: isHistogram ? color : "none", "fill-opacity": 0.1,
    });
  });
  const image = createSvg(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": layout.title },
    createSvg("text", { class: "title", x: center, y: 14 }, layout.title),
    createSvg("text", { x: center, y: height - 6 }, layout.x_label),
    createSvg("text", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }, layout.y_label),
    ...computeTicks(yMin, yMax).flatMap((y) => [
      createSvg("line", { x1: left, x2: right, y1: scaleY(y), y2: scaleY(y) }),
      createSvg("text", { class: "y", x: left - 5, y: scaleY(y) }, formatSignificant(y, 6)),
    ]),
    ...computeTicks(xMin, xMax, layout.style === "profile" ? 1 : 0).map((x) =>
      createSvg("text", { x: scaleFraction((x - xMin) / (xMax - xMin)), y: bottom + 15 }, formatSignificant(x, 6)),
    ),
    ...lines,
  );
  const legend = layout.labels.map((label, index) => createHtml("li", { style: `--color: ${layout.colors[index]}` }, label));
  return createHtml("div", { class: "chart" }, image, createHtml("ul", {}, ...legend));
}
