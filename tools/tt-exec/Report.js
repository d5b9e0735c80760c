// Draws `launch`, which Report.cpp puts before this. Names reach the page only as text nodes, never as markup.

const { regions, liveRanges, peak, isModelled } = launch;
const workersPerChip = launch.columns * launch.rows;
const chips = launch.mesh[0] * launch.mesh[1];
const total = Math.max(regions.at(-1).end, 1);

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const whole = (value) => Math.round(value).toLocaleString("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const colourOf = (bound) => `var(--${bound || "latency"})`;

function bytes(count) {
  const power = count >= 2 ** 20 ? 2 : count >= 1024 ? 1 : 0;
  return `${Number((count / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB"][power]}`;
}

/** Appends an element. Within a drawing it is SVG, and `tip` becomes its tooltip. */
function add(parent, tag, { tip, ...attributes } = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  if (tip) add(element, "title", {}, tip);
  return element;
}

function replaceDrawing(id, width, height, label) {
  byId(id).replaceChildren();
  return add(byId(id), "svg", { width, height, role: "group", "aria-label": label });
}

for (const [number, region] of regions.entries()) {
  region.number = number;
  region.cycles = Math.max(region.end - region.begin, 0);
  region.title = region.nodes.join(", ") || region.kernel;
  region.tip = `Region ${number}, ${whole(region.cycles)} cycles\n${region.title}`;
  region.nocBytes = sum(region.nocIn);
  region.dramBytes = sum(region.dram);
  region.operations = sum(region.matrix) * peak.matrix + sum(region.vector) * peak.vector;
  region.liveRanges = liveRanges.filter(({ first, last }) => first <= region.place && region.place <= last);
  region.l1Bytes = sum(region.liveRanges.map((each) => each.size));
  // Each worker's part, from 0 to 1. A card counts nothing but time.
  region.load = { "In the kernel": region.inside.map((cycles) => cycles / region.longest) };
  if (isModelled) {
    region.load["Computing"] = region.matrix.map((cycles, i) => (cycles + region.vector[i]) / region.longest);
    region.load["On the NoC"] = region.nocIn.map((n, i) => Math.max(n, region.nocOut[i]) / peak.noc / region.longest);
  }
}
let chosen = regions.reduce((a, b) => (b.cycles > a.cycles ? b : a));

function drawHeader() {
  document.title = `${launch.title}: Tilewright report`;
  byId("title").textContent = launch.title;
  const machine = `${chips > 1 ? `${launch.mesh.join("×")} chips of ` : ""}${workersPerChip} workers`;
  const source = isModelled ? "Cycles are modelled by the simulator" : "Cycles are the card's own";
  byId("subtitle").textContent = `${launch.target}, ${machine}, ${launch.precision}. ${source}.`;
  const least = Math.max(launch.least.matrix, launch.least.vector, launch.least.dramBytes / peak.dram);
  const totals = { cycles: whole(total), regions: regions.length - 1, "of the physical limit": percent(least / total) };
  if (isModelled) {
    totals["over the NoC"] = bytes(sum(regions.map((region) => region.nocBytes)));
    totals["to and from DRAM"] = bytes(sum(regions.map((region) => region.dramBytes)));
  }
  for (const [label, value] of Object.entries(totals)) {
    const item = add(byId("totals"), "div");
    add(item, "b", {}, value);
    item.append(label);
  }
  for (const bound of new Set(regions.map((region) => region.bound).filter(Boolean))) {
    if (!byId("bounds").childElementCount) add(byId("bounds"), "span", {}, "Bound by:");
    const item = add(byId("bounds"), "span");
    add(item, "i", { style: `background: ${colourOf(bound)}` });
    item.append(bound);
  }
}

/** Round values from 0 to `top`, about `count` of them. */
function ticksUpTo(top, count) {
  const unit = 10 ** Math.floor(Math.log10(top / count));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= top / count);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, i) => i * step);
}

const MARGIN = 64;

/** A chart on the timeline's axis. Returns the function that gives a value its height. */
function addChart(svg, x, { title, note, top, height, range, unit = 1, format }) {
  const heading = add(svg, "text", { x: 0, y: top - 10 });
  add(heading, "tspan", { class: "title" }, title);
  add(heading, "tspan", { dx: 12 }, note);
  const y = (value) => top + height * (1 - value / range);
  for (const tick of ticksUpTo(range / unit, 4).map((each) => each * unit)) {
    add(svg, "line", { class: "rule", x1: x(0), x2: x(total), y1: y(tick), y2: y(tick) });
    add(svg, "text", { x: MARGIN - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick));
  }
  return y;
}

function addBox(parent, left, right, top, bottom, attributes) {
  const size = { width: Math.max(right - left, 0.6), height: Math.max(bottom - top, 0) };
  return add(parent, "rect", { x: left, y: top, ...size, ...attributes });
}

function addRegions(svg, x) {
  const group = add(svg, "g", { id: "regions" });
  for (const { begin, end, bound, number, tip, title } of regions) {
    addBox(group, x(begin), x(end) - 0.5, 6, 40, { fill: colourOf(bound), "data-region": number, tip });
    // Nodes of one layer differ at their ends.
    const capacity = Math.floor((x(end) - x(begin) - 6) / 6.8);
    const label = title.length > capacity ? `…${title.slice(1 - capacity)}` : title;
    if (capacity >= 5) add(group, "text", { class: "label", x: x(begin) + 3, y: 27 }, label);
  }
}

function addL1(svg, x) {
  const most = largest(regions.map((region) => region.l1Bytes));
  const note = `FIFOs (grey), weights (purple) and results (blue); at most ${bytes(most)} of ${bytes(launch.l1Bytes)}`;
  const format = (count) => `${count / 1024} KiB`;
  const range = most || launch.l1Bytes;
  const y = addChart(svg, x, { title: "L1 of a worker", note, top: 72, height: 110, range, unit: 1024, format });
  const group = add(svg, "g", { id: "l1" });
  const kindOf = ({ name }) => (/^FIFO/.test(name) ? "fifos" : /^the weights/.test(name) ? "weights" : "results");
  const describe = ({ name, size, address }) => `${bytes(size)} at 0x${address.toString(16)}: ${name}`;
  for (const region of regions) {
    let height = 0;
    for (const kind of ["fifos", "weights", "results"]) {
      const held = region.liveRanges.filter((each) => kindOf(each) === kind).sort((a, b) => b.size - a.size);
      if (!held.length) continue;
      const lines = held.slice(0, 8).map(describe).concat(held.length > 8 ? [`and ${held.length - 8} more`] : []);
      const below = height;
      height += sum(held.map((each) => each.size));
      const look = { fill: colourOf(kind), "data-region": region.number, tip: lines.join("\n") };
      addBox(group, x(region.begin), x(region.end) - 0.5, y(height), y(below), look);
    }
  }
}

function addNoc(svg, x) {
  const rate = (region, count) => count / Math.max(region.cycles, region.longest);
  const range = largest(regions.map((region) => rate(region, Math.max(region.nocBytes, region.dramBytes)))) || 1;
  const note = isModelled
    ? `bytes a cycle into all workers (red), and to and from DRAM (blue; at most ${whole(peak.dram * chips)})`
    : "only the simulator counts it";
  const y = addChart(svg, x, { title: "NoC load", note, top: 216, height: 80, range, format: short });
  const group = add(svg, "g", { id: "noc" });
  for (const region of regions) {
    const bars = [[region.nocBytes, "noc", "into workers"], [region.dramBytes, "dram", "to and from DRAM"]];
    for (const [count, colour, what] of bars.sort((a, b) => b[0] - a[0])) {
      addBox(group, x(region.begin), x(region.end) - 0.5, y(rate(region, count)), y(0), {
        fill: colourOf(colour),
        "data-region": region.number,
        tip: `${bytes(count)} ${what}\n${region.tip}`,
      });
    }
  }
}

let timeAxis;

function drawTimeline() {
  const width = Math.floor(Math.max(byId("timeline").clientWidth, 640) * 2 ** byId("zoom").value);
  const svg = replaceDrawing("timeline", width, 316, "Regions, L1 and NoC load over time");
  timeAxis = (cycles) => MARGIN + ((width - MARGIN - 14) * cycles) / total;
  for (const chart of [addRegions, addL1, addNoc]) chart(svg, timeAxis);
  for (const tick of ticksUpTo(total, width / 110))
    add(svg, "text", { x: timeAxis(tick), y: 311, "text-anchor": "middle" }, tick ? short(tick) : "0 cycles");
  add(svg, "rect", { id: "cursor", class: "cursor", y: 2, height: 296 });
}

/** The column and row of a worker, with its chip in place on the mesh and one cell between chips. */
function cellOf(index) {
  const chip = Math.floor(index / workersPerChip), worker = index % workersPerChip;
  const column = worker % launch.columns, row = Math.floor(worker / launch.columns);
  return {
    x: (chip % launch.mesh[1]) * (launch.columns + 1) + column,
    y: Math.floor(chip / launch.mesh[1]) * (launch.rows + 1) + row,
    name: `Chip ${chip}, worker ${worker} at (${launch.firstWorker[0] + column},${launch.firstWorker[1] + row})`,
  };
}
const lastCell = cellOf(chips * workersPerChip - 1);
const shadeOf = (share) => 0.07 + 0.93 * Math.min(share, 1);

function drawGrids() {
  byId("grid").replaceChildren();
  const loads = Object.entries(chosen.load);
  const across = launch.mesh[1] > 1 ? 1 : loads.length;
  const capacity = Math.floor((byId("grid").clientWidth - 20 * (across - 1)) / across / (lastCell.x + 1));
  const side = Math.max(Math.min(capacity, chips > 2 ? 9 : 23), 4);
  for (const [number, [label, shares]] of loads.entries()) {
    const figure = add(byId("grid"), "div", { class: "faint" });
    const most = largest(shares);
    add(figure, "div", {}, `${label}: up to ${percent(most)}`);
    const svg = add(figure, "svg", { width: side * (lastCell.x + 1), height: side * (lastCell.y + 1) });
    const fill = ["var(--accent)", "var(--vector)", "var(--noc)"][number];
    for (const [index, share] of shares.entries()) {
      const { x, y, name } = cellOf(index);
      const look = { fill, "fill-opacity": shadeOf(share / (most || 1)), tip: `${name}: ${percent(share)}` };
      addBox(svg, side * x, side * (x + 0.9), side * y, side * (y + 0.9), look);
    }
  }
}

function drawRoofline() {
  const width = byId("roofline").clientWidth, height = 272;
  const svg = replaceDrawing("roofline", width, height, "Operations a cycle against operations a byte of DRAM");
  if (!isModelled) return void add(svg, "text", { y: 20 }, "Only the simulator counts operations and bytes.");
  const workers = chips * workersPerChip, bandwidth = chips * peak.dram;
  const roofs = { "matrix units": workers * peak.matrix, "vector units": workers * peak.vector };
  const points = regions.filter((region) => region.operations > 0).sort((a, b) => b.cycles - a.cycles);
  const speedOf = (region) => region.operations / Math.max(region.cycles, region.longest);
  const [left, right] = [-1, 5], top = Math.log10(roofs["matrix units"]) + 0.5;
  const bottom = Math.floor(Math.log10(Math.max(Math.min(100, ...points.map(speedOf)), 0.01)));
  const clamp = (value, low, high) => Math.min(Math.max(Math.log10(value), low), high);
  const x = (intensity) => MARGIN + ((width - MARGIN - 40) * (clamp(intensity, left, right) - left)) / (right - left);
  const y = (speed) => 6 + ((height - 46) * (top - clamp(speed, bottom, top))) / (top - bottom);
  for (let power = left; power <= right; ++power) {
    const place = x(10 ** power), label = power < right ? short(10 ** power) : "no DRAM";
    add(svg, "line", { class: "rule", x1: place, x2: place, y1: 6, y2: y(0) });
    add(svg, "text", { x: place, y: height - 22, "text-anchor": "middle" }, label);
  }
  for (let power = bottom; power < top; ++power) {
    add(svg, "line", { class: "rule", x1: x(0), x2: x(Infinity), y1: y(10 ** power), y2: y(10 ** power) });
    add(svg, "text", { x: MARGIN - 8, y: y(10 ** power) + 4, "text-anchor": "end" }, short(10 ** power));
  }
  const middle = { "text-anchor": "middle" };
  add(svg, "text", { x: width / 2, y: height - 5, ...middle }, "operations issued for each byte of DRAM");
  add(svg, "text", { transform: `translate(12 ${height / 2 - 16}) rotate(-90)`, ...middle }, "operations a cycle");
  const start = Math.max(10 ** left, 10 ** bottom / bandwidth);
  for (const [name, speed] of Object.entries(roofs)) {
    const d = `M${x(start)} ${y(start * bandwidth)} L${x(speed / bandwidth)} ${y(speed)} H${x(Infinity)}`;
    add(svg, "path", { class: "roof", d });
    add(svg, "text", { x: x(Infinity) - 16, y: y(speed) - 5, "text-anchor": "end" }, name);
  }
  add(svg, "text", { x: x(2) - 8, y: y(2 * bandwidth) - 4, "text-anchor": "end" }, "DRAM");
  const slowest = largest(points.map((region) => region.cycles)) || 1;
  for (const region of points) {
    add(svg, "circle", {
      cx: x(region.operations / region.dramBytes),
      cy: y(speedOf(region)),
      r: 2.5 + 8 * Math.sqrt(region.cycles / slowest),
      fill: colourOf(region.bound),
      "fill-opacity": 0.6,
      "data-region": region.number,
      tip: `${short(speedOf(region))} operations a cycle\n${region.tip}`,
    });
  }
}

function addThumbnail(parent, region) {
  const pen = add(parent, "canvas", { width: lastCell.x + 1, height: lastCell.y + 1 }).getContext("2d");
  const shares = region.operations ? region.load["Computing"] : region.load["In the kernel"];
  const most = largest(shares) || 1;
  for (const [index, share] of shares.entries()) {
    const { x, y } = cellOf(index);
    pen.fillStyle = `rgba(42, 116, 208, ${shadeOf(share / most)})`;
    pen.fillRect(x, y, 1, 1);
  }
}

function drawTable() {
  for (const region of regions) {
    const row = (region.row = add(byId("rows"), "tr", { "data-region": region.number }));
    const traffic = [region.nocBytes, region.dramBytes].map((count) => (isModelled ? bytes(count) : ""));
    for (const cell of [region.number, whole(region.cycles), percent(region.cycles / total), percent(region.wait), ...traffic])
      add(row, "td", {}, cell);
    addThumbnail(add(row, "td"), region);
    for (const cell of [region.bound, region.kernel, region.nodes.join(", ")]) add(row, "td", {}, cell);
  }
}

function arrangeTable() {
  const wanted = byId("filter").value.toLowerCase();
  const order = byId("by-cycles").checked ? [...regions].sort((a, b) => b.cycles - a.cycles) : regions;
  for (const region of order) {
    region.row.hidden = !`${region.title} ${region.kernel}`.toLowerCase().includes(wanted);
    byId("rows").append(region.row);
  }
}

function choose(region = chosen) {
  chosen = region;
  byId("region-title").textContent = `Region ${region.number} on the grid`;
  const figures = [region.kernel, `${whole(region.cycles)} cycles`, `${bytes(region.l1Bytes)} of each L1`];
  byId("region-figures").textContent = [...figures, ...(region.bound ? [`bound by ${region.bound}`] : [])].join(" · ");
  byId("region-nodes").textContent = region.title;
  byId("cursor").setAttribute("x", timeAxis(region.begin));
  byId("cursor").setAttribute("width", Math.max(timeAxis(region.end) - timeAxis(region.begin), 1));
  for (const element of document.querySelectorAll("[data-region]"))
    element.classList.toggle("chosen", Number(element.dataset.region) === region.number);
  drawGrids();
}

function redraw() {
  drawTimeline();
  drawRoofline();
  choose();
}

const regionInAddress = () => regions[/^#region-(\d+)$/.exec(location.hash)?.[1]];
const goTo = (number) => regions[number] && location.replace(`#region-${number}`);

drawHeader();
drawTable();
chosen = regionInAddress() ?? chosen;
redraw();
addEventListener("resize", redraw);
addEventListener("hashchange", () => choose(regionInAddress()));
addEventListener("click", (event) => goTo(event.target.closest("[data-region]")?.dataset.region));
addEventListener("keydown", (event) => {
  if (event.target.tagName !== "INPUT" && !event.altKey) goTo(chosen.number + { ArrowLeft: -1, ArrowRight: 1 }[event.key]);
});
byId("zoom").addEventListener("input", () => {
  redraw();
  byId("timeline").scrollLeft = timeAxis(chosen.begin) - byId("timeline").clientWidth / 2;
});
for (const id of ["filter", "by-cycles"]) byId(id).addEventListener("input", arrangeTable);
