// Sends a screen's decisions through the outbox, says what was left alone, and undoes them in turn.
import { send, undo } from "../outbox.js";
import { toast } from "../toast.js";
import { bindActions } from "./screen.js";
import { byId, counted } from "./setup.js";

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
    if (count) toast(`${counted(count, "image")} ${count === 1 ? "was" : "were"} left alone: ${why}.`, "warning");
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

/** Take decided tiles out of a draining feed. Gives the `revert` that puts them back. */
export function drain(feed, tiles) {
  const opened = feed.opened;
  feed.grid.remove(tiles);
  feed.total -= tiles.length;
  return ({ leftAlone }) => {
    if (feed.opened !== opened) return feed.open(feed.first);
    const back = tiles.filter((tile) => !leftAlone.includes(tile.id) && !feed.grid.has(tile));
    feed.total += back.length;
    feed.grid.add(back, { first: true });
  };
}

bindActions([{ id: "undo", keys: ["z", "Ctrl+z"], text: "Undo", run: undoLast }]);
