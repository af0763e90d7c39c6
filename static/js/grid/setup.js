// What the server told this page, and the words that the grid screens share.
import { element } from "../dom.js";

export const setup = JSON.parse(document.getElementById("setup").textContent);
export const byId = (id) => document.getElementById(id);

export const chip = ({ name, colour }) => element("span", { className: `chip class-${colour}` }, element("span", {}, name));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0.999 && share < 1 ? ">99.9%" : `${Math.round(share * 1000) / 10}%`);

/** A tile's label and its origin, or its suggestion and the confidence. */
export function describe(tile, note = tile.label ? tile.origin : tile.suggested && percent(tile.confidence)) {
  const shown = tile.label ?? tile.suggested;
  const name = shown ? chip(tile.label ? shown : { ...shown, name: `${shown.name}?` }) : "no label";
  return [name, element("span", { className: "muted" }, note ?? "")];
}
