// The images with no label that are most like a defect.
import { bindBulk } from "./grid/bulk.js";
import { Feed, pagesAt } from "./grid/feed.js";
import { openGrid } from "./grid/screen.js";

const grid = openGrid({ heat: true });
const feed = new Feed(grid);

bindBulk(feed, { all: "all that were seen", allIds: () => grid.tiles.filter(grid.hasSeen).map(({ id }) => id) });
feed.open(pagesAt("defects/suspects/"));
