// Thumbnails come twenty to a JPEG, a few requests at a time.
const AT_ONCE = 4; // Of a browser's six connections, so that a decision never waits behind pictures.
const RETRY_AFTER = 2000;
export const SHEET = 20;

const queue = [];
let running = 0;

/**
 * Show each image of `pictures` (id -> img) as its cell of one sheet. Resolves, once they are decoded, to the ids
 * that have no picture, or to nothing if `isWanted()` turned false first. It keeps trying while the server is away.
 */
export async function loadSheet(pictures, framing, isWanted) {
  const ids = [...pictures.keys()];
  const address = `${document.body.dataset.api}thumbnails/?${new URLSearchParams({ ...framing, images: ids })}`;
  while (isWanted()) {
    try {
      const sheet = await inTurn(() => isWanted() && download(address));
      if (!isWanted()) return;
      await show([...pictures.values()], sheet.blob);
      return sheet.missing;
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
    }
  }
}

async function inTurn(work) {
  if (running < AT_ONCE) running += 1;
  else await new Promise((resolve) => queue.push(resolve));
  try {
    return await work();
  } finally {
    if (queue.length) queue.shift()();
    else running -= 1;
  }
}

async function download(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return { missing: response.headers.get("X-Missing")?.split(",").map(Number) ?? [], blob: await response.blob() };
}

async function show(pictures, blob) {
  const source = URL.createObjectURL(blob);
  try {
    pictures.forEach((picture, row) => {
      picture.style.objectPosition = `0 ${(100 * row) / (pictures.length - 1 || 1)}%`;
      picture.src = source;
    });
    await Promise.all(pictures.map((picture) => picture.decode()));
  } finally {
    URL.revokeObjectURL(source);
  }
}
