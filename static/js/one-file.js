// A drop zone that sends its form as soon as it has a file.
for (const zone of document.querySelectorAll("form[data-one-file]")) {
  const input = zone.querySelector("input[type=file]");
  const status = zone.querySelector("[role=status]");
  const send = () => {
    if (!input.files.length) return;
    status.hidden = false;
    zone.requestSubmit();
  };
  input.addEventListener("change", send);
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    input.files = event.dataTransfer.files;
    send();
  });
  // After Back, choosing the same file again must still count as a change.
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    zone.reset();
    status.hidden = true;
  });
}
