// What the server told this page, and how a tile is described.
import { byId, chip, element } from "../dom.js";
import { percent } from "../words.js";

export const setup = JSON.parse(byId("setup").textContent);

/** A class that is suggested, not given. */
export const guess = (shown) => chip({ ...shown, name: `${shown.name}?` });
export const aside = (text) => element("span", { className: "muted" }, text);

/** A tile's label and its origin, or its suggestion and the confidence. */
export function describe(tile, note = tile.label ? tile.origin : tile.suggested && percent(tile.confidence)) {
  const name = tile.label ? chip(tile.label) : tile.suggested ? guess(tile.suggested) : "no label";
  return [name, aside(note ?? "")];
}
