// Sends a screen's decisions through the outbox, reports what the server stored, and undoes them in turn.
import { byId } from "../dom.js";
import { bindActions } from "../keys.js";
import { send, undo } from "../outbox.js";
import { toast } from "../toast.js";
import { counted, grouped } from "../words.js";

const NOTHING = () => {};

let done = []; // What Z takes back, newest last. An entry with no `key` is a mark that has not been saved.
let latest = null; // The entry that the status line is about, so that a late answer does not write over it.

/**
 * `text` says what is asked, and `report({stored, left_alone})` words the server's answer.
 * `why` ends the sentence "That happens where ", about the images that were left alone.
 * `revert(entry)` puts the screen back after an undo or a refusal, and `refresh(entry)` runs after each answer.
 */
export function decide(path, body, { text, why, report, revert = NOTHING, refresh = NOTHING }) {
  const { key, answer } = send(path, body, text);
  const entry = (latest = { key, text, revert, refresh, leftAlone: [], undone: false, stands: true });
  done = [...done.filter((earlier) => earlier.key), entry];
  say(entry, "Saving…");
  answer.then(({ ok, reply }) => {
    if (ok) {
      entry.leftAlone = reply.left_alone;
      entry.text = report(reply);
      if (why && entry.leftAlone.length) explain(entry, why);
      if (!entry.undone) say(entry, `${entry.text}.`);
    } else {
      done = done.filter((other) => other !== entry);
      Object.assign(entry, { refused: true, stands: false });
      say(entry, `Not saved: ${reply.detail}`);
      if (!entry.undone) revert(entry);
    }
    refresh(entry);
  });
}

function explain(entry, why) {
  const count = entry.leftAlone.length;
  entry.text += `; ${grouped(count)} left alone`;
  toast(`${counted(count, "image was", "images were")} left alone. That happens where ${why}.`, "warning");
}

/** Let Z take back a mark, until the next decision is sent. */
export function offerUndo(text, revert) {
  done.push((latest = { text, revert }));
  say(latest, `${text}, not saved yet.`);
}

function undoLast() {
  if (!done.length) return toast("There is nothing to undo.");
  const entry = (latest = done.at(-1));
  const sayUndone = () => say(entry, `Undone: ${entry.text}.`);
  const sent = entry.key && undo(entry.key, `Undo “${entry.text}”`);
  done.pop();
  entry.revert(Object.assign(entry, { undone: true, stands: false }));
  if (!sent) return sayUndone();
  say(entry, "Undoing…");
  sent.answer.then(({ ok, reply }) => {
    if (entry.refused) return;
    entry.stands = !ok;
    if (ok) sayUndone();
    else say(entry, `Not undone: ${reply.detail}`);
    entry.refresh(entry);
  });
}

function say(entry, text) {
  if (entry === latest) byId("last").textContent = byId("last").title = text;
  byId("undo").disabled = !done.length;
}

/**
 * As `decide`, for tiles that then leave a draining feed. `summary(tiles)` words the verdicts on some of them.
 * `returned(tiles, entry)` runs when they are back.
 */
export function decideAndDrain(feed, tiles, path, body, { summary, why, returned = NOTHING }) {
  const { grid, opened } = feed;
  let back = [];
  const without = (ids) => tiles.filter(({ id }) => !ids.includes(id));
  function drain(leaving) {
    grid.remove(leaving);
    feed.total -= leaving.length;
  }
  function revert(entry) {
    if (feed.opened !== opened) feed.open(feed.first);
    else {
      back = without(entry.leftAlone).filter((tile) => !grid.has(tile));
      feed.total += back.length;
      grid.add(back, { first: true });
    }
    returned(back, entry);
  }
  // Tiles come back before the server answers, which may say that some are decided after all.
  function refresh({ stands, leftAlone }) {
    const decided = back.filter((tile) => grid.has(tile) && (stands || leftAlone.includes(tile.id)));
    if (decided.length) drain(decided);
  }
  const report = (reply) => (reply.stored ? summary(without(reply.left_alone)) : "Nothing stored");
  decide(path, body, { text: summary(tiles), why, report, revert, refresh });
  drain(tiles);
}

bindActions([{ id: "undo", keys: ["z", "Ctrl+z"], text: "Undo", run: undoLast }]);
