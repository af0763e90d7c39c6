// The reviewer's page for clusters of unfamiliar images. It is drawn by the server, and again after each decision.
import { api } from "./api.js";
import { byId, chip, element, showDialog } from "./dom.js";
import { Sight } from "./grid/sight.js";
import { bindActions, bindClassKeys, bindKeys, classKey, findClass } from "./keys.js";
import * as outbox from "./outbox.js";
import { toast } from "./toast.js";
import { counted, grouped } from "./words.js";

const MORE = 48;
const MERGE_BUTTONS = 9;
const STORED_AS = `plumbline.clusters.${document.body.dataset.user}.${location.pathname}`;

const classes = JSON.parse(byId("classes").textContent);
const cards = [...document.querySelectorAll(".cluster")];
const lastOwn = document.querySelector("[data-own]");
const sight = new Sight(document);
// What outlasts the reload: the images left out by cluster, the cluster to go back to, and the server's last answer.
const kept = { leftOut: {}, ...JSON.parse(sessionStorage.getItem(STORED_AS)) };
let picked = null; // The cluster that the person went to, while its heading stays in view.
let chosen = null; // The cluster that a key decides.
let sent = null; // The decision or the undo that this page waits for. Meanwhile only a decision's undo may follow.

const keep = (changes) => sessionStorage.setItem(STORED_AS, JSON.stringify(Object.assign(kept, changes)));
const leftOut = (card) => kept.leftOut[card.dataset.number] ?? [];
const sizeOf = (card) => Math.max(card.dataset.size - leftOut(card).length, 0);

function choose(card) {
  chosen = card;
  for (const each of cards) each.ariaCurrent = String(each === card);
  for (const button of byId("choices").querySelectorAll("button")) button.disabled = !card;
  byId("chosen").textContent = card ? `Cluster ${card.dataset.number}, ${counted(sizeOf(card), "image")}` : "Choose a cluster";
}

const pick = (card) => choose((picked = card));
const viewTop = () => byId("decide").getBoundingClientRect().bottom;

/** The share of a card that shows below the toolbar, or of the screen that it fills if that is more. */
function shareInView(card) {
  const { top, bottom, height } = card.getBoundingClientRect();
  return (Math.min(bottom, innerHeight) - Math.max(top, viewTop())) / Math.min(height, innerHeight - viewTop());
}

const inView = () => cards.filter((card) => shareInView(card) >= 0.5);

/** Scrolling chooses a cluster only where no other could be meant. */
function followScroll() {
  if (document.querySelector("dialog:modal")) return;
  const shown = inView();
  if (!shown.includes(picked) || picked.querySelector("h2").getBoundingClientRect().bottom < viewTop()) picked = null;
  choose(picked ?? (shown.length === 1 ? shown[0] : null));
}

function goTo(card) {
  card.focus({ preventScroll: true });
  card.style.scrollMarginTop = `${byId("decide").offsetHeight + 16}px`;
  card.scrollIntoView();
  pick(card);
}

const step = (by) => goTo(chosen ? (cards[cards.indexOf(chosen) + by] ?? chosen) : (inView().at(by > 0 ? -1 : 0) ?? cards[0]));

/** Whether a key may decide the chosen cluster. If not, the person is told why. */
function isOnShow() {
  if (!chosen || shareInView(chosen) <= 0) toast("Choose a cluster first: press its heading, or use the arrows.");
  else if (![...chosen.querySelectorAll(".thumb")].some(sight.hasSeen)) toast("This cluster has not been on screen yet.");
  else return true;
  return false;
}

/** `report(reply)` words the answer, which the next page shows. A decision has a `cluster`, and an undo has none. */
async function send(path, body, text, report, cluster) {
  const mine = (sent = { ...outbox.send(path, body, text), cluster });
  keep({ waiting: true });
  const { ok, reply } = await mine.answer;
  keep({ report: ok ? report(reply) : mine.cluster ? undefined : `Not undone: ${reply.detail}` });
  if (sent !== mine) return;
  keep({ waiting: false });
  // An undo may have followed a decision that was stored, so the page is out of date even if it is refused.
  if (ok || !mine.cluster) location.reload();
  else sent = null;
}

function decide(body, text) {
  if (sent || !isOnShow()) return;
  const [{ number }, expected] = [chosen.dataset, sizeOf(chosen)];
  function report({ images, label }) {
    const stored = `${counted(images, "image")} ${label === null ? "excluded as junk" : `labelled ${label}`}`;
    return `Cluster ${number}: ${stored}${images < expected ? `; ${grouped(expected - images)} left alone` : ""}.`;
  }
  send(`unknowns/${number}/`, { ...body, leave_out: leftOut(chosen) }, `cluster ${number} ${text}`, report, number);
}

const merge = ({ id, name }) => decide({ merge: id }, `merged into ${name}`);
const junk = () => decide({ junk: true }, "excluded as junk");

/** `which` is an action or a key. The next page opens at the cluster, so that the next key decides it again. */
function undo(which, cluster) {
  keep({ cluster });
  send("undo/", which, "Undo", () => `Undone: the decision on cluster ${cluster}.`);
}

const undoRow = ({ dataset }) => sent || undo({ action: Number(dataset.undo), key: undefined }, dataset.cluster);

function undoLast() {
  if (sent?.cluster) undo({ key: sent.key }, sent.cluster);
  else if (lastOwn) undoRow(lastOwn);
  else toast("There is nothing to undo.");
}

function name() {
  if (!isOnShow()) return;
  const field = element("input", { ariaLabel: "Name", required: true, maxLength: 100, autocomplete: "off" });
  const form = element("form", { className: "row" }, field, element("button", { className: "primary" }, "Make the class"));
  const dialog = showDialog(`A new class for cluster ${chosen.dataset.number}`, form);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    dialog.close();
    decide({ name: field.value }, `named ${field.value}`);
  });
  field.focus();
}

function watch(card, thumb) {
  const picture = thumb.querySelector("img");
  thumb.ariaPressed = String(leftOut(card).includes(Number(thumb.dataset.image)));
  sight.watch(thumb);
  picture.onload = () => sight.loaded(thumb, true);
  if (picture.naturalWidth) picture.onload();
}

function toggle(card, thumb) {
  const [image, wasOut] = [Number(thumb.dataset.image), thumb.ariaPressed === "true"];
  const ids = wasOut ? leftOut(card).filter((id) => id !== image) : [...leftOut(card), image];
  thumb.ariaPressed = String(!wasOut);
  keep({ leftOut: { ...kept.leftOut, [card.dataset.number]: ids } });
}

async function showMore(card) {
  const [button, shown] = [card.querySelector(".more"), card.querySelector(".typical")];
  if (!button || button.disabled) return;
  button.disabled = true;
  try {
    const page = await api(`unknowns/${card.dataset.number}/?start=${shown.children.length}&count=${MORE}`);
    for (const { id, path, url } of page.results) {
      if (card.querySelector(`[data-image="${id}"]`)) continue;
      const picture = element("img", { src: url, alt: "", loading: "lazy" });
      const thumb = element("button", { type: "button", className: "thumb", ariaLabel: `Leave out ${path}`, title: path }, picture);
      thumb.dataset.image = id;
      watch(card, shown.appendChild(thumb));
    }
    button.disabled = !page.next;
  } catch {
    toast("The images could not be fetched.", "error");
    button.disabled = false;
  }
}

for (const card of cards) {
  for (const thumb of card.querySelectorAll(".thumb")) watch(card, thumb);
  card.addEventListener("focusin", () => pick(card));
  card.addEventListener("click", ({ target }) => {
    const thumb = target.closest(".thumb");
    if (thumb) toggle(card, thumb);
    if (target.closest(".more")) showMore(card);
    pick(card);
  });
}

if (cards.length) {
  bindActions([
    { id: "name", keys: ["n"], text: "Make the cluster a new class", run: name },
    { id: "junk", keys: ["x"], text: "Exclude it as junk", run: junk },
    { id: "previous", keys: ["ArrowUp", "k"], text: "Previous cluster", run: () => step(-1) },
    { id: "next", keys: ["ArrowDown", "j"], text: "Next cluster", run: () => step(1) },
    { keys: ["m"], text: "Show more of it", run: () => chosen && showMore(chosen) },
  ]);
  bindClassKeys(classes, merge, "Merge it into the class");
  const buttonFor = (found, index) =>
    element("button", { type: "button", onclick: () => merge(found) }, element("kbd", {}, classKey(index)), chip(found));
  byId("merge").append(...classes.slice(0, MERGE_BUTTONS).map(buttonFor));
  if (classes.length > MERGE_BUTTONS) {
    byId("merge").append(element("button", { type: "button", onclick: () => findClass(classes, merge) }, element("kbd", {}, "0"), "Another"));
  }
  for (const type of ["scroll", "resize"]) addEventListener(type, followScroll, { passive: true });
  const undone = cards.find(({ dataset }) => dataset.number === kept.cluster);
  if (undone) goTo(undone);
  else pick(kept.cluster ? null : cards[0]);
}

for (const button of document.querySelectorAll("[data-undo]")) button.addEventListener("click", () => undoRow(button));
lastOwn?.prepend(element("kbd", {}, "Z"));
bindKeys([{ keys: ["z", "Ctrl+z"], text: "Undo your last decision", run: undoLast }]);
if (byId("search")) bindKeys([{ keys: ["r"], text: "Cluster again", run: () => byId("search").submit() }]);
history.scrollRestoration = "manual"; // After a decision the first cluster is the chosen one, so it must be in view.

if (kept.waiting) {
  // The page was drawn while a decision was on its way, so it may show a cluster that is decided, or lack one.
  sent = {};
  keep({ waiting: false, report: undefined });
  outbox.drained().then(() => location.reload());
} else {
  if (kept.report) toast(kept.report);
  keep({ report: undefined, cluster: undefined });
}
