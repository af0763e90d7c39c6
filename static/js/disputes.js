// Likely mistakes: one key keeps a label or changes it.
import { chip } from "./dom.js";
import { decideAndDrain } from "./grid/decisions.js";
import { Feed, pagesAt } from "./grid/feed.js";
import { bindClasses, openGrid } from "./grid/screen.js";
import { guess } from "./grid/setup.js";
import { bindActions } from "./keys.js";
import { toast } from "./toast.js";
import { counted, grouped } from "./words.js";

const caption = ({ label, dispute }) => [chip(label), "or", guess(dispute.likeliest)];
const grid = openGrid({ caption, clickSelects: false, evidence: true });
const feed = new Feed(grid, { draining: true, count: (total) => `${grouped(total)} left` });

function rule(classOf) {
  const tiles = grid.chosen;
  if (!tiles.length) return;
  if (!grid.selected.size && !grid.hasSeen(tiles[0])) return toast("This image has not been on screen yet.");
  const rulings = tiles.map((tile) => ({ image: tile.id, label_id: tile.dispute.label_id, label: classOf(tile).id }));
  const kept = tiles.filter((tile) => classOf(tile).id === tile.label.id).length;
  const parts = [kept && `${counted(kept, "label")} kept`, tiles.length > kept && `${counted(tiles.length - kept, "label")} changed`];
  decideAndDrain(feed, tiles, "disputes/", { rulings }, {
    text: parts.filter(Boolean).join(", "),
    why: "somebody gave a new label meanwhile",
  });
  grid.moveTo(grid.cursor);
}

bindActions([
  { id: "keep", keys: ["k"], text: "Keep the label", run: () => rule((tile) => tile.label) },
  { id: "change", keys: ["c"], text: "Change it to the model's class", run: () => rule((tile) => tile.dispute.likeliest) },
  { keys: ["Escape"], text: "Select none", run: () => grid.selectNone() },
]);
bindClasses((chosen) => rule(() => chosen));
feed.open(pagesAt("disputes/"));
