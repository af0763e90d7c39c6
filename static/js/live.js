// The operator's page. A verdict stays up only while this page's own clock says that it is fresh.
import { api, ApiError } from "./api.js";
import { byId, element } from "./dom.js";
import { bindActions } from "./keys.js";
import { explain, inWords, stateOf } from "./verdicts.js";

const POLL_MS = 200;
const PATIENCE_MS = 3000; // With no word from the server for so long, a newer frame may have been missed.

const [page, frame] = [byId("live"), byId("frame")];

let state = null;
let askedAt = Date.now(); // Not performance.now(), which stands still while a tablet sleeps.
let trouble = null;

function show(state, verdict, detail) {
  page.dataset.state = state;
  if (byId("verdict").textContent !== verdict) byId("verdict").textContent = verdict;
  byId("detail").textContent = detail;
}

function since(seconds) {
  const [size, unit] = seconds < 120 ? [1, "second"] : seconds < 7200 ? [60, "minute"] : [3600, "hour"];
  return new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit);
}

function render() {
  const silence = Math.abs(Date.now() - askedAt);
  if (trouble || silence > PATIENCE_MS) return show("stopped", "No connection", trouble ?? "The server does not answer.");
  if (!state) return;
  if (!state.has_model) return show("stopped", "No model answers", "The model was taken off the line.");
  if (state.frame_id === null) return show("stopped", "No frames yet", "");
  const age = state.age_seconds + silence / 1000;
  if (state.stale || age >= state.stale_seconds) return show("stopped", "Frames have stopped", `The last came ${since(age)}.`);
  page.className = `live class-${state.latest.colour}`;
  show(stateOf(state.latest, state.has_pass_class), inWords(state.latest.verdict), explain(state.latest));
}

function mark(verdict) {
  const bar = element("i", { className: `class-${verdict.colour}`, title: inWords(verdict.verdict) });
  bar.dataset.state = stateOf(verdict, state.has_pass_class);
  return bar;
}

/** The frame and its verdict change together. */
async function take(next) {
  const isNew = next.frame_id !== state?.frame_id;
  if (isNew && next.frame) await element("img", { src: next.frame }).decode().catch(() => (next.frame = null));
  state = next;
  byId("how").hidden = next.frame_id !== null || !next.has_model;
  byId("model").hidden = !next.has_model;
  if (!isNew) return;
  frame.hidden = !next.frame;
  if (next.frame) frame.src = next.frame;
  byId("recent").replaceChildren(...next.recent.map(mark));
  if (next.latest) {
    byId("model").textContent = `Model ${next.latest.model}`;
    byId("trial").hidden = !next.latest.trial;
  }
}

async function poll() {
  const sent = Date.now();
  try {
    const query = state?.frame_id ? `?shown=${state.frame_id}` : "";
    await take(await api(`live/${query}`, { signal: AbortSignal.timeout(10 * PATIENCE_MS) }));
    [askedAt, trouble] = [sent, null];
  } catch (error) {
    const loggedOut = error instanceof ApiError && [401, 403].includes(error.status);
    trouble = loggedOut ? "You are logged out. Reload the page to log in." : "The server does not answer.";
  }
  render();
  setTimeout(poll, POLL_MS);
}

const fullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : page.requestFullscreen());
bindActions([{ id: "full-screen", keys: ["f"], text: "Full screen", run: fullScreen }]);
document.addEventListener("visibilitychange", render);
setInterval(render, POLL_MS);
poll();
