// Drawing the region. The form's four fields hold it; the box only shows them.
import { bindKeys } from "./keys.js";

const EDGES = ["left", "top", "right", "bottom"];
const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };
const SMALLEST = 0.02;
const STEP = 0.01;
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

const [form, canvas, box, frame] = ["region-form", "canvas", "box", "frame"].map((id) => document.getElementById(id));
const frames = JSON.parse(document.getElementById("frames").textContent);
let shown = 0;

const clamp = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
const read = () => Object.fromEntries(EDGES.map((edge) => [edge, clamp(Number(form.elements[edge].value))]));
const isWhole = (region) => EDGES.every((edge) => region[edge] === WHOLE[edge]);

function draw() {
  const { left, top, right, bottom } = read();
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  box.classList.toggle("movable", !isWhole(read()));
}

/** A slip of the pointer, too small to be a region, leaves the one that was there. */
function write(region) {
  if (Math.min(region.right - region.left, region.bottom - region.top) < SMALLEST) return;
  for (const edge of EDGES) form.elements[edge].value = Number(clamp(region[edge]).toFixed(3));
  draw();
}

function moved({ left, top, right, bottom }, across, down) {
  const [x, y] = [clamp(across, -left, 1 - right), clamp(down, -top, 1 - bottom)];
  return { left: left + x, top: top + y, right: right + x, bottom: bottom + y };
}

const between = ([x1, y1], [x2, y2]) => ({
  left: Math.min(x1, x2), top: Math.min(y1, y2), right: Math.max(x1, x2), bottom: Math.max(y1, y2),
});

function pointAt({ clientX, clientY }) {
  const { x, y, width, height } = canvas.getBoundingClientRect();
  return [clamp((clientX - x) / width), clamp((clientY - y) / height)];
}

canvas.addEventListener("pointerdown", (down) => {
  if (down.button) return;
  const [before, start, corner] = [read(), pointAt(down), down.target.dataset.edges];
  const moving = down.target === box && !isWhole(before);
  const anchor = corner
    ? [corner.includes("left") ? before.right : before.left, corner.includes("top") ? before.bottom : before.top]
    : start;
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    const [x, y] = pointAt(move);
    write(moving ? moved(before, x - start[0], y - start[1]) : between(anchor, [x, y]));
  };
});
canvas.addEventListener("lostpointercapture", () => {
  canvas.onpointermove = null;
  box.focus({ preventScroll: true });
});

function resize([across, down]) {
  const region = read();
  write({ ...region, right: region.right + across, bottom: region.bottom + down });
}

const another = () => (frame.src = frames[++shown % frames.length]);
const whole = () => write(WHOLE);
const fit = () => frame.naturalHeight && canvas.style.setProperty("--aspect", frame.naturalWidth / frame.naturalHeight);
const arrows = Object.keys(ARROWS);

bindKeys([
  { keys: arrows, repeats: true, text: "Move the region", run: (_, key) => write(moved(read(), ...ARROWS[key])) },
  { keys: arrows.map((key) => `Shift+${key}`), repeats: true, text: "Resize it", run: ({ key }) => resize(ARROWS[key]) },
  { keys: ["n"], text: "Another frame", run: another },
  { keys: ["w"], text: "Whole frame", run: whole },
]);
document.getElementById("another").addEventListener("click", another);
document.getElementById("whole").addEventListener("click", whole);
form.addEventListener("input", draw);
frame.addEventListener("load", fit);
fit();
draw();
