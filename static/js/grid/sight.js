// Which pictures a person has had the chance to see: loaded, and on screen for a moment.
const ON_SCREEN = 0.9;
const MOMENT = 350; // Longer than a double press, or than scrolling past takes.

export class Sight {
  #looks = new Map(); // By node.
  #observer;
  #onSeen;

  /** `root` is what scrolls: an element, or the document. */
  constructor(root, onSeen = () => {}) {
    this.#onSeen = onSeen;
    const moved = (entries) =>
      entries.forEach(({ target, intersectionRatio }) => this.#update(target, { visible: intersectionRatio >= ON_SCREEN }));
    this.#observer = new IntersectionObserver(moved, { root, threshold: ON_SCREEN });
    document.addEventListener("visibilitychange", () => this.#looks.forEach((_, node) => this.#update(node, {})));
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

  /** The nodes that pass the test must be on screen for another moment. */
  reset(test = () => true) {
    for (const node of [...this.#looks.keys()].filter(test)) {
      node.classList.remove("seen");
      this.#update(node, { seen: false });
    }
  }

  #update(node, change) {
    const look = this.#looks.get(node);
    if (!look) return;
    clearTimeout(Object.assign(look, change).timer);
    if (look.seen || !look.visible || !look.loaded || document.hidden) return;
    look.timer = setTimeout(() => {
      look.seen = true;
      node.classList.add("seen");
      this.#onSeen();
    }, MOMENT);
  }
}
