import { api } from "./api.js";
import { bindBulk } from "./grid/bulk.js";
import { Feed, followFilters, pagesAt } from "./grid/feed.js";
import { bindActions, openGrid } from "./grid/screen.js";
import { byId, counted, describe } from "./grid/setup.js";

const grid = openGrid({ caption: (tile) => describe(tile, tile.cosine?.toFixed(2)) });
const feed = new Feed(grid);
const form = byId("filters");
let filters;

const applyFilters = followFilters(form, (query) => {
  filters = query;
  byId("unlike").hidden = !query.has("like");
  form.elements.order.hidden = query.has("like");
  feed.open(pagesAt(`gallery/?${query}`));
});

byId("unlike").onclick = () => {
  form.elements.like.value = "";
  applyFilters();
};
grid.addEventListener("change", () => (byId("count").textContent = feed.total === null ? "" : counted(feed.total, "image")));
bindBulk(grid, { allIds: async () => (await api(`gallery/ids/?${filters}`)).results });
bindActions([{ keys: ["f"], text: "Filters", run: () => form.elements.image_class.focus() }]);
