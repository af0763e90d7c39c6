// Labelling and tagging a selection, in the gallery, on the map and among the suspect images.
import { byId } from "../dom.js";
import { bindActions } from "../keys.js";
import { toast } from "../toast.js";
import { counted, grouped } from "../words.js";
import { decide } from "./decisions.js";
import { tilesOf } from "./feed.js";
import { bindClasses } from "./screen.js";

const MOST_IMAGES = 100_000;
const TILES_A_REQUEST = 500;

/** `allIds()` gives every image that the grid would list. `afterwards()` runs when labels may have changed. */
export function bindBulk(feed, { allIds, all = "all, loaded or not", afterwards = () => {} }) {
  const { grid } = feed;
  const tag = byId("tag-name");
  let selecting = null; // A key pressed just after "select all" waits for it, and does nothing if that fails.

  async function refreshTiles(ids) {
    const changed = new Set(ids);
    const loaded = grid.tiles.map(({ id }) => id).filter((id) => changed.has(id));
    while (loaded.length) grid.update(await tilesOf(loaded.splice(0, TILES_A_REQUEST)));
  }

  async function withChosen(act) {
    if (selecting && !(await selecting)) return;
    const images = grid.selected.size ? [...grid.selected] : grid.chosen.map(({ id }) => id);
    if (!images.length) toast("Select some images first.");
    else if (images.length > MOST_IMAGES) toast(`At most ${counted(MOST_IMAGES, "image")} can be changed at once.`, "error");
    else act(images, counted(images.length, "image"));
  }

  const label = (chosen) =>
    withChosen((images, count) => {
      decide("bulk/", { images, label: chosen.id, replace: byId("replace").checked }, {
        text: `${count} labelled ${chosen.name}`,
        why: "a person gave another class. Tick “Replace” to change that",
        refresh: () => Promise.allSettled([refreshTiles(images), afterwards()]),
      });
      grid.selectNone();
    });

  function changeTag(remove) {
    const name = tag.value.trim();
    if (!name) return tag.focus();
    withChosen((images, count) => {
      decide("tags/", { images, tag: name, remove }, { text: remove ? `${name} taken off ${count}` : `${count} tagged ${name}` });
    });
    grid.root.focus();
  }

  /** Whether they are selected. If the filters change meanwhile, the ids are of images that are no longer listed. */
  async function selectListed() {
    const { opened } = feed;
    try {
      const ids = await allIds();
      if (feed.opened !== opened) throw new Error("Nothing was selected, because the filters changed.");
      grid.select(ids);
      return true;
    } catch (error) {
      toast(error.message, "error");
      return false;
    }
  }

  async function selectAll() {
    const mine = (selecting = selectListed());
    await mine;
    if (selecting === mine) selecting = null;
  }

  bindClasses(label, "Give the selected images the class");
  bindActions([
    { id: "select-all", keys: ["a", "Ctrl+a"], text: `Select ${all}`, run: selectAll },
    { id: "select-none", keys: ["Escape"], text: "Select none", run: () => grid.selectNone() },
    { keys: ["t"], text: "Type a tag: Enter adds it, Shift+Enter takes it off", run: () => tag.select() },
  ]);
  byId("add-tag").onclick = () => changeTag(false);
  byId("remove-tag").onclick = () => changeTag(true);
  tag.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && changeTag(event.shiftKey));
  grid.addEventListener("change", () => (byId("selected").textContent = `${grouped(grid.selected.size)} selected`));
}
