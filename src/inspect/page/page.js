"use strict";
// Only the rows in view exist, so the size of a program hardly matters. Names are only ever set as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ops = data.ops;
const setting = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

const ROW = parseFloat(setting("row"));
const LANES = 14;
const LANE = parseFloat(setting("graph")) / (LANES + 1);
const TINTS = { fp16: "low", bf16: "low", fp32: "wide", fp64: "wide", cast: "cast", other: "other" };
// Magnitudes: the normal numbers of the 16-bit type, and the ends of the scale on which they are drawn.
const LIMITS = ops.some((op) => op.kind === "bf16")
  ? { name: "bf16", least: 1.175e-38, largest: 3.39e38, scale: [1e-45, 1e45], ticks: [1e-30, 1, 1e30] }
  : { name: "fp16", least: 6.104e-5, largest: 65504, scale: [1e-10, 1e8], ticks: [1e-8, 1e-4, 1, 1e4] };
const ERROR_SCALE = [1e-7, 10];
const AXIS_WIDTH = 40;

const view = { shown: ops, chosen: null, filter: null };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function number(value) {
  const size = Math.abs(value);
  if (size === Infinity) return "∞";
  return size === 0 || (size >= 0.01 && size < 1e6) ? String(Number(value.toPrecision(4))) : value.toExponential(1);
}

/** Where a value lies on a logarithmic scale, from 0 to 1. */
function along([low, high], value) {
  return Math.min(1, Math.max(0, Math.log(value / low) / Math.log(high / low)));
}

function linkOps() {
  ops.forEach((op, step) => {
    Object.assign(op, { step, readers: [] });
    op.magnitude = "least" in op ? Math.max(-op.least, op.most) : -1;
    op.added = op.error > op.inherited ? op.error - op.inherited : 0;
    op.words = [op.type, op.reason ?? "", ...[...op.inputs, ...op.outputs].map(([name]) => name)].join(" ").toLowerCase();
  });
  for (const op of ops) {
    op.writers = [...new Set(op.inputs.map(([, , step]) => ops[step]).filter(Boolean))];
    for (const writer of op.writers) writer.readers.push(op);
  }
}

/** Gives each op a lane that its result keeps until its last reader. When all are taken, its edges are not drawn. */
function assignLanes() {
  const busyUntil = new Array(LANES).fill(0);
  for (const op of ops) {
    const isFree = (lane) => busyUntil[lane] <= op.step;
    const own = op.writers.map((writer) => writer.lane).filter(isFree);
    const lane = own.length ? Math.min(...own) : busyUntil.findIndex((_, each) => isFree(each));
    op.lane = lane < 0 ? LANES : lane;
    op.lastRead = lane < 0 ? op.step : Math.max(op.step, op.readers.at(-1)?.step ?? 0);
    if (lane >= 0) busyUntil[lane] = op.lastRead;
  }
}

function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const tints = Object.fromEntries(Object.entries(TINTS).map(([kind, tint]) => [kind, setting(tint)]));
  return { pen, width, height, tints };
}

function drawErrorAxis(pen, width, y) {
  pen.font = "10px system-ui, sans-serif";
  for (const level of [1e-6, 1e-4, 1e-2, 1]) {
    pen.fillStyle = setting("line");
    pen.fillRect(AXIS_WIDTH, y(level), width, 1);
    pen.fillStyle = setting("faint");
    pen.fillText(level.toExponential(0), 4, y(level) + 4);
  }
}

function drawOverview() {
  const { pen, width, height, tints } = prepare(byId("overview"));
  const strip = height - 16;
  const pitch = (width - AXIS_WIDTH) / ops.length;
  const x = (op) => AXIS_WIDTH + op.step * pitch;
  const y = (error) => (strip - 4) * (1 - along(ERROR_SCALE, error));
  const bar = (op, top, bottom) => pen.fillRect(x(op), top, Math.max(pitch - 0.5, 1), bottom - top);
  if (data.measured) drawErrorAxis(pen, width, y);
  pen.fillStyle = setting("measure");
  for (const op of ops) if (op.error > 0) bar(op, y(op.error), strip - 4);
  pen.fillStyle = setting("alarm");
  for (const op of ops) if (op.overflows || op.error === Infinity) bar(op, 0, op.overflows ? strip - 4 : 4);
  for (const op of ops) {
    pen.fillStyle = tints[op.kind];
    pen.fillRect(x(op), strip, pitch, 16);
  }
  pen.fillStyle = setting("ink");
  if (view.chosen) pen.fillRect(x(view.chosen) + pitch / 2 - 0.5, 0, 1, height);
}

function drawEdges(first, count) {
  const canvas = byId("edges");
  canvas.style.top = `${first * ROW}px`;
  canvas.style.height = `${count * ROW}px`;
  const { pen, tints } = prepare(canvas);
  const isWhole = view.shown === ops;
  const x = (op) => ((isWhole ? op.lane : 0) + 0.5) * LANE;
  const y = (row) => (row - first + 0.5) * ROW;
  for (const op of isWhole ? ops.slice(0, first + count) : []) {
    if (op.lastRead < first || op.lane === LANES) continue;
    pen.strokeStyle = tints[op.kind];
    pen.lineWidth = op === view.chosen ? 3 : 1.25;
    pen.beginPath();
    for (const reader of op.readers.filter((each) => each.step > op.step)) {
      pen.moveTo(x(op), y(op.step));
      pen.lineTo(x(op), y(reader.step) - ROW * 0.7);
      pen.quadraticCurveTo(x(op), y(reader.step), x(reader), y(reader.step));
    }
    pen.stroke();
  }
  view.shown.slice(first, first + count).forEach((op, row) => {
    pen.fillStyle = tints[op.kind];
    pen.beginPath();
    if (op.kind === "cast") pen.rect(x(op) - 4, y(first + row) - 4, 8, 8);
    else pen.arc(x(op), y(first + row), 4, 0, 2 * Math.PI);
    pen.fill();
  });
}

function span(className, from, to) {
  const bar = element("i", className);
  bar.style.left = `${100 * from}%`;
  bar.style.width = `${100 * (to - from)}%`;
  return bar;
}

function rangeCell(op) {
  const at = (value) => along(LIMITS.scale, value);
  const cell = element("span", "track", span("fits", at(LIMITS.least), at(LIMITS.largest)));
  if (op.magnitude > 0)
    cell.append(span(op.magnitude > LIMITS.largest ? "alarm" : "", at(op.smallest), at(op.magnitude)));
  return cell;
}

function tickAt(value) {
  const tick = element("small", "", value === 1 ? "1" : value.toExponential(0).replace("+", ""));
  tick.style.left = `${100 * along(LIMITS.scale, value)}%`;
  return tick;
}

function errorCell(op) {
  if (!("error" in op)) return element("span", "");
  const cell = element("span", "track", number(op.error));
  if (op.error > 0) cell.append(span(op.error === Infinity ? "alarm" : "", 0.4, 0.4 + 0.6 * along(ERROR_SCALE, op.error)));
  return cell;
}

function notesOf(op) {
  return [
    op.overflows && element("span", "alarm", `${op.overflows} overflowed `),
    op.reason && element("span", "", `${op.reason} `),
    op.underflows && element("span", "faint", `${op.underflows} underflowed `),
  ].filter(Boolean);
}

function rowOf(op) {
  const row = element(
    "div",
    `row ${op.kind} ${op === view.chosen ? "chosen" : ""}`,
    element("span", ""),
    element("span", "faint", op.block ? `${op.block}:${op.place}` : op.place),
    element("span", "", element("span", "kind", op.kind === "other" ? "" : op.kind), op.type),
    element("span", "faint", op.name),
    rangeCell(op),
    errorCell(op),
    element("span", "", ...notesOf(op)),
  );
  row.onclick = () => choose(op);
  return row;
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("scroller");
  const first = Math.floor(scrollTop / ROW);
  const visible = view.shown.slice(first, first + Math.ceil(clientHeight / ROW) + 1);
  byId("rows").style.top = `${first * ROW}px`;
  byId("rows").replaceChildren(...visible.map(rowOf));
  drawEdges(first, visible.length);
}

function linkTo(op, words) {
  const link = element("button", "", words);
  link.onclick = () => reveal(op);
  return link;
}

function drawDetails(op) {
  const part = (title, lines) => (lines.length ? [element("h3", "", title), ...lines.map((line) => element("p", "", line))] : []);
  const operand = ([name, type, step]) =>
    element("span", "", ops[step] ? linkTo(ops[step], name) : name, element("span", "faint", ` ${type}`));
  const range = () => `${number(op.least)} to ${number(op.most)}`;
  const nearest = () => (op.smallest < Infinity ? [`nearest to zero: ${number(op.smallest)}`] : []);
  byId("details").replaceChildren(
    element("h2", "", op.type),
    element("p", "faint", `block ${op.block}, op ${op.place}, ${op.kind}`),
    ...part("Notes", notesOf(op)),
    ...part("Range", "least" in op ? [range(), ...nearest()] : []),
    ...part("Relative error", "error" in op ? [`${number(op.error)}, after ${number(op.inherited)} in its inputs`] : []),
    ...part("Inputs", op.inputs.map(operand)),
    ...part("Outputs", op.outputs.map(operand)),
    ...part("Read by", op.readers.map((reader) => linkTo(reader, `${reader.type} (op ${reader.place})`))),
  );
}

function choose(op) {
  view.chosen = op;
  drawDetails(op);
  drawOverview();
  drawRows();
}

/** Chooses the op and scrolls to it, giving up a search that hides it. */
function reveal(op) {
  if (!view.shown.includes(op)) {
    byId("search").value = "";
    applyFilter(null);
  }
  const scroller = byId("scroller");
  const top = view.shown.indexOf(op) * ROW;
  if (top < scroller.scrollTop || top + ROW > scroller.scrollTop + scroller.clientHeight)
    scroller.scrollTop = top - scroller.clientHeight / 2;
  choose(op);
}

function applyFilter(filter) {
  const words = byId("search").value.trim().toLowerCase();
  const order = byId("order").value;
  view.filter = filter;
  view.shown = ops;
  if (filter || words || order !== "run")
    view.shown = ops.filter((op) => (!filter || filter.test(op)) && op.words.includes(words));
  if (order !== "run") view.shown.sort((a, b) => (a[order] < b[order]) - (a[order] > b[order]));
  for (const button of byId("filters").children) button.setAttribute("aria-pressed", button === filter?.button);
  byId("shown").textContent = `${view.shown.length} of ${ops.length} ops`;
  byId("sheet").style.height = `${view.shown.length * ROW}px`;
  byId("scroller").scrollTop = 0;
  drawRows();
}

function addFilters() {
  const filters = [
    ...Object.keys(TINTS).map((kind) => ({ label: kind, tint: kind, test: (op) => op.kind === kind })),
    { label: "overflowed", tint: "trouble", test: (op) => op.overflows },
    { label: `beyond ${LIMITS.name}`, tint: "trouble", test: (op) => op.magnitude > LIMITS.largest },
    { label: "underflowed", tint: "other", test: (op) => op.underflows },
  ];
  for (const filter of filters) {
    const count = ops.filter(filter.test).length;
    filter.button = element("button", filter.tint, `${filter.label} ${count}`);
    filter.button.onclick = () => applyFilter(view.filter === filter ? null : filter);
    if (count) byId("filters").append(filter.button);
  }
}

function listen() {
  byId("search").oninput = byId("order").onchange = () => applyFilter(view.filter);
  byId("scroller").onscroll = drawRows;
  byId("scroller").onkeydown = (event) => {
    const next = view.shown[view.shown.indexOf(view.chosen) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    reveal(next);
  };
  byId("overview").onclick = ({ offsetX, target }) => {
    const op = ops[Math.floor((ops.length * (offsetX - AXIS_WIDTH)) / (target.clientWidth - AXIS_WIDTH))];
    if (op) reveal(op);
  };
  const redraw = () => {
    drawOverview();
    drawRows();
  };
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
}

document.title = byId("title").textContent = data.title;
document.body.classList.toggle("unmeasured", !data.measured);
byId("order").hidden = !data.measured;
byId("summary").textContent = data.summary;
byId("overview-title").textContent = data.measured ? "Relative error and precision along the program" : "Precision along the program";
byId("range-heading").append(`magnitudes; ${LIMITS.name} is shaded`, ...LIMITS.ticks.map(tickAt));
linkOps();
assignLanes();
addFilters();
listen();
applyFilter(null);
if (ops.length) reveal(ops.reduce((worst, op) => (op.added > worst.added ? op : worst)));
