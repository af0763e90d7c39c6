// The tile grid of every reviewer's screen: tiles, their pictures, a cursor and a selection.
import { element } from "../dom.js";
import { toast } from "../toast.js";
import { describe } from "./setup.js";
import { SHEET, framingOf, loadSheet } from "./sheets.js";
import { Sight } from "./sight.js";

const LOADED_AT_ONCE = 100; // Those beyond load as they come near the screen.

function refuse(reason) {
  toast(reason);
  return [];
}

/**
 * Fires "change", once a task, when the tiles, the cursor, the selection or what was seen has changed.
 * Fires "added" and "selected" at once, with the tiles that came, or that were selected or let go, as `detail`.
 */
export class TileGrid extends EventTarget {
  tiles = [];
  selected = new Set(); // Image ids. It may hold some whose tiles are not loaded.
  cursor = null; // A tile.
  caption;
  #cells = new Map(); // By image id: { tile, node, picture, request }.
  #anchor = null; // Where a range starts.
  #ranged = []; // The ids that the range added, which it gives back if it shrinks.
  #spared = null; // The tile under the cursor when the selection last changed, until the cursor is moved.
  #view = { size: 220, crop: false };
  #framing = null;
  #near;
  #sight;
  #announcing = false;

  constructor(root, { caption = (tile) => describe(tile), clickSelects = true } = {}) {
    super();
    Object.assign(this, { root, caption });
    this.#sight = new Sight(root, () => this.#changed());
    const approach = (entries) =>
      entries.forEach(({ target, isIntersecting }) => isIntersecting && this.#load(this.#tileOf(target)));
    this.#near = new IntersectionObserver(approach, { root, rootMargin: "250%" });
    new ResizeObserver(() => this.#endPage()).observe(root);
    root.addEventListener("click", (event) => {
      const tile = this.#tileOf(event.target.closest(".tile"));
      if (!tile) return;
      this.moveTo(tile, { extend: event.shiftKey, scroll: false });
      if (event.target.closest(".opener")) this.dispatchEvent(new Event("open"));
      else if (!event.shiftKey && (clickSelects || event.ctrlKey || event.metaKey)) this.toggle(tile);
    });
  }

  has = (tile) => this.#cells.has(tile.id);
  hasSeen = (tile) => this.#sight.hasSeen(this.#cells.get(tile.id).node);
  nodeOf = (tile) => this.#cells.get(tile.id).node;

  /** Whether its middle is in view at this instant. */
  isOnScreen(tile) {
    const [own, view] = [this.nodeOf(tile), this.root].map((node) => node.getBoundingClientRect());
    const [x, y] = [own.left + own.width / 2, own.top + own.height / 2];
    return x > view.left && x < view.right && y > view.top && y < view.bottom;
  }

  /** The tile under the cursor, as a list. If it has been scrolled away, the list is empty and the person is told. */
  pointedAt() {
    if (!this.cursor) return [];
    return this.isOnScreen(this.cursor) ? [this.cursor] : refuse("The cursor is off screen. Choose a tile first.");
  }

  /**
   * The ids that a key may decide: the selection, or else the tile under the cursor. That tile must have been seen,
   * and be one that the person went to, since leaving a tile out of a selection also puts the cursor on it.
   */
  chosenIds() {
    if (this.selected.size) return [...this.selected];
    if (!this.cursor || this.cursor === this.#spared) return refuse("Select some images first, or move to one.");
    const tiles = this.pointedAt();
    return tiles.every(this.hasSeen) ? tiles.map(({ id }) => id) : refuse("This image has not been on screen yet.");
  }

  /** After an undo, aim the next key at the same images, in view. They were `selected`, or else under the cursor. */
  reselect(ids, selected = true) {
    const wanted = new Set(ids);
    const tiles = this.tiles.filter(({ id }) => wanted.has(id));
    this.selectNone();
    if (tiles.length && !(selected && tiles.some((tile) => this.isOnScreen(tile)))) this.moveTo(tiles[0]);
    if (selected) this.select(ids);
  }

  showCursor() {
    if (this.cursor) this.nodeOf(this.cursor).scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  get columns() {
    return getComputedStyle(this.root).gridTemplateColumns.split(" ").length;
  }

  /** Resolves when the pictures of the first hundred tiles are decoded. Tiles put `first` begin a new page. */
  add(tiles, { first = false } = {}) {
    const fresh = tiles.filter((tile) => !this.has(tile));
    this.tiles = first ? [...fresh, ...this.tiles] : [...this.tiles, ...fresh];
    const loading = [];
    const nodes = fresh.map((tile) => this.#build(tile));
    if (fresh.length && !this.#framing) this.#frame();
    for (const tile of this.tiles.slice(0, LOADED_AT_ONCE)) loading.push(this.#load(tile));
    this.root[first ? "prepend" : "append"](...nodes);
    if (first) this.#sight.reset();
    this.dispatchEvent(new CustomEvent("added", { detail: fresh }));
    if (first || !this.cursor) this.moveTo(this.tiles[0], { scroll: first });
    this.#changed();
    return Promise.all(loading);
  }

  remove(tiles) {
    const [place, spared] = [this.tiles.indexOf(this.cursor), this.#spared];
    for (const tile of tiles.filter(this.has)) {
      const node = this.nodeOf(tile);
      this.#near.unobserve(node);
      this.#sight.forget(node);
      node.remove();
      this.#cells.delete(tile.id);
      this.selected.delete(tile.id);
    }
    const following = this.tiles.slice(place).find(this.has);
    this.tiles = this.tiles.filter(this.has);
    this.moveTo(following ?? this.tiles.at(-1), { scroll: false });
    this.#spared = spared;
  }

  clear() {
    this.remove(this.tiles);
    this.selected.clear();
    this.#framing = null;
    this.root.scrollTo(0, 0);
  }

  /** Take in newer facts about tiles, or show them again after something that `caption` reads has changed. */
  update(tiles) {
    for (const tile of tiles.filter(this.has)) this.#paint(Object.assign(this.#cells.get(tile.id).tile, tile));
    this.#changed();
  }

  /** `size` is the least length of a picture's longer side; `crop` shows the region. */
  setView(view) {
    this.#view = view;
    if (!this.tiles.length) return;
    const [before, { scrollHeight }] = [JSON.stringify(this.#framing), this.root];
    this.#frame();
    if (this.root.scrollHeight > scrollHeight) this.#endPage();
    if (JSON.stringify(this.#framing) === before) return;
    for (const cell of this.#cells.values()) {
      cell.request = null;
      cell.node.classList.remove("loaded");
      this.#sight.loaded(cell.node, false);
      this.#near.unobserve(cell.node);
      this.#near.observe(cell.node);
    }
  }

  moveTo(tile, { extend = false, scroll = true } = {}) {
    this.root.querySelector(".cursor")?.classList.remove("cursor");
    [this.cursor, this.#spared] = [tile ?? null, null];
    if (tile) {
      const node = this.nodeOf(tile);
      node.classList.add("cursor");
      this.root.setAttribute("aria-activedescendant", node.id);
      if (scroll) this.showCursor();
    } else this.root.removeAttribute("aria-activedescendant");
    if (extend && this.#anchor) this.#extendRange();
    else [this.#anchor, this.#ranged] = [this.cursor, []];
    this.#changed();
  }

  toggle(tile) {
    this.select([tile.id], !this.selected.has(tile.id));
  }

  select(ids, selected = true) {
    for (const id of ids) this.selected[selected ? "add" : "delete"](id);
    this.#spared = this.cursor;
    const tiles = ids.flatMap((id) => this.#cells.get(id)?.tile ?? []);
    for (const tile of tiles) this.#paint(tile);
    this.dispatchEvent(new CustomEvent("selected", { detail: tiles }));
    this.#changed();
  }

  selectNone() {
    this.select([...this.selected], false);
  }

  /** Tiles that a new layout has pushed below the screen are no part of the page that the person looks at. */
  #endPage() {
    const { bottom } = this.root.getBoundingClientRect();
    this.#sight.reset((node) => this.#sight.hasSeen(node) && node.getBoundingClientRect().bottom > bottom);
    this.#changed();
  }

  #extendRange() {
    const [from, to] = [this.#anchor, this.cursor].map((tile) => this.tiles.indexOf(tile)).sort((a, b) => a - b);
    const [before, range] = [new Set(this.#ranged), new Set(this.tiles.slice(from, to + 1).map(({ id }) => id))];
    this.select(this.#ranged.filter((id) => !range.has(id)), false);
    this.#ranged = [...range].filter((id) => before.has(id) || !this.selected.has(id));
    this.select(this.#ranged);
  }

  #tileOf(node) {
    return this.#cells.get(Number(node?.dataset.id))?.tile;
  }

  #build(tile) {
    const picture = element("img", { alt: tile.path, draggable: false });
    const opener = element("span", { className: "opener", title: "Evidence and history", ariaHidden: "true" }, "i");
    const node = element("div", { className: "tile", id: `tile-${tile.id}`, role: "option", title: tile.path });
    node.dataset.id = tile.id;
    node.append(picture, element("p", { className: "caption" }), opener);
    this.#cells.set(tile.id, { tile, node, picture, request: null });
    this.#paint(tile);
    this.#near.observe(node);
    this.#sight.watch(node);
    return node;
  }

  #paint(tile) {
    const node = this.nodeOf(tile);
    node.ariaSelected = this.selected.has(tile.id);
    node.children[1].replaceChildren(...this.caption(tile));
  }

  #frame() {
    this.#framing = framingOf(this.tiles.slice(0, LOADED_AT_ONCE), this.#view);
    const { width, height } = this.#framing;
    this.root.style.setProperty("--shape", `${width} / ${height}`);
    this.root.style.setProperty("--tile", `${this.#view.size * Math.min(width / height, 1)}px`);
  }

  /** Ask for this tile's picture, along with those around it that have none. */
  async #load(tile) {
    if (!tile || this.#cells.get(tile.id).request) return;
    const start = SHEET * Math.floor(this.tiles.indexOf(tile) / SHEET);
    const cells = this.tiles.slice(start, start + SHEET).map(({ id }) => this.#cells.get(id)).filter((cell) => !cell.request);
    const request = {};
    for (const cell of cells) cell.request = request;
    const isWanted = () => cells.some((cell) => cell.request === request && this.#cells.get(cell.tile.id) === cell);
    const missing = await loadSheet(new Map(cells.map((cell) => [cell.tile.id, cell.picture])), this.#framing, isWanted);
    if (!isWanted()) return;
    for (const cell of cells) {
      const isMissing = missing.includes(cell.tile.id);
      cell.node.classList.add(isMissing ? "missing" : "loaded");
      this.#sight.loaded(cell.node, !isMissing);
    }
    this.#changed();
  }

  #changed() {
    if (this.#announcing) return;
    this.#announcing = true;
    setTimeout(() => {
      this.#announcing = false;
      this.dispatchEvent(new Event("change"));
    });
  }
}
