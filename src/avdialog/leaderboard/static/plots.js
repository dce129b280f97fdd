function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

const chart = (width, height, label, ...children) =>
  shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, children);
const segment = (x1, y1, x2, y2, kind) => shape("line", { x1, y1, x2, y2, class: kind });
const words = (x, y, text, anchor = "middle") => shape("text", { x, y, "text-anchor": anchor }, text);
const hint = (text) => shape("title", {}, text);
const clipped = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

// From values to the stretch between two positions, with round ticks. It always holds 0.
function scale(values, from, to) {
  const known = values.filter((value) => value != null);
  const least = Math.min(0, ...known), most = Math.max(0, ...known) || (least ? 0 : 1);
  const power = 10 ** Math.floor(Math.log10((most - least) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (most - least) / (power * factor) <= 6);
  const first = Math.floor(least / step), last = Math.ceil(most / step - 1e-9);
  const place = (value) => from + ((value / step - first) / (last - first)) * (to - from);
  place.ticks = Array.from({ length: last - first + 1 }, (_, n) => +((first + n) * step).toPrecision(6));
  return place;
}

const upright = (x, top, bottom) =>
  x.ticks.map((tick) => [segment(x(tick), top, x(tick), bottom, "grid"), words(x(tick), bottom + 15, `${tick}`)]);

// `points` are {name, value, low, high, text, hollow}.
function intervalPlot(points, label) {
  const step = 24, bottom = step * points.length + 6;
  const x = scale(points.flatMap((p) => [p.value, p.low, p.high]), 200, 600);
  return chart(620, bottom + 22, label, upright(x, 0, bottom), points.map((p, n) => {
    const y = step * n + 15;
    return shape("g", {}, hint(p.text), words(190, y + 4, clipped(p.name, 28), "end"),
      p.low != null && segment(x(p.low), y, x(p.high), y, "interval"), dot(x(p.value), y, p));
  }));
}

const dot = (cx, cy, point) => shape("circle", { cx, cy, r: 4.5, class: point.hollow ? "dot hollow" : "dot" });

function costPlot(points, label) {
  const x = scale(points.map((p) => p.cost), 44, 600);
  const y = scale(points.flatMap((p) => [p.value, p.low, p.high]), 230, 10);
  const levels = y.ticks.map((t) => [segment(44, y(t), 600, y(t), "grid"), words(36, y(t) + 4, `${t}`, "end")]);
  return chart(620, 252, label, upright(x, 10, 230), levels, points.map((p) => {
    const at = x(p.cost), side = at > 400 ? -1 : 1;
    return shape("g", {}, hint(`${p.text}, $${p.cost.toFixed(2)}`),
      p.low != null && segment(at, y(p.low), at, y(p.high), "interval"), dot(at, y(p.value), p),
      points.length <= 8 && words(at + 9 * side, y(p.value) + 4, clipped(p.name, 24), side > 0 ? "start" : "end"));
  }));
}

// One difference beside zero, where `reach` is the half-width of the strip.
function differenceStrip(row, reach) {
  const x = (value) => 100 + (94 * value) / (reach || 1);
  return chart(200, 18, "The difference and its interval", segment(100, 0, 100, 18, "zero"),
    row.low != null && segment(x(row.low), 9, x(row.high), 9, "interval"),
    dot(x(row.difference), 9, { hollow: !row.different }));
}

function timelinePlot(lanes, seconds) {
  const named = Object.entries(lanes), bottom = 30 * named.length;
  const x = scale([seconds], 50, 605), within = (time) => x(Math.min(time, x.ticks.at(-1)));
  return chart(620, bottom + 22, "When to speak, and when you spoke", upright(x, 0, bottom),
    named.map(([name, spans], n) => [
      words(44, 30 * n + 19, name === "model" ? "you" : name, "end"),
      spans.map((span) => {
        const left = within(span.start), width = Math.max(3, within(span.end) - left);
        return shape("g", {}, hint(span.remark ? `${span.label}: ${span.remark}` : span.label),
          shape("rect", { x: left, y: 30 * n + 4, width, height: 22, rx: 3, class: span.mark }),
          width > 20 && words(left + width / 2, 30 * n + 19, clipped(span.label, Math.floor(width / 5.5))));
      }),
    ]));
}
