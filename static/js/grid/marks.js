// A page of suggestions under review. A selected tile is marked wrong, and the others that were seen are right.
// The tab keeps its marks until they are saved, so they outlast a reload and a change of filters.
import { byId } from "../dom.js";
import { toast } from "../toast.js";
import { counted, grouped } from "../words.js";
import { decideAndDrain, offerUndo } from "./decisions.js";
import { Feed } from "./feed.js";
import { setup } from "./setup.js";

const STORED_AS = `plumbline.marks.${document.body.dataset.user}.${location.pathname}`;

export class Marks {
  #grid;
  #nameOf;
  #kept = new Map(JSON.parse(sessionStorage.getItem(STORED_AS))); // By name: { correction }, with a class as its id.
  #touched = new WeakSet(); // Tiles that the person has marked on this page. Older marks wait until they are seen.

  /** `suggestedFor(tile)` is what the tile is asked about. A mark does not carry over to another suggestion. */
  constructor(grid, suggestedFor) {
    this.#grid = grid;
    this.#nameOf = (tile) => `${tile.id} ${suggestedFor(tile)}`;
    this.feed = new Feed(grid, { draining: true, count: (total) => `${counted(total, "suggestion")} left` });
    grid.addEventListener("added", ({ detail }) => this.#restore(detail));
    grid.addEventListener("selected", ({ detail }) => this.#keep(detail));
    grid.addEventListener("change", () => {
      const { page } = this;
      byId("save-text").textContent = summary(page.map(this.#markOf), ["accept", "correct", "reject"]) || "Accept";
      byId("save").disabled = !page.length;
    });
  }

  /** A wrong tile is rejected, unless its `correction` is a class. That is undefined until the person has said. */
  isWrong = (tile) => this.#grid.selected.has(tile.id);

  /** The tiles that have a verdict. */
  get page() {
    return this.#grid.tiles.filter((tile) => this.#grid.hasSeen(tile) || (this.isWrong(tile) && this.#touched.has(tile)));
  }

  /** Say what tiles are: a class, or null to reject them. Those that pass `isRight` lose their mark. Z takes it back. */
  mark(tiles, correction, isRight) {
    if (!tiles.length) return;
    const before = this.#entries(tiles);
    for (const tile of tiles) {
      tile.correction = correction;
      this.#grid.select([tile.id], !isRight(tile));
    }
    offerUndo(`${counted(tiles.length, "mark")} changed`, () => {
      const names = new Map(before); // A change of filters may have made the tiles anew.
      const shown = this.#grid.tiles.filter((tile) => names.has(this.#nameOf(tile)));
      this.#grid.select(shown.map(({ id }) => id), false);
      this.#bringBack(before, shown);
      if (shown.length) this.#grid.moveTo(shown[0]);
    });
  }

  /** Post the tiles' verdicts, which `body` holds, and take the tiles away. An undo brings their marks back. */
  save(tiles, path, body, heading = "") {
    if (!tiles.length) return toast("Only tiles that have been on screen can be accepted.");
    const saved = this.#entries(tiles);
    const given = new Map(tiles.map((tile) => [tile, this.#markOf(tile)]));
    decideAndDrain(this.feed, tiles, path, body, {
      summary: (some) => heading + summary(some.map((tile) => given.get(tile)), ["accepted", "corrected", "rejected"]),
      why: "somebody decided meanwhile",
      returned: (back) => {
        this.#touched = new WeakSet();
        this.#bringBack(saved, back);
      },
    });
    this.#store(saved.map(([name]) => [name, null]));
  }

  #markOf = (tile) => this.isWrong(tile) && { correction: tile.correction && tile.correction.id };
  #entries = (tiles) => tiles.map((tile) => [this.#nameOf(tile), this.#markOf(tile)]);

  #bringBack(entries, tiles) {
    this.#store(entries);
    this.#restore(tiles);
  }

  #restore(tiles) {
    const marked = tiles.filter((tile) => this.#kept.has(this.#nameOf(tile)));
    for (const tile of marked) {
      const { correction } = this.#kept.get(this.#nameOf(tile));
      tile.correction = correction && setup.classes.find(({ id }) => id === correction);
    }
    const untouched = marked.filter((tile) => !this.#touched.has(tile));
    if (marked.length) this.#grid.select(marked.map(({ id }) => id));
    for (const tile of untouched) this.#touched.delete(tile);
  }

  #keep(tiles) {
    for (const tile of tiles) {
      this.#touched.add(tile);
      if (!this.isWrong(tile)) tile.correction = undefined;
    }
    this.#store(this.#entries(tiles));
  }

  /** Each change is a name and its mark, or no mark. */
  #store(changes) {
    for (const [name, mark] of changes) mark ? this.#kept.set(name, mark) : this.#kept.delete(name);
    sessionStorage.setItem(STORED_AS, JSON.stringify([...this.#kept]));
  }
}

/** `marks` has each tile's mark, or no mark. `verbs` are for the right, the corrected and the rejected. */
function summary(marks, verbs) {
  const wrong = marks.filter(Boolean);
  const corrected = wrong.filter(({ correction }) => correction).length;
  const counts = [marks.length - wrong.length, corrected, wrong.length - corrected];
  const parts = counts.flatMap((count, index) => (count ? [`${verbs[index]} ${grouped(count)}`] : []));
  return parts.join(", ").replace(/^./, (letter) => letter.toUpperCase());
}
