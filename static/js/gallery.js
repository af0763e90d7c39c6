// The gallery: find images, and label or tag many at once.
import { api } from "./api.js";
import { byId } from "./dom.js";
import { bindBulk } from "./grid/bulk.js";
import { Feed, pagesAt } from "./grid/feed.js";
import { followFilters } from "./grid/filters.js";
import { openGrid } from "./grid/screen.js";
import { describe } from "./grid/setup.js";
import { bindActions } from "./keys.js";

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
bindBulk(feed, { allIds: async () => (await api(`gallery/ids/?${filters}`)).results });
bindActions([{ keys: ["f"], text: "Filters", run: () => form.elements.image_class.focus() }]);
