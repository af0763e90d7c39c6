// Which pictures a person has had the chance to see: loaded, and on screen for a moment.
const ON_SCREEN = 0.9;
const MOMENT = 350; // Longer than a double press, or than scrolling past takes.

export class Sight {
  #states = new Map(); // By node.
  #observer;
  #onSeen;

  /** `root` is what scrolls: an element, or the document. */
  constructor(root, onSeen = () => {}) {
    this.#onSeen = onSeen;
    const moved = (entries) =>
      entries.forEach(({ target, intersectionRatio }) => this.#update(target, { visible: intersectionRatio >= ON_SCREEN }));
    this.#observer = new IntersectionObserver(moved, { root, threshold: ON_SCREEN });
    document.addEventListener("visibilitychange", () => this.#states.forEach((_, node) => this.#update(node, {})));
  }

  watch(node) {
    this.#states.set(node, {});
    this.#observer.observe(node);
  }

  forget(node) {
    clearTimeout(this.#states.get(node)?.timer);
    this.#states.delete(node);
    this.#observer.unobserve(node);
  }

  loaded(node, loaded) {
    this.#update(node, { loaded });
  }

  hasSeen = (node) => Boolean(this.#states.get(node)?.seen);

  /** The nodes that pass the test must be on screen for another moment. */
  reset(test = () => true) {
    for (const node of [...this.#states.keys()].filter(test)) {
      node.classList.remove("seen");
      this.#update(node, { seen: false });
    }
  }

  #update(node, change) {
    const state = this.#states.get(node);
    if (!state) return;
    clearTimeout(Object.assign(state, change).timer);
    if (state.seen || !state.visible || !state.loaded || document.hidden) return;
    state.timer = setTimeout(() => {
      state.seen = true;
      node.classList.add("seen");
      this.#onSeen();
    }, MOMENT);
  }
}
