// Clips: move to the frame at which the class changes, and one key labels the frames before it and from it on.
import { api } from "./api.js";
import { byId, element } from "./dom.js";
import { decide } from "./grid/decisions.js";
import { bindClasses, openGrid } from "./grid/screen.js";
import { describe, setup } from "./grid/setup.js";
import { bindActions } from "./keys.js";
import { toast } from "./toast.js";
import { counted } from "./words.js";

const WHY = "a person gave another class, which stays";
const CLIPS_AHEAD = 10;
const FRAMES_AHEAD = 3;

const grid = openGrid({ caption, clickSelects: false, size: 160 });
const list = byId("clips");
const clips = new Map(); // By id: { id, name, frame_count, labelled, option }.
let listing = 0; // How many times the list was begun, so that a late page of an earlier one is dropped.
let morePages = null;
let upcoming = {}; // { id, reply }: the next clip, fetched before it is asked for.
let wanted = null; // A clip's id, from the moment that it is asked for.
let shown = null; // The id of the clip whose frames are in the grid.

const report = (error) => toast(error.status ? error.message : "The server cannot be reached.", "error");
const classOf = (tile) => tile.label ?? tile.suggested;
const tint = (shownClass, isLabel) => (shownClass ? `class-${shownClass.colour} ${isLabel ? "" : "suggested"}` : "");
const classIn = (id) => setup.classes[byId(id).selectedIndex];

function caption(tile) {
  return [element("span", { className: `band ${tint(classOf(tile), tile.label)}` }), ...describe(tile, `#${tile.frame}`)];
}

function enter(clip) {
  const known = clips.get(clip.id) ?? { option: list.appendChild(element("option", { value: clip.id })) };
  clips.set(clip.id, Object.assign(known, clip));
  known.option.textContent = `${known.labelled === known.frame_count ? "✓" : `${known.labelled}/${known.frame_count}`} · ${known.name}`;
}

async function listMore() {
  const [address, mine] = [morePages, listing];
  if (!address) return;
  morePages = null;
  try {
    const { results, next } = await api(address);
    if (mine !== listing) return;
    results.forEach(enter);
    morePages = next && `clips/${new URL(next).search}`;
  } catch (error) {
    if (mine === listing) morePages = address;
    throw error;
  }
}

async function listClips(first) {
  const mine = ++listing;
  wanted = shown = null;
  list.replaceChildren();
  clips.clear();
  upcoming = {};
  morePages = `clips/?${new URLSearchParams({ unfinished: byId("unfinished").checked, name: byId("name").value })}`;
  grid.clear();
  await listMore();
  if (mine === listing) await open(first ?? clips.keys().next().value);
}

/** Take in a clip's frames as the server has them now. */
function note({ id, name, frames }) {
  enter({ id, name, frame_count: frames.length, labelled: frames.filter((frame) => frame.label).length });
  if (id === shown) grid.update(frames);
}

async function open(id, frameId) {
  [wanted, shown] = [id, null];
  grid.clear();
  byId("empty").hidden = Boolean(id);
  if (id) {
    const clip = (upcoming.id === id && (await upcoming.reply)) || (await api(`clips/${id}/`));
    if (id !== wanted || shown) return;
    note(clip);
    list.value = shown = id;
    history.replaceState(null, "", `?clip=${id}`);
    const painted = grid.add(clip.frames);
    grid.moveTo(grid.tiles.find((frame) => frame.id === frameId) ?? likelyChange());
    if (list.length - list.selectedIndex < CLIPS_AHEAD) await listMore();
    const next = neighbour(1);
    upcoming = next ? { id: next, reply: api(`clips/${next}/`).catch(() => null) } : {};
    await painted;
  }
  byId("main").dataset.ready = "";
}

const neighbour = (step) => Number(list.options[list.selectedIndex + step]?.value);

function step(by) {
  const id = neighbour(by);
  if (!id) return toast(by > 0 ? "That was the last clip." : "This is the first clip.");
  list.value = id;
  open(id).catch(report);
}

/** The frame at which a mark would go against the fewest labels and suggestions. */
function likelyChange() {
  const [before, after] = [classIn("before").id, classIn("after").id];
  let [best, bestScore, score] = [0, 0, 0];
  grid.tiles.forEach((frame, index) => {
    if (score > bestScore) [best, bestScore] = [index, score];
    score += (classOf(frame)?.id === before) - (classOf(frame)?.id === after);
  });
  return grid.tiles[best];
}

function save(path, body, text) {
  const [id, frame] = [shown, grid.cursor.id];
  decide(path, body, {
    text,
    why: WHY,
    revert: () => id !== wanted && open(id, frame).catch(report),
    refresh() {
      if (upcoming.id === id) upcoming = {};
      api(`clips/${id}/`).then((clip) => clips.has(id) && note(clip), report);
    },
  });
}

function isOnShow() {
  if (grid.cursor && !grid.hasSeen(grid.cursor)) toast("This frame has not been on screen yet.");
  return grid.cursor && grid.hasSeen(grid.cursor);
}

/** Each run is [first frame, class]. `last` spares frames that were imported since the clip was shown. */
function saveRuns(runs, text) {
  const marks = runs.map(([frame, { id }]) => ({ image: frame.id, label: id }));
  save(`clips/${shown}/`, { marks, last: grid.tiles.at(-1).id }, `${clips.get(shown).name}: ${text}`);
}

function markChange() {
  if (!isOnShow()) return;
  const before = grid.cursor === grid.tiles[0] ? [] : [[grid.tiles[0], classIn("before")]];
  saveRuns([...before, [grid.cursor, classIn("after")]], `${classIn("after").name} from frame ${grid.cursor.frame}`);
  step(1);
}

function markNoChange() {
  if (!isOnShow()) return;
  saveRuns([[grid.tiles[0], classIn("before")]], `all ${classIn("before").name}`);
  step(1);
}

function labelRun(chosen) {
  if (!isOnShow()) return;
  const images = [...grid.selected];
  if (images.length) save("bulk/", { images, label: chosen.id }, `${counted(images.length, "frame")} labelled ${chosen.name}`);
  else saveRuns([[grid.cursor, chosen]], `${chosen.name} from frame ${grid.cursor.frame}`);
  grid.selectNone();
}

/** `tints` has one entry a frame. */
function drawBar(bar, tints) {
  const runs = [];
  for (const className of tints) {
    if (runs.at(-1)?.className === className) runs.at(-1).length += 1;
    else runs.push({ className, length: 1 });
  }
  bar.replaceChildren(...runs.map(({ className }) => element("span", { className })));
  runs.forEach(({ length }, index) => (bar.children[index].style.flexGrow = length));
}

const pictureOf = (frame, address) => address.replace("/images/0/", `/images/${frame.id}/`);

function showFrame() {
  const place = grid.tiles.indexOf(grid.cursor);
  drawBar(byId("timeline"), grid.tiles.map((frame) => tint(classOf(frame), frame.label)));
  drawBar(byId("proposal"), grid.tiles.map((_, index) => tint(classIn(index < place ? "before" : "after"), true)));
  const stage = byId("stage");
  if (stage.dataset.id === String(grid.cursor?.id)) return;
  stage.dataset.id = grid.cursor?.id;
  const addresses = setup.region ? [setup.picture, setup.cropped] : [setup.picture];
  const picturesOf = (frame) => addresses.map((address) => element("img", { src: pictureOf(frame, address), alt: frame.path }));
  stage.replaceChildren(...(grid.cursor ? picturesOf(grid.cursor) : []));
  grid.tiles.slice(Math.max(place - FRAMES_AHEAD, 0), place + FRAMES_AHEAD + 1).forEach(picturesOf);
}

grid.addEventListener("change", showFrame);
for (const id of ["before", "after"]) byId(id).onchange = showFrame;
for (const id of ["unfinished", "name"]) byId(id).onchange = () => listClips().catch(report);
list.onchange = () => open(Number(list.value)).catch(report);
list.onscroll = () => list.scrollHeight - list.scrollTop < 2 * list.clientHeight && listMore().catch(report);
byId("bars").onclick = ({ clientX }) => {
  const { left, width } = byId("timeline").getBoundingClientRect();
  grid.moveTo(grid.tiles[Math.max(Math.floor(((clientX - left) / width) * grid.tiles.length), 0)] ?? grid.tiles.at(-1));
};
bindClasses(labelRun, "Give the class to the selected frames, or from this frame to the end");
bindActions([
  { id: "mark", keys: ["Enter"], text: "The class changes at this frame: label the clip and go to the next", run: markChange },
  { id: "never", keys: ["x"], text: "It never changes: give all the class “before”, and go to the next", run: markNoChange },
  { id: "next", keys: ["n"], text: "The next clip", run: () => step(1) },
  { id: "previous", keys: ["p"], text: "The clip before", run: () => step(-1) },
  { keys: ["Escape"], text: "Select none", run: () => grid.selectNone() },
]);
listClips(Number(new URLSearchParams(location.search).get("clip")) || undefined).catch(report);
