// Suggested tags: select the wrong ones, and one key gives the tag to the others that were on screen.
import { element } from "./dom.js";
import { decide, drain } from "./grid/decisions.js";
import { Feed, followFilters, pagesAt } from "./grid/feed.js";
import { bindActions, openGrid } from "./grid/screen.js";
import { byId, counted, percent } from "./grid/setup.js";
import { toast } from "./toast.js";

const grid = openGrid({ caption });
const feed = new Feed(grid, { draining: true });
const form = byId("filters");
const tagField = form.elements.tag;
let tag;

function caption(tile) {
  const verdict = grid.selected.has(tile.id) ? element("strong", {}, "✕ reject") : `${tag}?`;
  return [verdict, element("span", { className: "muted" }, percent(tile.tag_confidence))];
}

function page() {
  const tiles = grid.tiles.filter((tile) => grid.selected.has(tile.id) || grid.hasSeen(tile));
  const ids = (isWrong) => tiles.map(({ id }) => id).filter((id) => grid.selected.has(id) === isWrong);
  return { tiles, accepted: ids(false), rejected: ids(true) };
}

function savePage() {
  const { tiles, accepted, rejected } = page();
  if (!tiles.length) return toast("Only tiles that have been on screen can be accepted.");
  let putBack;
  decide("tag-review/", { tag, accepted, rejected }, {
    text: `${tag}: accepted ${accepted.length}, rejected ${rejected.length}`,
    why: "somebody decided meanwhile",
    revert(entry) {
      putBack(entry);
      grid.select(rejected.filter((id) => grid.has({ id })));
    },
  });
  putBack = drain(feed, tiles);
  grid.moveTo(grid.tiles[0]);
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

grid.addEventListener("change", () => {
  const { tiles, accepted, rejected } = page();
  byId("save-text").textContent = `Accept ${accepted.length}${rejected.length ? `, reject ${rejected.length}` : ""}`;
  byId("save").disabled = !tiles.length;
  byId("count").textContent = feed.total === null ? "" : `${counted(Math.max(feed.total, grid.tiles.length), "suggestion")} left`;
});
bindActions([
  { id: "reject", keys: ["x"], text: "Reject this tile, or take that back", run: () => grid.cursor && grid.toggle(grid.cursor) },
  { id: "save", keys: ["Enter"], text: "Save the page: selected tiles are wrong, the others seen are right", run: savePage },
  { keys: ["Escape"], text: "Select none", run: () => grid.selectNone() },
  { id: "next-tag", keys: ["n"], text: "The next tag", run: nextTag },
]);
