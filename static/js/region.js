// Drawing the region. The form's four fields hold it; the box only shows them.
import { byId } from "./dom.js";
import { bindActions } from "./keys.js";
import { EDGES, between, bindArrows, clamp, fitTo, moved, place, pointOn, shortestSide } from "./rectangles.js";

const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };
const SMALLEST = 0.02;

const [form, canvas, box, frame] = ["region-form", "canvas", "box", "frame"].map(byId);
const frames = JSON.parse(byId("frames").textContent);
let shown = 0;

const read = () => Object.fromEntries(EDGES.map((edge) => [edge, clamp(Number(form.elements[edge].value))]));
const isWhole = (region) => EDGES.every((edge) => region[edge] === WHOLE[edge]);

function draw() {
  place(box, read()).classList.toggle("movable", !isWhole(read()));
}

/** A slip of the pointer, too small to be a region, leaves the one that was there. */
function write(region) {
  if (shortestSide(region) < SMALLEST) return;
  for (const edge of EDGES) form.elements[edge].value = Number(clamp(region[edge]).toFixed(3));
  draw();
}

canvas.addEventListener("pointerdown", (down) => {
  if (down.button) return;
  const [before, start, corner] = [read(), pointOn(canvas, down), down.target.dataset.edges];
  const moving = down.target === box && !isWhole(before);
  const anchor = corner
    ? [corner.includes("left") ? before.right : before.left, corner.includes("top") ? before.bottom : before.top]
    : start;
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    const [x, y] = pointOn(canvas, move);
    write(moving ? moved(before, x - start[0], y - start[1]) : between(anchor, [x, y]));
  };
});
canvas.addEventListener("lostpointercapture", () => {
  canvas.onpointermove = null;
  box.focus({ preventScroll: true });
});

const another = () => (frame.src = frames[++shown % frames.length]);
const whole = () => write(WHOLE);

bindArrows("the region", (alter) => write(alter(read())));
bindActions([
  { id: "another", keys: ["n"], text: "Another frame", run: another },
  { id: "whole", keys: ["w"], text: "Whole frame", run: whole },
]);
form.addEventListener("input", draw);
fitTo(canvas, frame);
draw();
