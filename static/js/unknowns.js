// The reviewer's page for clusters of unfamiliar images. It is drawn by the server, and again after each decision.
import { api } from "./api.js";
import { byId, chip, element, showDialog } from "./dom.js";
import { bindActions, bindClassKeys, bindKeys, classKey, findClass } from "./keys.js";
import * as outbox from "./outbox.js";
import { toast } from "./toast.js";
import { counted } from "./words.js";

const MORE = 48;
const MERGE_BUTTONS = 9;

const classes = JSON.parse(byId("classes").textContent);
const cards = [...document.querySelectorAll(".cluster")];
const lastOwn = document.querySelector("[data-own]");
let chosen = null;
let busy = false; // A second press must not decide the next cluster unseen.

const leftOut = () => [...chosen.querySelectorAll('.thumb[aria-pressed="true"]')].map((thumb) => Number(thumb.dataset.image));

function choose(card) {
  chosen = card;
  for (const each of cards) each.ariaCurrent = String(each === card);
  const count = card.dataset.size - leftOut().length;
  byId("chosen").textContent = `Cluster ${card.dataset.number}, ${counted(count, "image")}`;
}

function step(by) {
  choose(cards[cards.indexOf(chosen) + by] ?? chosen);
  chosen.focus({ preventScroll: true });
  chosen.scrollIntoView();
}

async function send(path, body, text) {
  if (busy) return;
  const { answer } = outbox.send(path, body, text);
  busy = true;
  if ((await answer).ok) location.reload();
  else busy = false;
}

const decide = (body, text) => send(`unknowns/${chosen.dataset.number}/`, { ...body, leave_out: leftOut() }, `cluster ${chosen.dataset.number} ${text}`);
const merge = ({ id, name }) => decide({ merge: id }, `merged into ${name}`);
const junk = () => decide({ junk: true }, "excluded as junk");
const undo = (button) => send("undo/", { action: Number(button.dataset.undo), key: undefined }, "Undo");

function name() {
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

async function showMore(card) {
  const [button, shown] = [card.querySelector(".more"), card.querySelector(".typical")];
  if (!button || button.disabled) return;
  button.disabled = true;
  try {
    const page = await api(`unknowns/${card.dataset.number}/?start=${shown.children.length}&count=${MORE}`);
    for (const { id, path, url } of page.results) {
      if (card.querySelector(`[data-image="${id}"]`)) continue;
      const picture = element("img", { src: url, alt: "", loading: "lazy" });
      const thumb = element("button", { type: "button", className: "thumb", ariaPressed: "false", ariaLabel: `Leave out ${path}`, title: path }, picture);
      thumb.dataset.image = id;
      shown.append(thumb);
    }
    button.disabled = !page.next;
  } catch {
    toast("The images could not be fetched.", "error");
    button.disabled = false;
  }
}

for (const card of cards) {
  card.addEventListener("focusin", () => choose(card));
  card.addEventListener("click", ({ target }) => {
    const thumb = target.closest(".thumb");
    if (thumb) thumb.ariaPressed = String(thumb.ariaPressed !== "true");
    if (target.closest(".more")) showMore(card);
    choose(card);
  });
}

if (cards.length) {
  bindActions([
    { id: "name", keys: ["n"], text: "Make the cluster a new class", run: name },
    { id: "junk", keys: ["x"], text: "Exclude it as junk", run: junk },
    { id: "previous", keys: ["ArrowUp", "k"], text: "Previous cluster", run: () => step(-1) },
    { id: "next", keys: ["ArrowDown", "j"], text: "Next cluster", run: () => step(1) },
    { keys: ["m"], text: "Show more of it", run: () => showMore(chosen) },
  ]);
  bindClassKeys(classes, merge, "Merge it into the class");
  const buttonFor = (found, index) =>
    element("button", { type: "button", onclick: () => merge(found) }, element("kbd", {}, classKey(index)), chip(found));
  byId("merge").append(...classes.slice(0, MERGE_BUTTONS).map(buttonFor));
  if (classes.length > MERGE_BUTTONS) {
    byId("merge").append(element("button", { type: "button", onclick: () => findClass(classes, merge) }, element("kbd", {}, "0"), "Another"));
  }
  choose(cards[0]);
}

for (const button of document.querySelectorAll("[data-undo]")) button.addEventListener("click", () => undo(button));
lastOwn?.prepend(element("kbd", {}, "Z"));
if (lastOwn) bindKeys([{ keys: ["z", "Ctrl+z"], text: "Undo your last decision", run: () => undo(lastOwn) }]);
if (byId("search")) bindKeys([{ keys: ["r"], text: "Cluster again", run: () => byId("search").submit() }]);
history.scrollRestoration = "manual"; // After a decision the first cluster is the chosen one, so it must be in view.
