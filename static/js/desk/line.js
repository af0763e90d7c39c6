// The images in front of the person, in order. The first is the one that they are deciding.
import { afterPaint } from "../dom.js";
import { Picture } from "./picture.js";

const DECODED_AHEAD = 3;

export class Line extends EventTarget {
  images = [];

  get first() {
    return this.images[0];
  }

  find(id) {
    return this.images.find((image) => image.id === id);
  }

  append(images) {
    for (const image of images) if (!this.find(image.id)) this.images.push({ ...image, picture: new Picture(image.url) });
    this.#changed();
  }

  /** Put an image at the front, in place of any copy further back. */
  prepend(image) {
    const held = this.find(image.id)?.picture;
    const picture = image.picture ?? (held?.state === "ready" ? held : new Picture(image.url, { urgent: true }));
    if (held !== picture) held?.drop();
    this.images = [{ ...image, picture, returned: true }, ...this.images.filter(({ id }) => id !== image.id)];
    this.#changed();
  }

  /** Take the first image off. Its picture is the caller's to drop. */
  shift() {
    const image = this.images.shift();
    this.#changed();
    return image;
  }

  remove(ids) {
    for (const image of this.images) if (ids.includes(image.id)) image.picture.drop();
    this.images = this.images.filter((image) => !ids.includes(image.id));
    this.#changed();
  }

  #changed() {
    afterPaint(() => this.images.slice(1, 1 + DECODED_AHEAD).forEach(({ picture }) => picture.warm()));
    this.dispatchEvent(new Event("change"));
  }
}
