// Rectangles on a picture, as { left, top, right, bottom } in fractions of it, by pointer and by key.
import { bindKeys } from "./keys.js";

export const EDGES = ["left", "top", "right", "bottom"];
const STEP = 0.01;
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

export const clamp = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
export const shortestSide = ({ left, top, right, bottom }) => Math.min(right - left, bottom - top);

export function place(node, { left, top, right, bottom }) {
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  return node;
}

export function moved({ left, top, right, bottom }, across, down) {
  const [x, y] = [clamp(across, -left, 1 - right), clamp(down, -top, 1 - bottom)];
  return { left: left + x, top: top + y, right: right + x, bottom: bottom + y };
}

export const between = ([x1, y1], [x2, y2]) => ({
  left: Math.min(x1, x2), top: Math.min(y1, y2), right: Math.max(x1, x2), bottom: Math.max(y1, y2),
});

export function pointOn(canvas, { clientX, clientY }) {
  const { x, y, width, height } = canvas.getBoundingClientRect();
  return [clamp((clientX - x) / width), clamp((clientY - y) / height)];
}

/** Give the canvas the shape of each picture that `frame` loads. */
export function fitTo(canvas, frame) {
  const fit = () => frame.naturalHeight && canvas.style.setProperty("--aspect", frame.naturalWidth / frame.naturalHeight);
  frame.addEventListener("load", fit);
  fit();
}

/** `change(alter)` applies `alter` to the rectangle that the keys are for. */
export function bindArrows(noun, change) {
  const arrows = Object.keys(ARROWS);
  const resized = (old, across, down) => ({ ...old, right: clamp(old.right + across), bottom: clamp(old.bottom + down) });
  const by = (alter) => ({ key }) => change((old) => alter(old, ...ARROWS[key]));
  bindKeys([
    { keys: arrows, repeats: true, text: `Move ${noun}`, run: by(moved) },
    { keys: arrows.map((key) => `Shift+${key}`), repeats: true, text: "Resize it", run: by(resized) },
  ]);
}
