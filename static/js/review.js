// The review screen: mark the wrong suggestions, and one key accepts the others that were on screen.
import { element } from "./dom.js";
import { decide, drain } from "./grid/decisions.js";
import { Feed, followFilters, pagesAt } from "./grid/feed.js";
import { bindActions, bindClasses, openGrid } from "./grid/screen.js";
import { byId, chip, counted, describe, percent, setup } from "./grid/setup.js";
import { toast } from "./toast.js";

// A selected tile is wrong. It is rejected, unless its `correction` is a class.
const grid = openGrid({ caption });
const feed = new Feed(grid, { draining: true });
const form = byId("filters");
const classField = form.elements.suggested;

function caption(tile) {
  if (!grid.selected.has(tile.id)) return describe(tile);
  const verdict = tile.correction ? ["→", chip(tile.correction)] : [element("strong", {}, "✕ reject")];
  return [...verdict, element("span", { className: "muted" }, percent(tile.confidence))];
}

const isWrong = (tile) => grid.selected.has(tile.id);
const onPage = () => grid.tiles.filter((tile) => isWrong(tile) || grid.hasSeen(tile));

function summary(tiles, words) {
  const wrong = tiles.filter(isWrong);
  const corrected = wrong.filter((tile) => tile.correction).length;
  const counts = [tiles.length - wrong.length, corrected, wrong.length - corrected];
  const parts = counts.flatMap((count, index) => (count ? [`${words[index]} ${count.toLocaleString("en")}`] : []));
  return parts.join(", ").replace(/^./, (letter) => letter.toUpperCase());
}

function save(tiles) {
  if (!tiles.length) return toast("Only tiles that have been on screen can be accepted.");
  const wrong = tiles.filter(isWrong).map(({ id }) => id);
  const verdicts = tiles.map((tile) => ({
    image: tile.id,
    suggested: tile.suggested.id,
    label: isWrong(tile) ? (tile.correction?.id ?? null) : tile.suggested.id,
    confidence: tile.confidence,
  }));
  let putBack;
  decide("review/", { verdicts }, {
    text: summary(tiles, ["accepted", "corrected", "rejected"]),
    why: "somebody decided meanwhile",
    revert(entry) {
      putBack(entry);
      grid.select(wrong.filter((id) => grid.has({ id })));
    },
  });
  putBack = drain(feed, tiles);
}

function savePage() {
  const tiles = onPage();
  save(tiles);
  if (tiles.length) grid.moveTo(grid.tiles[0]);
}

/** Say what the wrong tiles that have no verdict yet really are; if there are none, the one under the cursor. */
function mark(correction) {
  const open = grid.tiles.filter((tile) => isWrong(tile) && tile.correction === undefined);
  for (const tile of open.length ? open : [grid.cursor].filter(Boolean)) {
    const isRight = correction?.id === tile.suggested.id;
    tile.correction = isRight ? undefined : correction;
    grid.select([tile.id], !isRight);
  }
}

function nextClass() {
  const options = [...classField.options];
  const later = [...options.slice(classField.selectedIndex + 1), ...options.slice(0, classField.selectedIndex)];
  classField.value = (later.find((option) => "waiting" in option.dataset) ?? later[0]).value;
  applyFilters();
}

function showCounts() {
  for (const tile of grid.tiles) if (!isWrong(tile)) tile.correction = undefined;
  const page = onPage();
  byId("save-text").textContent = summary(page, ["accept", "correct", "reject"]) || "Accept";
  byId("save").disabled = !page.length;
  const waiting = Math.max(feed.total, grid.tiles.length);
  byId("count").textContent = feed.total === null ? "" : `${counted(waiting, "suggestion")} left`;
}

const applyFilters = followFilters(form, (query) => {
  const shown = setup.classes.find(({ name }) => name === classField.value);
  byId("question").replaceChildren(...(shown ? ["Are these all ", chip({ ...shown, name: `${shown.name}?` })] : ["Suggestions"]));
  feed.open(pagesAt(`review/?${query}`));
});

grid.addEventListener("change", showCounts);
bindClasses(mark, "Correct the selected tiles, or this one, to the class");
bindActions([
  { id: "reject", keys: ["x"], text: "Reject the selected tiles, or this one", run: () => mark(null) },
  { id: "save", keys: ["Enter"], text: "Save the page: selected tiles are wrong, the others seen are right", run: savePage },
  { id: "save-one", keys: ["s"], text: "Save this tile alone", run: () => save(onPage().filter((tile) => tile === grid.cursor)) },
  { keys: ["Ctrl+a"], text: "Select all that were seen", run: () => grid.select(onPage().map(({ id }) => id)) },
  { keys: ["Escape"], text: "Select none", run: () => grid.selectNone() },
  { id: "next-class", keys: ["n"], text: "The next class", run: nextClass },
  { keys: ["f"], text: "Filters", run: () => classField.focus() },
]);
