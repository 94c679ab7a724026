
// The opening: the verdict, the worst samples with both programs' answers, and the list of all.

const percent = (share) => `${100 * share}%`;

function cellsOf({ width, height, runs }) {
  const cells = new Int32Array(width * height);
  let at = 0;
  for (const [label, length] of runs) cells.fill(label, at, (at += length));
  return cells;
}

/** Class 0 stays clear. Cells that differ from `other` are red, and large enough to be seen. */
function maskLayer(mask, other, [across, down]) {
  const canvas = Object.assign(element("canvas", ""), { width: mask.width, height: mask.height });
  Object.assign(canvas.style, { width: percent(across), height: percent(down) });
  const pen = canvas.getContext("2d");
  const cells = cellsOf(mask);
  const dot = (at, size) => pen.fillRect((at % mask.width) - (size >> 1), Math.floor(at / mask.width) - (size >> 1), size, size);
  cells.forEach((label, at) => {
    if (!label) return;
    pen.fillStyle = `hsl(${60 + ((label * 83) % 240)} 90% 55% / 0.5)`;
    dot(at, 1);
  });
  pen.fillStyle = "#f00";
  if (other) cellsOf(other).forEach((label, at) => label !== cells[at] && dot(at, Math.ceil(mask.width / 120)));
  return canvas;
}

function boxLayer([label, score, left, top, right, bottom], [width, height]) {
  const box = element("b", "", `${label} ${score.toFixed(2)}`);
  const [x, y] = [(value) => percent(value / width), (value) => percent(value / height)];
  Object.assign(box.style, { left: x(left), top: y(top), width: x(right - left), height: y(bottom - top) });
  return box;
}

/** Without a picture, boxes and masks are drawn on a plain ground that holds them. */
function groundFor({ reference }) {
  const reach = (side) => Math.max(1, ...reference.boxes.map((box) => 1.05 * box[side]));
  const size = reference?.mask ? [reference.mask.width, reference.mask.height] : reference?.boxes && [reach(4), reach(5)];
  return size && { size, fed: [1, 1], inBoxUnits: size };
}

function sceneOf(exhibit, answers, other) {
  const ground = exhibit.picture ?? groundFor(exhibit);
  if (!ground) return "";
  const scene = element("div", "scene");
  const [width, height] = ground.size;
  Object.assign(scene.style, { aspectRatio: `${width} / ${height}`, width: `${(260 * width) / height}px` });
  if (ground.url) scene.append(Object.assign(element("img", ""), { src: ground.url, alt: "" }));
  if (answers?.mask?.height) scene.append(maskLayer(answers.mask, other?.mask, ground.fed));
  scene.append(...(answers?.boxes ?? []).map((box) => boxLayer(box, ground.inBoxUnits)));
  return scene;
}

function figureOf(exhibit) {
  const { name, answers, differs } = data.samples[exhibit.rank];
  const side = (own, other) =>
    element("div", "", sceneOf(exhibit, own, other), element("p", other && other.text !== own?.text ? "alarm" : "", own?.text ?? ""));
  const caption = element("figcaption", "", `${name} `, element("span", differs ? "alarm" : "faint", answers));
  return element("figure", "", caption, side(exhibit.reference), side(exhibit.result, exhibit.reference));
}

function sampleRow({ name, answers, differs, error }) {
  const cells = [element("td", "", name), element("td", differs ? "alarm" : "", answers), element("td", "", error ? number(error) : "")];
  return element("tr", "", ...cells);
}

for (const part of ["command", "verdict", "sizes"]) byId(part).textContent = data[part];
byId("verdict").classList.toggle("alarm", data.failed);
const exhibits = (data.exhibits ?? []).filter((exhibit) => exhibit.picture || exhibit.reference);
byId("exhibits").append(...exhibits.map(figureOf));
byId("worst").hidden = !exhibits.length;
for (const sample of data.samples ?? []) byId("samples").append(sampleRow(sample));
byId("each").hidden = !(data.samples?.length > 1);
