// Starts the editor, and binds its buttons and keys.

import * as actions from "./actions.js";
import { complain, element, get, setMessage } from "./common.js";
import { hold, play, show } from "./frames.js";
import { cancelDrag, gesture, setUpGestures } from "./gestures.js";
import { closeMenu, setUpMenu } from "./menu.js";
import { changed, lastFrame, model, onChange, rowAt, selectedTarget } from "./model.js";
import { cancelNaming, setUpNaming, startNaming } from "./naming.js";
import { drawPanel } from "./panel.js";
import { drawStage } from "./stage.js";
import { keepInStep, refresh } from "./sync.js";
import { drawTimeline, fitTimeline, setUpTimeline } from "./timeline.js";
import { fitView } from "./view.js";

const { edit, editHere, finishMode, go } = actions;

function togglePlaying() {
  finishMode();
  return model.playing ? hold() : play();
}

function keepBox() {
  const { box, rle } = rowAt(selectedTarget(), model.frame);
  editHere("place", { box, rle });
}

function fit() {
  fitView();
  fitTimeline();
}

/** Each press cancels one thing, the most recent first. */
function escape() {
  if (cancelDrag() || closeMenu()) return;
  if (model.naming) cancelNaming();
  if (document.activeElement === element("frame")) element("frame").value = model.frame;
  setMessage("error", "");
  finishMode();
}

function enter() {
  const target = selectedTarget();
  if (model.outlining || document.activeElement.matches("input")) finishMode();
  else if (target) startNaming({ id: target.id }, target.label);
}

const buttons = {
  track: actions.toggleTracking,
  undo: () => actions.travel("undo"),
  redo: () => actions.travel("redo"),
  new: () => actions.arm("new"),
  redraw: () => actions.arm("redraw"),
  outlines: actions.toggleClickOutlines,
  refine: actions.refineOutline,
  join: actions.joinTargets,
  confirm: keepBox,
  absent: () => editHere("hide"),
  unplace: () => editHere("unplace"),
  backward: () => edit({ edit: "extend", target: model.selected, backward: !selectedTarget().backward }),
  again: () => edit({ edit: "retrack", target: model.selected }),
  reviewed: () => edit({ edit: "review", done: !model.state.reviewed }),
  back: () => go(model.wanted - 1),
  forward: () => go(model.wanted + 1),
  play: togglePlaying,
  doubt: actions.toNextStop,
  help: () => element("keys").showModal(),
};

const press = (id) => () => element(id).click();

// These work in a text field too.
const fieldKeys = {
  escape,
  enter,
  "ctrl+z": ({ shiftKey }) => actions.travel(shiftKey ? "redo" : "undo"),
  "ctrl+y": () => actions.travel("redo"),
};

const keys = {
  ...fieldKeys,
  arrowleft: ({ shiftKey }) => go(model.wanted - (shiftKey ? 10 : 1)),
  arrowright: ({ shiftKey }) => go(model.wanted + (shiftKey ? 10 : 1)),
  arrowup: () => actions.selectNeighbour(-1),
  arrowdown: () => actions.selectNeighbour(1),
  home: () => go(0),
  end: () => go(lastFrame()),
  "[": () => actions.toKeyframe(-1),
  "]": () => actions.toKeyframe(1),
  d: ({ shiftKey }) => (shiftKey ? actions.toPreviousStop() : actions.toNextStop()),
  t: actions.toggleTracking,
  f: fit,
  " ": press("play"),
  n: press("new"),
  r: press("redraw"),
  c: press("outlines"),
  m: press("refine"),
  k: press("confirm"),
  o: press("absent"),
  b: press("backward"),
  delete: press("unplace"),
  backspace: press("unplace"),
  "?": press("help"),
};

function run(action, event) {
  Promise.resolve(action(event)).catch(complain);
  changed();
}

function onKey(event) {
  const name = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
  const typing = event.target.matches("input:not([readonly]), select");
  const action = (typing ? fieldKeys : keys)[name];
  const pressing = [" ", "enter"].includes(name) && event.target.matches(":is(a, button, summary):focus-visible");
  if (!action || pressing || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (!gesture.drag || name === "escape") run(action, event);
}

function setUpControls() {
  for (const [id, action] of Object.entries(buttons)) element(id).onclick = (event) => run(action, event);
  element("frame").onchange = ({ target }) => {
    const frame = target.valueAsNumber;
    queueMicrotask(() => go(frame)); // this may be called while the field loses the focus
  };
  element("box").onclick = ({ target }) => target.select();
  element("model").append(...model.video.models.map(([name, text]) => new Option(text, name)));
  element("model").onchange = ({ target }) => {
    const name = target.value;
    target.blur();
    run(() => actions.chooseModel(name));
  };
  addEventListener("keydown", onKey);
  // After a click, Space should play and not press that button again.
  addEventListener("click", ({ target, detail }) => {
    if (detail) target.closest("button, summary")?.blur();
  });
}

async function start() {
  model.video = await get("video");
  const { key, name, alone } = model.video;
  document.title = `${name} \u2013 siamtrack`;
  element("title").textContent = name;
  element("all").hidden = alone;
  await refresh();
  model.clickOutlines = model.state.model === "large";
  onChange(() => {
    drawPanel();
    drawStage();
    drawTimeline();
    actions.expectClick();
  });
  setUpControls();
  setUpGestures(drawStage);
  setUpTimeline();
  setUpNaming();
  setUpMenu();
  addEventListener("pagehide", () => sessionStorage.setItem(`frame ${key}`, model.frame));
  await show(Number(sessionStorage.getItem(`frame ${key}`))).catch(complain);
  await keepInStep(actions.followTracker);
}

start().catch((error) => setMessage("fault", error.message));
