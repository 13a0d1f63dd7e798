import { call, telling } from "./forms.js";

const $ = selector => document.querySelector(selector);
const canvas = $("canvas"), list = $("#image");
let state, labels, tool, dragged, queue = Promise.resolve();

async function take(answer) {
  const image = Object.assign(new Image(), { src: answer.labels });
  await image.decode();
  const context = new OffscreenCanvas(...answer.size).getContext("2d");
  context.drawImage(image, 0, 0);
  const bytes = context.getImageData(0, 0, ...answer.size).data;
  labels = Uint16Array.from({ length: bytes.length / 4 }, (_, i) => bytes[4 * i] + 256 * bytes[4 * i + 1]);
  state = answer;
  draw();
}

function draw(box) {
  const [width, height] = [canvas.width, canvas.height] = state.size;
  const context = canvas.getContext("2d"), pixels = context.createImageData(width, height);
  const edge = Math.ceil(width / 500);
  labels.forEach((leaf, i) => {
    if (!leaf) return;
    const outline = [-edge, edge, -edge * width, edge * width].some(step => labels[i + step] !== leaf);
    const chosen = leaf === state.leaf;
    pixels.data.set([...(outline && chosen ? [255, 255, 255] : state.colours[leaf % state.colours.length]), outline ? 255 : chosen ? 130 : 80], 4 * i);
  });
  context.putImageData(pixels, 0, 0);
  Object.assign(context, { strokeStyle: "white", lineWidth: edge });
  for (const one of [state.panel, box]) if (one) context.strokeRect(...one);
  canvas.dataset.leaves = state.leaves.length;
}

// One at a time and in order, each on the image that was open when it was asked for.
function step(body, waiting) {
  const key = list.value;
  queue = queue.then(() => telling($("output"), async () => {
    if (waiting) $("output").textContent = waiting;
    const answer = await call(`/api/marking/${key}`, { leaf: state?.leaf, ...body });
    if (key === list.value) await take(answer);
    return `${answer.leaves.length} ${answer.leaves.length === 1 ? "leaf" : "leaves"}${answer.panel ? ", and the panel" : ", no panel"}`;
  }));
}

function open(move) {
  list.selectedIndex = Math.min(Math.max(list.selectedIndex + move, 0), list.length - 1);
  state = undefined;
  canvas.width = 0;
  $("#stage img").src = `/api/marking/${list.value}/picture`;
  history.replaceState(null, "", `#${list.value}`);
  step({ action: "open" });
  step({ action: "encode" }, "Getting ready for clicks…");
}

function choose(name) {
  tool = name;
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
}

function pointOf(event) {
  const frame = canvas.getBoundingClientRect();
  const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
  return shares.map((share, i) => Math.min(Math.max(Math.floor(share * state.size[i]), 0), state.size[i] - 1));
}

function boxTo(point) {
  const box = [0, 1].map(i => Math.min(dragged[i], point[i])).concat([0, 1].map(i => Math.abs(dragged[i] - point[i])));
  return Math.min(box[2], box[3]) * canvas.clientWidth > 8 * state.size[0] ? box : undefined;
}

canvas.onpointerdown = event => {
  dragged = state && pointOf(event);
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = event => dragged && draw(boxTo(pointOf(event)));
canvas.onpointerup = event => {
  if (!dragged) return;
  const point = pointOf(event), box = boxTo(point), action = event.shiftKey ? "include" : event.altKey ? "exclude" : tool;
  dragged = undefined;
  if (action === "select") {
    state.leaf = labels[point[1] * state.size[0] + point[0]] || null;
    draw();
  } else if (action === "panel") {
    if (box) step({ action, box }), choose("add");
  } else {
    step(action === "add" && box ? { action, box } : { action, point });
  }
};

const keys = {
  ArrowLeft: () => open(-1),
  ArrowRight: () => open(1),
  z: () => step({ action: "undo" }),
  Delete: () => step({ action: "remove" }),
  Backspace: () => step({ action: "remove" }),
  g: () => step({ action: "propose" }, "Looking for leaves…"),
};
for (const button of document.querySelectorAll("[data-key]")) {
  if (button.dataset.tool) keys[button.dataset.key] = () => choose(button.dataset.tool);
  button.onclick = keys[button.dataset.key];
}
document.addEventListener("keydown", event => {
  const work = keys[event.key.length > 1 ? event.key : event.key.toLowerCase()];
  if (!work || event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z")) return;
  event.preventDefault();
  work();
});
list.onchange = () => open(0);

choose("add");
telling($("output"), async () => {
  const images = await call("/api/marking");
  if (!images.length) return "The study's captures of leaves have no images yet.";
  list.append(...images.map(image => new Option(image.name + (image.marked ? " ✓" : ""), image.key)));
  list.value = (images.find(image => `#${image.key}` === location.hash) ?? images.find(image => !image.marked) ?? images[0]).key;
  open(0);
});
