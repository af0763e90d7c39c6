// Points on a canvas, with pan, zoom and a lasso. It writes pixels itself, so it is quick with no GPU.
const SIDE = 65_535;
const MARGIN = 0.92;
const MOST_ZOOM = 500;
const RING = 40; // With no lasso, Enter takes what lies this near the crosshair.
const CLICK = 8;
const PAN = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Plot {
  x = [];
  y = [];
  colours = new Uint32Array(); // As ImageData holds them.
  order = new Uint32Array(); // Indexes; the last are drawn on top.
  moving = false; // Dragging pans, where it would draw a lasso.
  #centre = [SIDE / 2, SIDE / 2];
  #zoom = 1;
  #lasso = []; // Corners, in the map's units.
  #image = null;
  #queued = false;
  #crosshair = false;

  /** `onSelect(indexes, adding)` hears of each lasso. */
  constructor(canvas, onSelect) {
    Object.assign(this, { canvas, onSelect, context: canvas.getContext("2d") });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#drag(event));
    canvas.addEventListener("keydown", (event) => this.#press(event));
    canvas.addEventListener("blur", () => ((this.#crosshair = false), this.redraw()));
    const wheel = (event) => {
      event.preventDefault();
      this.zoomBy(2 ** (-event.deltaY / (event.deltaMode ? 10 : 400)), this.#placeOf(event));
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
  }

  /** CSS pixels to a unit of the map. */
  get #scale() {
    return (this.#zoom * MARGIN * Math.min(this.canvas.clientWidth, this.canvas.clientHeight)) / SIDE;
  }

  zoomBy(factor, about = this.#centre) {
    const zoom = Math.min(Math.max(this.#zoom * factor, 0.5), MOST_ZOOM);
    this.#centre = this.#centre.map((centre, axis) => about[axis] + ((centre - about[axis]) * this.#zoom) / zoom);
    this.#zoom = zoom;
    this.redraw();
  }

  showAll() {
    [this.#centre, this.#zoom] = [[SIDE / 2, SIDE / 2], 1];
    this.redraw();
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      const ratio = Math.min(devicePixelRatio, 2);
      this.#drawPoints(ratio);
      this.#drawLasso(ratio);
    });
  }

  #drawPoints(ratio) {
    const { canvas, x, y, colours, order } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * ratio) || 1);
    if (this.#image?.width !== width || this.#image.height !== height) {
      this.#image = new ImageData((canvas.width = width), (canvas.height = height));
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    const scale = this.#scale * ratio;
    const dot = Math.round(ratio * Math.min(Math.max((140 * this.#zoom ** 0.7) / Math.sqrt(x.length), 2), 7));
    const left = (width - dot) / 2 - this.#centre[0] * scale;
    const top = (height - dot) / 2 - this.#centre[1] * scale;
    for (let turn = 0; turn < order.length; turn++) {
      const point = order[turn];
      const column = (x[point] * scale + left) | 0;
      const row = (y[point] * scale + top) | 0;
      if (column < 0 || row < 0 || column > width - dot || row > height - dot) continue;
      const colour = colours[point];
      for (let start = row * width + column, end = start + dot * width; start < end; start += width) {
        for (let at = start; at < start + dot; at++) pixels[at] = colour;
      }
    }
    this.context.putImageData(this.#image, 0, 0);
  }

  #drawLasso(ratio) {
    const { context, canvas } = this;
    const scale = this.#scale;
    context.setTransform(ratio, 0, 0, ratio, canvas.width / 2, canvas.height / 2);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 });
    context.beginPath();
    for (const [x, y] of this.#lasso) context.lineTo((x - this.#centre[0]) * scale, (y - this.#centre[1]) * scale);
    if (this.#crosshair) context.lineTo(0, 0);
    context.closePath();
    if (this.#crosshair) {
      context.rect(-7, 0, 14, 0);
      context.rect(0, -7, 0, 14);
      context.moveTo(RING, 0);
      if (!this.#lasso.length) context.arc(0, 0, RING, 0, 2 * Math.PI);
    }
    context.stroke();
  }

  #placeOf({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const [x, y] = this.#centre;
    return [x + (clientX - left - width / 2) / this.#scale, y + (clientY - top - height / 2) / this.#scale];
  }

  #drag(down) {
    if (!down.isPrimary || down.button === 2) return;
    const { canvas } = this;
    const [start, pans] = [this.#placeOf(down), this.moving || down.button === 1 || down.altKey];
    let farthest = 0;
    [this.#lasso, this.#crosshair] = [[], false];
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      if (!event.isPrimary) return;
      const place = this.#placeOf(event);
      farthest = Math.max(farthest, Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY));
      if (pans) this.#centre = this.#centre.map((centre, axis) => centre + start[axis] - place[axis]);
      else this.#lasso.push(...(this.#lasso.length ? [] : [start]), place);
      this.redraw();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      if (event.type === "pointerup" && farthest < CLICK) this.onSelect(this.#around(start, CLICK), down.shiftKey);
      else if (event.type === "pointerup" && !pans) this.onSelect(this.#within(this.#lasso), down.shiftKey);
      this.#lasso = [];
      this.redraw();
    };
  }

  #press(event) {
    const { key, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (PAN[key]) this.#centre = this.#centre.map((centre, axis) => centre + (PAN[key][axis] * (shiftKey ? 100 : 20)) / this.#scale);
    else if (["+", "=", "-"].includes(key)) this.zoomBy(key === "-" ? 1 / 1.5 : 1.5);
    else if (key === "Home") this.showAll();
    else if (key === " ") this.#lasso.push(this.#centre);
    else if (key === "Escape" && this.#lasso.length) this.#lasso = [];
    else if (key === "Enter") {
      const corners = [...this.#lasso.splice(0), this.#centre];
      this.onSelect(corners.length > 2 ? this.#within(corners) : this.#around(this.#centre, RING), shiftKey);
    } else return;
    event.preventDefault();
    this.#crosshair = true;
    this.redraw();
  }

  #indexesWhere(test) {
    const found = [];
    for (let point = 0; point < this.x.length; point++) if (test(this.x[point], this.y[point])) found.push(point);
    return found;
  }

  #around([centreX, centreY], radius) {
    const reach = radius / this.#scale;
    return this.#indexesWhere((x, y) => (x - centreX) ** 2 + (y - centreY) ** 2 <= reach ** 2);
  }

  /** By the even-odd rule. Edges are sorted into horizontal bands, so that a point meets few of them. */
  #within(corners) {
    const heights = corners.map(([, y]) => y);
    const [top, bottom] = [Math.min(...heights), Math.max(...heights)];
    const bandOf = (y) => Math.floor(((y - top) / (bottom - top || 1)) * 255);
    const bands = Array.from({ length: 256 }, () => []);
    corners.forEach(([x1, y1], index) => {
      const [x2, y2] = corners.at(index - 1);
      for (let band = bandOf(Math.min(y1, y2)); band <= bandOf(Math.max(y1, y2)); band++) bands[band].push({ x1, y1, x2, y2 });
    });
    return this.#indexesWhere((x, y) => {
      let inside = false;
      if (y < top || y > bottom) return false;
      for (const { x1, y1, x2, y2 } of bands[bandOf(y)]) {
        if (y1 > y !== y2 > y && x < x1 + ((y - y1) / (y2 - y1)) * (x2 - x1)) inside = !inside;
      }
      return inside;
    });
  }
}
