// Where a clip's class changes, going by `known`: each frame's class id, or undefined where it has none.

/** The class that most frames have, or `fallback` if it ties or there is none. */
export function commonest(known, fallback) {
  const counts = new Map([[fallback, 0]]);
  for (const id of known) if (id) counts.set(id, (counts.get(id) ?? 0) + 1);
  return [...counts].reduce((best, entry) => (entry[1] > best[1] ? entry : best))[0];
}

/**
 * The mark that agrees with the most frames: `{before, after, place}`, or `{whole}` where one class throughout
 * agrees with as many. In a tie, the `usual` two classes come before any others.
 */
export function likeliestMark(known, usual) {
  const present = [...new Set(known)].filter(Boolean);
  const count = (id) => known.filter((found) => found === id).length;
  const pairs = present.flatMap((before) => present.map((after) => ({ before, after })));
  let best = { whole: commonest(known, present.length ? usual.before : usual.after) };
  let most = count(best.whole);
  for (const { before, after } of [usual, ...pairs]) {
    let agreeing = count(after);
    known.forEach((id, place) => {
      if (agreeing > most) [best, most] = [{ before, after, place }, agreeing];
      agreeing += (id === before) - (id === after);
    });
  }
  return best;
}
