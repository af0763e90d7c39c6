import { api } from "./api.js";
import { byId } from "./dom.js";
import { toast } from "./toast.js";
import { Upload, droppedFiles } from "./upload.js";
import { counted, grouped } from "./words.js";

const waiting = []; // Uploads go one after another, each with the options that were set when it was dropped.
let sending = null;

function options() {
  const { folders, rate, unit, zip_names } = Object.fromEntries(new FormData(byId("options")));
  return { folder_labels: folders !== "", add_classes: folders === "classes", [unit]: Number(rate), zip_names };
}

async function change(path, request, done = () => {}, refused = () => {}) {
  try {
    done(await api(path, request));
  } catch (error) {
    if (error.status === 400) await refused();
    toast(error.message, "error");
  }
  showHistory();
}

const showHistory = () => document.body.dispatchEvent(new Event("changed-here"));

/** Paths start inside a folder that comes alone, as on the command line, unless it may be their class. */
function relative(files) {
  const top = `${files[0].path.split("/")[0]}/`;
  const isAlone = files.every(({ path }) => path.startsWith(top));
  const isClass = options().folder_labels && !files.some(({ path }) => path.includes("/", top.length));
  if (!isAlone || isClass) return files;
  // "./" keeps a zip that lies in the folder from being taken for one that was sent by itself.
  return files.map(({ path, file }) => ({ path: `./${path.slice(top.length)}`, file }));
}

function take(files) {
  if (!files.length) return toast("There are no files in that.", "error");
  waiting.push({ upload: new Upload(relative(files)), wanted: options() });
  sendWaiting();
}

function showProgress() {
  const { files, ofFiles, share } = waiting[0].upload.progress;
  const behind = waiting.length > 1 ? `, and ${waiting.length - 1} more to follow` : "";
  byId("upload-text").textContent = `${grouped(files)} of ${counted(ofFiles, "file")}${behind}`;
  byId("upload").querySelector("progress").value = share;
}

async function sendWaiting() {
  if (sending) return;
  sending = new AbortController();
  byId("upload-error").hidden = true;
  byId("upload").hidden = false;
  try {
    while (waiting.length) {
      const { upload, wanted } = waiting[0];
      showProgress();
      await upload.send({ signal: sending.signal, onProgress: showProgress });
      await api("imports/", { body: { upload: upload.key, ...wanted } });
      waiting.shift();
      showHistory();
    }
  } catch (error) {
    if (sending.signal.aborted) waiting.length = 0;
    byId("upload-error").querySelector("p").textContent = error.message;
  }
  sending = null;
  byId("upload-error").hidden = byId("upload").hidden = !waiting.length;
}

byId("cancel-upload").onclick = () => {
  if (sending) return sending.abort();
  waiting.length = 0;
  sendWaiting();
};
byId("retry-upload").onclick = () => {
  waiting[0].wanted = options(); // It may have been an option that was refused.
  sendWaiting();
};
addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());

// The whole page takes a drop: a near miss would otherwise open the file in this tab.
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop-zone").classList.add("over");
});
document.addEventListener("dragleave", () => byId("drop-zone").classList.remove("over"));
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop-zone").classList.remove("over");
  droppedFiles(event.dataTransfer).then(take, (error) => toast(`Cannot read that: ${error.message}`, "error"));
});
for (const button of document.querySelectorAll("[data-opens]")) {
  const input = byId(button.dataset.opens);
  button.onclick = () => input.click();
  input.onchange = () => {
    take([...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    input.value = "";
  };
}

// On the window, so that it runs after page.js has asked for confirmation.
addEventListener("click", (event) => {
  const button = event.target.closest?.("#history [data-method]");
  if (button && !event.defaultPrevented) change(button.dataset.path, { method: button.dataset.method }, () => toast("Done.", "success"));
});

/** The input's default is what this page last saw stored, so that saving does not undo somebody else's change. */
function saveSetting(input, parse, more = {}) {
  const [value, seen] = [parse(input.value), parse(input.defaultValue)];
  // An automatic white level has a stored number, which the page does not show.
  const expected = seen === null && value !== null ? {} : { [input.name]: seen };
  const note = (stored) => (input.defaultValue = input.name === "white_level" && !stored.white_level_fixed ? "" : stored[input.name]);
  function saved(stored) {
    input.value = note(stored);
    toast("Saved.", "success");
  }
  // A refusal names the other person's value, so saving again replaces it.
  const refused = () => api("import-settings/").then(note, () => {});
  change("import-settings/", { method: "PATCH", body: { [input.name]: value, expected, ...more } }, saved, refused);
}

const FORMS = {
  "from-server": ({ location }) => change("imports/", { body: { location, ...options() } }),
  watch: (body) => change("watches/", { body }),
  pattern: ({ regroup }) => saveSetting(byId("group-pattern"), String, { regroup: Boolean(regroup) }),
  white: () => saveSetting(byId("white-level"), (text) => (text ? Number(text) : null)),
  options: () => {},
};
document.addEventListener("submit", (event) => {
  if (!(event.target.id in FORMS)) return;
  event.preventDefault();
  FORMS[event.target.id](Object.fromEntries(new FormData(event.target)));
});
