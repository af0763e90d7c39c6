// Suggested tags: select the wrong ones, and one key gives the tag to the others that were on screen.
import { byId, element } from "./dom.js";
import { pagesAt } from "./grid/feed.js";
import { followFilters } from "./grid/filters.js";
import { Marks } from "./grid/marks.js";
import { openGrid } from "./grid/screen.js";
import { aside } from "./grid/setup.js";
import { bindActions } from "./keys.js";
import { percent } from "./words.js";

const grid = openGrid({ caption });
const marks = new Marks(grid, () => tag);
const { feed, isWrong } = marks;
const form = byId("filters");
const tagField = form.elements.tag;
let tag;

function caption(tile) {
  return [isWrong(tile) ? element("strong", {}, "✕ reject") : `${tag}?`, aside(percent(tile.tag_confidence))];
}

function savePage() {
  const tiles = marks.page;
  const ids = (wrong) => tiles.filter((tile) => isWrong(tile) === wrong).map(({ id }) => id);
  marks.save(tiles, "tag-review/", { tag, accepted: ids(false), rejected: ids(true) }, `${tag}: `);
  if (tiles.length) grid.moveTo(grid.tiles[0]);
}

function nextTag() {
  tagField.selectedIndex = (tagField.selectedIndex + 1) % tagField.length;
  applyFilters();
}

const applyFilters = followFilters(form, (query) => {
  tag = query.get("tag");
  if (tag) byId("question").textContent = `Do these all show “${tag}”?`;
  feed.open(tag && pagesAt(`tag-review/?${query}`));
});

bindActions([
  { id: "reject", keys: ["x"], text: "Reject this tile, or take that back", run: () => marks.mark(grid.pointedAt(), null, isWrong) },
  { id: "save", keys: ["Enter"], text: "Save the page: selected tiles are wrong, the others seen are right", run: savePage },
  { keys: ["Escape"], text: "Select none", run: () => grid.selectNone() },
  { id: "next-tag", keys: ["n"], text: "The next tag", run: nextTag },
]);
