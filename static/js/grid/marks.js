// A page of suggestions under review. A selected tile is marked wrong, and the others that were seen are right.
// The tab keeps its marks until they are saved, so they outlast a reload and a change of filters.
import { byId } from "../dom.js";
import { toast } from "../toast.js";
import { counted, grouped } from "../words.js";
import { decideAndDrain } from "./decisions.js";
import { Feed } from "./feed.js";
import { setup } from "./setup.js";

const STORED_AS = `plumbline.marks.${document.body.dataset.user}.${location.pathname}`;

export class Marks {
  #grid;
  #nameOf;
  #kept = new Map(JSON.parse(sessionStorage.getItem(STORED_AS))); // By name: { correction }, with a class as its id.

  /** `suggestedFor(tile)` is what the tile is asked about. A mark does not carry over to another suggestion. */
  constructor(grid, suggestedFor) {
    this.#grid = grid;
    this.#nameOf = (tile) => `${tile.id} ${suggestedFor(tile)}`;
    this.feed = new Feed(grid, { draining: true, count: (total) => `${counted(total, "suggestion")} left` });
    grid.addEventListener("added", ({ detail }) => this.#restore(detail));
    grid.addEventListener("selected", ({ detail }) => this.#keep(detail));
    grid.addEventListener("change", () => {
      byId("save-text").textContent = this.#summary(this.page, ["accept", "correct", "reject"]) || "Accept";
      byId("save").disabled = !this.page.length;
    });
  }

  /** A wrong tile is rejected, unless its `correction` is a class. That is undefined until the person has said. */
  isWrong = (tile) => this.#grid.selected.has(tile.id);

  /** The tiles that have a verdict. */
  get page() {
    return this.#grid.tiles.filter((tile) => this.isWrong(tile) || this.#grid.hasSeen(tile));
  }

  /** Post the tiles' verdicts, which `body` holds, and take the tiles away. An undo brings their marks back. */
  save(tiles, path, body, heading = "") {
    if (!tiles.length) return toast("Only tiles that have been on screen can be accepted.");
    const saved = tiles.filter(this.isWrong).map(this.#nameOf).map((name) => [name, this.#kept.get(name)]);
    decideAndDrain(this.feed, tiles, path, body, {
      text: heading + this.#summary(tiles, ["accepted", "corrected", "rejected"]),
      why: "somebody decided meanwhile",
      returned: () => this.#store(saved),
    });
    this.#store(saved.map(([name]) => [name, null]));
  }

  #summary(tiles, verbs) {
    const wrong = tiles.filter(this.isWrong);
    const corrected = wrong.filter((tile) => tile.correction).length;
    const counts = [tiles.length - wrong.length, corrected, wrong.length - corrected];
    const parts = counts.flatMap((count, index) => (count ? [`${verbs[index]} ${grouped(count)}`] : []));
    return parts.join(", ").replace(/^./, (letter) => letter.toUpperCase());
  }

  #restore(tiles) {
    const marked = tiles.filter((tile) => this.#kept.has(this.#nameOf(tile)));
    for (const tile of marked) {
      const { correction } = this.#kept.get(this.#nameOf(tile));
      tile.correction = correction && setup.classes.find(({ id }) => id === correction);
    }
    if (marked.length) this.#grid.select(marked.map(({ id }) => id));
  }

  #keep(tiles) {
    for (const tile of tiles) if (!this.isWrong(tile)) tile.correction = undefined;
    const markOf = (tile) => this.isWrong(tile) && { correction: tile.correction && tile.correction.id };
    this.#store(tiles.map((tile) => [this.#nameOf(tile), markOf(tile)]));
  }

  /** Each change is a name and its mark, or no mark. */
  #store(changes) {
    for (const [name, mark] of changes) mark ? this.#kept.set(name, mark) : this.#kept.delete(name);
    sessionStorage.setItem(STORED_AS, JSON.stringify([...this.#kept]));
  }
}
