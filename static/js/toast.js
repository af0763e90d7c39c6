const SHOWN_FOR = 6000;

/** A passing message in the corner. `kind` is "error", "success" or "". */
export function toast(text, kind = "") {
  const toasts = document.getElementById("toasts");
  if (toasts.lastChild?.textContent === text) return;
  const notice = Object.assign(document.createElement("p"), { className: `notice ${kind}`, textContent: text });
  toasts.append(notice);
  setTimeout(() => notice.remove(), SHOWN_FOR);
}
