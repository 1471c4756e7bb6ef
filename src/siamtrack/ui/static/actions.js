// What the person can do to the project, and the ways of moving through it.

import { complain, element, notify, post, setMessage } from "./common.js";
import { hold, show } from "./frames.js";
import { runJob } from "./jobs.js";
import { changed, findTarget, lastFrame, model, rowAt, selectedTarget, titleOf } from "./model.js";
import { startNaming } from "./naming.js";
import { TAB, command, refreshStops } from "./sync.js";

const AIM_MS = 300;
const aimed = { frame: null, timer: null };
const visited = []; // the stops that D has led to, in order
let trackedFrom = 0;

export const edit = (body, seen) => command("edit", body, seen);
export const editHere = (name, more) => edit({ edit: name, target: model.selected, frame: model.frame, ...more });

/** End naming and outlining, and disarm the tool. */
export function finishMode() {
  const { outlining } = model;
  model.outlining = null;
  model.armed = null;
  document.activeElement.blur();
  // Tracking waits for the last click, so that it does not slow the clicks down.
  if (outlining) command("mend", () => outlining.id !== null && { target: outlining.id, frame: outlining.frame });
}

export function go(frame) {
  hold();
  finishMode();
  setMessage("error", "");
  show(frame).catch(complain);
  changed();
}

export function select(id) {
  if (id !== model.selected) finishMode();
  model.selected = id;
  changed();
}

export function selectNeighbour(way) {
  const { targets } = model;
  if (targets.length) select(targets.at((targets.indexOf(selectedTarget()) + way) % targets.length).id);
}

export function arm(tool) {
  const wasArmed = model.armed === tool;
  finishMode();
  model.armed = wasArmed ? null : tool;
}

/** Make a target, and let its name be typed meanwhile. `made.id` is set before any later request is sent. */
async function addTarget(made, body) {
  const before = selectedTarget();
  const label = before?.label ?? "object";
  const take = ({ target }) => {
    made.id = target;
    model.selected = target;
    const couldBeMeant = before && !rowAt(before, body.frame)?.key;
    model.joinable = couldBeMeant ? { id: target, into: before.id } : null;
  };
  startNaming(made, label);
  const answer = await command("edit", { ...body, label }, model.state.revision, take);
  if (answer) return;
  if (model.outlining === made) model.outlining = null;
  if (model.naming?.target === made) element("name").blur();
}

/** `id` is null for a new target. */
export async function placeBox({ id, frame, box, seen }) {
  finishMode();
  const placed = { id, frame, box };
  model.placed = placed;
  if (id === null) {
    await addTarget({ id }, { edit: "add", frame, box });
  } else {
    model.selected = id;
    await edit({ edit: "place", target: id, frame, box }, seen);
  }
  if (model.placed === placed) model.placed = null;
  changed();
}

/** Once the frame has stood for a moment, the server gets ready for a click in it. */
export function expectClick() {
  const wanted = model.clickOutlines && !model.playing && !model.following ? model.frame : null;
  if (wanted === aimed.frame) return;
  aimed.frame = wanted;
  clearTimeout(aimed.timer);
  if (wanted !== null) aimed.timer = setTimeout(() => post("aim", { frame: wanted }).catch(() => {}), AIM_MS);
}

/** Outline a target afresh from one click. `id` is null for a new target. */
export function startOutline(id, click) {
  finishMode();
  const { frame } = model;
  model.outlining = { id, frame };
  if (id === null) addTarget(model.outlining, { edit: "outline", frame, click });
  else edit({ edit: "outline", target: id, frame, click, afresh: true });
}

export function addClick(click) {
  const { outlining } = model;
  edit(() => outlining.id !== null && { edit: "outline", target: outlining.id, frame: outlining.frame, click });
}

async function loadOutliner() {
  return model.state.canOutline || runJob("Loading the model large", () => post("load?model=large"));
}

export async function toggleClickOutlines() {
  finishMode();
  model.clickOutlines = !model.clickOutlines && (await loadOutliner());
  changed();
}

/** Let clicks correct the selected target's outline in this frame. If it has none, its box gives one. */
export async function refineOutline() {
  const wasOutlining = model.outlining;
  hold();
  finishMode();
  if (wasOutlining || !(await loadOutliner())) return;
  model.outlining = { id: model.selected, frame: model.frame };
  if (!rowAt(selectedTarget(), model.frame).rle) editHere("outline");
  changed();
}

export async function chooseModel(name) {
  if (await runJob(`Loading the model ${name}`, () => post(`load?model=${encodeURIComponent(name)}`))) {
    await command("model", { name });
    model.clickOutlines ||= name === "large";
  }
  changed();
}

export async function joinTargets() {
  const { id, into } = model.joinable;
  finishMode();
  if (await edit({ edit: "join", target: id, into })) select(into);
}

export async function toggleTracking() {
  hold();
  finishMode();
  if (model.state.busy) {
    await command("stop");
    return;
  }
  trackedFrom = model.frame;
  const moved = () => model.wanted !== trackedFrom || model.playing || model.naming;
  if ((await command("track", { frame: model.frame })) && !moved()) model.following = true;
}

/** Show the frame that the tracker is at. When it is done, go back to where it began, ready to play. */
export async function followTracker() {
  if (!model.following) return;
  const { busy, at } = model.state;
  model.following = busy;
  if (!busy) await show(trackedFrom);
  else if (at !== null) await show(at);
}

/** Undo or redo, and show what that changed. */
export async function travel(way) {
  element("name").blur();
  const answer = await command(way, () => {
    const step = model.state[way];
    const foreign = step?.tab && step.tab !== TAB;
    if (!step || (foreign && !confirm(`Another tab made this change: ${step.summary}. Really ${way} it?`))) return null;
    return {};
  });
  if (!answer) return;
  const { summary, target, frame } = answer.change;
  notify(`${way === "undo" ? "Undone" : "Redone"}: ${summary}.`);
  const stillOutlining = findTarget(target) && model.outlining?.id === target && model.outlining.frame === frame;
  if (stillOutlining) return;
  if (findTarget(target)) model.selected = target;
  go(frame ?? model.wanted);
}

export function toKeyframe(way) {
  const count = lastFrame() + 1;
  const distance = ({ frame }) => (way * (frame - model.wanted) + count - 1) % count;
  const [nearest] = (selectedTarget()?.keys ?? []).toSorted((a, b) => distance(a) - distance(b));
  if (nearest) go(nearest.frame);
}

function visit(stop) {
  const target = findTarget(stop.target);
  if (!target) return;
  model.selected = target.id;
  go(stop.frame);
  const frames = stop.suspect ? `, frames ${stop.first} to ${stop.last}` : "";
  notify(`${titleOf(target)}${frames}: ${stop.reason}.`);
}

/** Go to the worst stop that has not been visited, and round again after the last. */
export async function toNextStop() {
  await refreshStops();
  const isVisited = (stop) => visited.some((each) => each.target === stop.target && each.frame === stop.frame);
  if (model.stops.every(isVisited)) visited.length = 0;
  const stop = model.stops.find((each) => !isVisited(each));
  if (!stop) {
    notify("Nothing looks wrong.");
    return;
  }
  visited.push(stop);
  visit(stop);
}

export function toPreviousStop() {
  if (visited.length > 1 && visited.at(-1).frame === model.wanted) visited.pop();
  if (visited.length) visit(visited.at(-1));
}
