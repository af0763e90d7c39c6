// What every page does.
import { csrfToken } from "./api.js";
import { toast } from "./toast.js";

document.addEventListener("htmx:configRequest", (event) => {
  event.detail.headers["X-CSRFToken"] = csrfToken();
});

// Left to itself, htmx shows nothing when a request fails.
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const isReason = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  toast(isReason ? xhr.responseText : `The server answered ${xhr.status}.`, "error");
});
document.addEventListener("htmx:sendError", () => toast("The server cannot be reached.", "error"));

document.addEventListener("click", (event) => {
  const question = event.target.closest?.("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
