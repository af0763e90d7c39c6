// Sends a screen's decisions through the outbox, says what was left alone, and undoes them in turn.
import { byId } from "../dom.js";
import { bindActions } from "../keys.js";
import { send, undo } from "../outbox.js";
import { toast } from "../toast.js";
import { counted } from "../words.js";

const done = [];

/**
 * `why` ends the sentence "3 images were left alone: ". `revert(entry)` puts the screen back after an undo or a
 * refusal, and `refresh()` runs each time that the server has answered.
 */
export function decide(path, body, { text, why, revert = () => {}, refresh = () => {} }) {
  const { key, answer } = send(path, body, text);
  const entry = { key, text, revert, refresh, leftAlone: [] };
  done.push(entry);
  say(`${text}.`);
  answer.then(({ ok, reply }) => {
    entry.leftAlone = reply.left_alone ?? [];
    const count = entry.leftAlone.length;
    if (count) toast(`${counted(count, "image was", "images were")} left alone: ${why}.`, "warning");
    if (!ok && done.includes(entry)) {
      done.splice(done.indexOf(entry), 1);
      say("");
      revert(entry);
    }
    refresh();
  });
}

function undoLast() {
  const entry = done.at(-1);
  if (!entry) return toast("There is nothing to undo.");
  undo(entry.key, `Undo “${entry.text}”`).answer.then(entry.refresh);
  done.pop();
  say(`Undone: ${entry.text}.`);
  entry.revert(entry);
}

function say(text) {
  byId("last").textContent = text;
  byId("undo").disabled = !done.length;
}

/** As `decide`, for tiles that then leave a draining feed. `returned()` runs when they are put back. */
export function decideAndDrain(feed, tiles, path, body, { returned = () => {}, ...words }) {
  const { grid, opened } = feed;
  function revert({ leftAlone }) {
    returned();
    if (feed.opened !== opened) return feed.open(feed.first);
    const back = tiles.filter((tile) => !leftAlone.includes(tile.id) && !grid.has(tile));
    feed.total += back.length;
    grid.add(back, { first: true });
  }
  decide(path, body, { ...words, revert });
  grid.remove(tiles);
  feed.total -= tiles.length;
}

bindActions([{ id: "undo", keys: ["z", "Ctrl+z"], text: "Undo", run: undoLast }]);
