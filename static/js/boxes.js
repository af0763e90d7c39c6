// Rough boxes round an image's defects. Every change is sent through the outbox.
import { byId, element } from "./dom.js";
import { bindButtons } from "./keys.js";
import { send } from "./outbox.js";
import { EDGES, between, bindArrows, fitTo, place, pointOn, shortestSide } from "./rectangles.js";
import { counted } from "./words.js";

const SMALLEST = 0.005;
const MIDDLE = { left: 0.4, top: 0.4, right: 0.6, bottom: 0.6 };

const [canvas, frame, drawn, glow, heat, count] = ["canvas", "frame", "drawn", "glow", "heat", "count"].map(byId);
const stored = JSON.parse(byId("boxes").textContent);
let boxes = stored.map((edges) => Object.fromEntries(EDGES.map((edge, index) => [edge, edges[index]])));
let unsent = false;

function show(shown = boxes) {
  drawn.replaceChildren(...shown.map((box) => place(element("div"), box)));
  count.textContent = counted(shown.length, "box", "boxes");
}

function change(wanted) {
  if (wanted.every((box) => shortestSide(box) >= SMALLEST)) [boxes, unsent] = [wanted, true];
  show();
}

/** Not before a key is let go, since a held arrow changes the box many times. */
function save() {
  if (!unsent) return;
  unsent = false;
  const edges = boxes.map((box) => EDGES.map((edge) => Number(box[edge].toFixed(4))));
  send(`images/${canvas.dataset.image}/boxes/`, { boxes: edges }, `Boxes on ${frame.alt}`);
}

canvas.addEventListener("pointerdown", (down) => {
  if (down.button) return;
  const start = pointOn(canvas, down);
  const dragged = (event) => [...boxes, between(start, pointOn(canvas, event))];
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => show(dragged(move));
  canvas.onpointerup = (up) => (change(dragged(up)), save());
});
canvas.addEventListener("lostpointercapture", () => {
  canvas.onpointermove = canvas.onpointerup = null;
  show();
});

byId("add").onclick = () => (change([...boxes, MIDDLE]), save());
byId("take").onclick = () => boxes.length && (change(boxes.slice(0, -1)), save());
if (heat) heat.onclick = () => (heat.ariaPressed = !(glow.hidden = !glow.hidden));
bindArrows("the last box", (alter) => boxes.length && change([...boxes.slice(0, -1), alter(boxes.at(-1))]));
bindButtons({ add: "a", take: "x", heat: "h", previous: "p", next: "n" });
for (const name of ["keyup", "blur", "pagehide"]) addEventListener(name, save);
fitTo(canvas, frame);
show();
