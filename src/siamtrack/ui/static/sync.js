// Keeps this tab in step with the server, and so with other tabs.

import { Disconnected, complain, get, pause, post, setMessage } from "./common.js";
import { changed, model, selectedTarget } from "./model.js";

const BUSY_POLL_MS = 60;
const IDLE_POLL_MS = 400;
let queue = Promise.resolve();
let lastAnswer = "";
let stopsAreOf = "";

// A reload keeps the tab's name. A duplicated tab does not find it, since it is stored only while the page is away.
export const TAB = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", TAB));

const query = () => `tab=${TAB}&revision=${model.state.revision}&written=${model.state.written}`;

/** The rows that have been written since they were last fetched, by the id of their stretch. */
async function fetchRows(progress) {
  const since = {};
  for (const { id, written } of progress) {
    const known = model.parts.get(id)?.written ?? 0;
    if (written > known) since[id] = known;
  }
  return Object.keys(since).length ? post("rows", since) : {};
}

function takeRows(progress, fetched) {
  for (const each of progress) {
    const part = { rows: new Map(), ...model.parts.get(each.id), ...each };
    for (const [frame, x, y, w, h, score, lost, rle] of fetched[each.id] ?? []) {
      part.rows.set(frame, { frame, box: [x, y, w, h], score, lost: Boolean(lost), rle });
      part.hasMasks ||= Boolean(rle);
    }
    model.parts.set(each.id, part);
  }
}

/** The server leaves out the targets and their progress unless they have changed. */
async function adopt(answer) {
  const { targets, progress, ...state } = answer;
  const text = JSON.stringify(state);
  if (text === lastAnswer && model.fault === state.fault) return;
  takeRows(progress ?? [], await fetchRows(progress ?? []));
  lastAnswer = text;
  if (state.message && state.message !== model.state.message) complain(state);
  model.targets = targets ?? model.targets;
  model.state = { ...model.state, ...state };
  model.fault = state.fault;
  if (!selectedTarget()) model.selected = model.targets.at(-1)?.id ?? null;
  changed();
}

/** Requests go in order, so that no old state replaces a new one. */
function inTurn(action) {
  const done = queue.then(action);
  queue = done.catch((error) => {
    if (!(error instanceof Disconnected)) return;
    model.fault = error.message;
    changed();
  });
  return done;
}

export const refresh = () => inTurn(async () => adopt(await get(`state?${query()}`)));

/** The frames to review, once all that was sent before has been done. */
export async function refreshStops() {
  const version = () => `${model.state.revision} ${model.state.written}`;
  await queue;
  const asked = version();
  if (asked === stopsAreOf) return;
  model.stops = await get("stops");
  stopsAreOf = asked;
  changed();
}

/**
 * Ask for a change, and give the server's answer, or nothing if it was refused.
 *
 * `body` may be a function, which is called when the request's turn comes and may give null to drop it. `seen` is the
 * revision that the person acted on: the server refuses the change if another tab has made one since.
 * `onAnswer` is called before the next request's turn.
 */
export async function command(name, body = {}, seen = model.state.revision, onAnswer = () => {}) {
  setMessage("error", "");
  model.unsent += 1;
  changed();
  try {
    return await inTurn(async () => {
      const content = typeof body === "function" ? body() : body;
      if (!content) return undefined;
      const answer = await post(`${name}?${query()}&seen=${seen}`, content);
      model.lostEdit = false;
      await adopt(answer.state);
      onAnswer(answer);
      return answer;
    });
  } catch (error) {
    complain(error);
    await refresh().catch(() => {});
    model.lostEdit = Boolean(model.fault);
    return undefined;
  } finally {
    model.unsent -= 1;
    changed();
  }
}

/** For the moment at which the tab closes, when nothing can wait for its turn. */
export function sendLastEdit(body) {
  post(`edit?${query()}&seen=${model.state.revision}`, body, { keepalive: true }).catch(() => {});
}

/** Poll for ever. `afterEach` is awaited after each answer. */
export async function keepInStep(afterEach) {
  let last = 0;
  for (;;) {
    await pause(BUSY_POLL_MS);
    const eager = model.state.busy || model.following;
    if (!eager && (document.hidden || performance.now() - last < IDLE_POLL_MS)) continue;
    try {
      await refresh();
      await afterEach();
      if (!model.state.busy && !model.outlining && !model.naming) await refreshStops();
    } catch (error) {
      complain(error);
    }
    last = performance.now();
  }
}
