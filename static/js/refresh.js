// Keeps a page's parts fresh through htmx's out-of-band swaps, but never moves one that a person is using.

const lastSeen = new Map();
let pressed = null;

// Django masks the CSRF token anew in every reply.
const fingerprint = (part) => part.innerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");

function inUse(part) {
  const selection = getSelection();
  return part.contains(pressed) || (!selection.isCollapsed && selection.containsNode(part, true));
}

for (const id of document.querySelector("[hx-select-oob]")?.getAttribute("hx-select-oob").split(",") ?? []) {
  const part = document.querySelector(id);
  if (part) lastSeen.set(part.id, fingerprint(part));
}

document.addEventListener("pointerdown", (event) => (pressed = event.target));
for (const type of ["pointerup", "pointercancel"]) {
  document.addEventListener(type, () => setTimeout(() => (pressed = null)));
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.target.matches("[hx-select-oob]")) event.preventDefault();
});

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const fresh = fingerprint(detail.fragment.firstElementChild);
  detail.shouldSwap = fresh !== lastSeen.get(detail.target.id) && !inUse(detail.target);
  if (detail.shouldSwap) lastSeen.set(detail.target.id, fresh);
});
