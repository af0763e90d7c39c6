// Which tiles a person has had the chance to see: loaded, and on screen for a moment.
const ON_SCREEN = 0.9;
const MOMENT = 350; // Longer than a double press, or than scrolling past takes.

export class Sight {
  #looks = new WeakMap(); // By node.
  #observer;
  #onSeen;

  constructor(root, onSeen) {
    this.#onSeen = onSeen;
    const moved = (entries) =>
      entries.forEach(({ target, intersectionRatio }) => this.#update(target, { visible: intersectionRatio >= ON_SCREEN }));
    this.#observer = new IntersectionObserver(moved, { root, threshold: ON_SCREEN });
    document.addEventListener("visibilitychange", () => [...root.children].forEach((node) => this.#update(node, {})));
  }

  watch(node) {
    this.#looks.set(node, {});
    this.#observer.observe(node);
  }

  forget(node) {
    clearTimeout(this.#looks.get(node)?.timer);
    this.#looks.delete(node);
    this.#observer.unobserve(node);
  }

  loaded(node, loaded) {
    this.#update(node, { loaded });
  }

  hasSeen = (node) => Boolean(this.#looks.get(node)?.seen);

  #update(node, change) {
    const look = this.#looks.get(node);
    if (!look || look.seen) return;
    clearTimeout(Object.assign(look, change).timer);
    if (!look.visible || !look.loaded || document.hidden) return;
    look.timer = setTimeout(() => {
      look.seen = true;
      node.classList.add("seen");
      this.#onSeen();
    }, MOMENT);
  }
}
