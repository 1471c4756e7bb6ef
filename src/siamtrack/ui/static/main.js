// What the buttons and the keys do.

import {
  ask, changed, complain, lastFrame, model, onChange, prepare, rowAt, selectedTarget, send, show, untrackedFrames,
} from "./model.js";
import { drawPanel, element, focusName } from "./panel.js";
import { drawStage, fit as fitStage, setUpStage } from "./stage.js";
import { drawTimeline, fit as fitTimeline, setUpTimeline } from "./timeline.js";

const POLL_MS = 60;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let playing = null; // a token for the playback that is running
let following = false; // whether the view moves with the tracker
let polling = false;
let exporting = false;
let lastMessage = "";

async function poll() {
  polling = true;
  try {
    while (model.state.busy) {
      await Promise.all([send("state"), pause(POLL_MS)]);
      const { at, busy } = model.state;
      if (following && busy && at !== null) await show(at);
    }
  } finally {
    polling = following = false;
  }
}

async function watchPreviews() {
  while ((model.previews = await (await ask("previews")).json()) < 1) {
    changed();
    await pause(1000);
  }
  changed();
}

async function command(path, body) {
  element("error").hidden = true;
  try {
    await send(path, body);
    if (model.state.busy && !polling) poll().catch(complain);
    return true;
  } catch (error) {
    complain(error);
  }
}

const edit = (body) => command("edit", body);
const editHere = (name, more) => edit({ edit: name, target: model.selected, frame: model.frame, ...more });

function hold() {
  [playing, following] = [null, false];
  document.activeElement.blur();
}

function go(frame) {
  hold();
  element("error").hidden = true;
  show(frame).catch(complain);
}

async function play() {
  const { times } = model.video;
  const token = (playing = playing ? null : {});
  following = false;
  changed();
  if (token && model.frame === lastFrame()) await show(0);
  // The clock follows the pictures where they cannot be shown in time, so that no frame is passed over.
  for (let due = performance.now(); token && playing === token && model.frame < lastFrame(); ) {
    const next = model.frame + 1;
    prepare(next);
    due = Math.max(due + 1000 * (times[next] - times[next - 1]), performance.now());
    await pause(due - performance.now());
    if (playing === token) await show(next);
  }
  if (playing === token) playing = null;
  changed();
}

/** Go to the nearest of some stops in one direction, and round again after the last. */
function jump(stopsOf, way, targets) {
  const ahead = (frame) => (way * (frame - model.wanted) + lastFrame()) % (lastFrame() + 1);
  const stops = targets.flatMap((target) => stopsOf(target).map((frame) => ({ frame, id: target.id })));
  const [stop] = stops.sort((a, b) => ahead(a.frame) - ahead(b.frame));
  if (!stop) return;
  model.selected = stop.id;
  go(stop.frame);
  changed();
}

const toKeyframe = (way) => jump(({ keys }) => keys.map(([frame]) => frame), way, [selectedTarget() ?? []].flat());
const toDoubt = (way) => jump(({ doubts }) => doubts, way, model.state.targets);

function select(way) {
  const { targets } = model.state;
  model.selected = targets.at((targets.indexOf(selectedTarget()) + way) % targets.length)?.id ?? null;
}

async function place(frame, box, target) {
  if (target) return edit({ edit: "place", target: target.id, frame, box });
  if (!(await edit({ edit: "add", frame, box, label: selectedTarget()?.label }))) return;
  Object.assign(model, { selected: model.state.targets.at(-1).id, drawingNew: false });
  changed();
  focusName(model.selected);
}

async function download(kind) {
  element("export").open = false;
  const untracked = untrackedFrames();
  if (untracked && !confirm(`${untracked.toLocaleString()} boxes are not tracked yet. Export without them?`)) return;
  exporting = true;
  changed();
  try {
    const response = await ask(`export/${kind}?target=${model.selected}`, { method: "POST" });
    const href = URL.createObjectURL(await response.blob());
    const name = `${model.video.name.replace(/\.\w+$/, "")}.${response.headers.get("X-Ending")}`;
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    complain(error);
  }
  exporting = false;
  changed();
}

const buttons = {
  track() {
    [playing, following] = [null, !model.state.busy];
    command(model.state.busy ? "stop" : `track?near=${model.frame}`);
  },
  undo: () => command("undo"),
  redo: () => command("redo"),
  new() {
    model.drawingNew = !model.drawingNew;
    changed();
  },
  confirm: () => editHere("place", { box: rowAt(selectedTarget(), model.frame).box }),
  absent: () => editHere("place", { box: null }),
  unplace: () => editHere("unplace"),
  backward: () => edit({ edit: "extend", target: model.selected, backward: !selectedTarget().backward }),
  back: () => go(model.wanted - 1),
  forward: () => go(model.wanted + 1),
  play: () => play().catch(complain),
  doubt: () => toDoubt(1),
  help: () => element("keys").showModal(),
  close: () => element("keys").close(),
};

const press = (id) => () => element(id).click();
const keys = {
  arrowleft: ({ shiftKey }) => go(model.wanted - (shiftKey ? 10 : 1)),
  arrowright: ({ shiftKey }) => go(model.wanted + (shiftKey ? 10 : 1)),
  arrowup: () => select(-1),
  arrowdown: () => select(1),
  home: () => go(0),
  end: () => go(lastFrame()),
  "[": () => toKeyframe(-1),
  "]": () => toKeyframe(1),
  d: ({ shiftKey }) => toDoubt(shiftKey ? -1 : 1),
  f: () => [fitStage(), fitTimeline()],
  escape: () => Object.assign(model, { drawingNew: false }),
  "ctrl+z": ({ shiftKey }) => element(shiftKey ? "redo" : "undo").click(),
  "ctrl+y": press("redo"),
  " ": press("play"),
  t: press("track"),
  n: press("new"),
  k: press("confirm"),
  o: press("absent"),
  b: press("backward"),
  delete: press("unplace"),
  backspace: press("unplace"),
  "?": press("help"),
};

function onKey(event) {
  if (event.target.matches("input")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  const action = keys[(event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase()];
  const pressing = event.key === " " && event.target.matches(":is(button, summary):focus-visible");
  if (!action || pressing || event.altKey || element("keys").open) return;
  event.preventDefault();
  action(event);
  changed();
}

async function start() {
  model.video = await (await ask("video")).json();
  document.title = `${model.video.name} \u2013 siamtrack`;
  element("title").textContent = model.video.name;
  onChange(() => {
    drawPanel({ edit, playing, exporting });
    drawStage();
    drawTimeline();
    if (model.state.message && model.state.message !== lastMessage) complain(model.state);
    lastMessage = model.state.message;
  });
  for (const [id, action] of Object.entries(buttons)) element(id).onclick = action;
  for (const button of document.querySelectorAll("[data-export]")) button.onclick = () => download(button.dataset.export);
  element("frame").onchange = ({ target }) => go(target.valueAsNumber);
  addEventListener("keydown", onKey);
  // After a click, Space should play and not press that button again.
  addEventListener("click", ({ target, detail }) => detail && target.closest("button, summary")?.blur());
  addEventListener("pointerdown", ({ target }) => target.closest("#export") || (element("export").open = false));
  addEventListener("pagehide", () => sessionStorage.setItem("frame", model.frame));
  setUpStage({ hold, place });
  setUpTimeline({ go });
  await command("state");
  await show(Number(sessionStorage.getItem("frame"))).catch(complain);
  await watchPreviews();
}

start().catch(complain);
