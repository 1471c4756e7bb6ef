// The list of targets, the buttons' states and the lines of text.

import { edit, select } from "./actions.js";
import { clock } from "./canvas.js";
import { counted, create, element, setMessage } from "./common.js";
import {
  colourOf, findTarget, hasMasks, lastFrame, model, rowAt, selectedTarget, titleOf, unfinishedBoxes,
} from "./model.js";
import { startNaming } from "./naming.js";
import { boxText } from "./stage.js";

const items = new Map(); // by id
let scrolledTo = null;

function makeItem(id) {
  const remove = create("button", { title: "Delete", ariaLabel: `Delete target ${id}` }, "\u2715");
  const item = create("li", {}, create("b", {}, id), create("span"), create("output"), remove);
  item.onclick = () => select(id);
  item.ondblclick = (event) => {
    if (event.target !== remove) startNaming({ id }, findTarget(id).label);
  };
  remove.onclick = (event) => {
    event.stopPropagation();
    remove.blur();
    // The second click of a double click would hit the row that has moved up.
    if (event.detail <= 1) edit({ edit: "remove", target: id });
  };
  return item;
}

function describe(row) {
  if (!row) return "";
  if (!row.box) return "out of sight";
  if (row.key) return "keyframe";
  return row.lost ? "lost" : row.score.toFixed(2);
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function drawTargets() {
  const ids = new Set(model.targets.map((target) => target.id));
  for (const [id, item] of items) {
    if (ids.has(id)) continue;
    items.delete(id);
    item.remove();
  }
  model.targets.forEach((target, place) => {
    if (!items.has(target.id)) {
      items.set(target.id, makeItem(target.id));
      element("targets").insertBefore(items.get(target.id), element("targets").children[place]);
    }
    const item = items.get(target.id);
    const [badge, name, score] = item.children;
    item.classList.toggle("selected", target.id === model.selected);
    badge.style.background = colourOf(target);
    setText(name, target.label);
    setText(score, describe(rowAt(target, model.frame)));
  });
}

function hint() {
  const target = selectedTarget();
  const how = model.clickOutlines ? "Drag or click" : "Drag";
  if (model.outlining) return "Click to add a part, right-click to remove one. Enter finishes.";
  if (model.naming) return "Type its name. Enter finishes, and Esc cancels.";
  if (model.rough) return "Loading the full picture\u2026";
  if (model.armed === "redraw" && target) return `${how} to say where ${titleOf(target)} is in this frame.`;
  if (model.armed || !target) return `${how} to make a new target.`;
  return `${how} for a new target. To correct ${titleOf(target)}, move its box, or hold Shift and draw it afresh.`;
}

function status(unfinished) {
  const left = counted(unfinished, "box", "boxes");
  if (model.fault) return model.lostEdit ? "Your last edit was not saved." : "Not saving.";
  if (model.unsent) return "Saving\u2026";
  if (model.state.mending !== null) return `Following up the correction, at frame ${model.state.mending}\u2026`;
  if (model.state.busy) return `Tracking\u2026 ${left} to go.`;
  return unfinished ? `Saved. ${left} to track.` : `Saved in ${model.video.project}.`;
}

function drawDetails() {
  const { frame, joinable } = model;
  const target = selectedTarget();
  element("empty").hidden = Boolean(target || model.naming);
  element("details").hidden = !target && !model.naming;
  const into = joinable?.id === model.selected && findTarget(joinable.into);
  element("join").hidden = !into || target.keys.length > 1 || target.keys[0].frame !== frame;
  if (into) setText(element("join"), `No, this is ${titleOf(into)}`);
  const row = target && rowAt(target, frame);
  const beforeFirst = target && frame < target.keys[0].frame;
  const box = row?.box ? boxText(row.box) : "";
  if (!model.naming) element("name").value = target?.label ?? "";
  if (element("box").value !== box) element("box").value = box;
  setText(element("absent").firstChild, beforeFirst ? "Out of sight up to here" : "Out of sight from here");
  setText(element("backward").firstChild, target?.backward ? "Start at the first keyframe" : "Also track backwards");
  setText(element("again"), `Track afresh with ${model.state.model}`);
  const hasOtherBox = target?.keys.some((key) => key.box && key.frame !== frame);
  setEnabled({
    redraw: target,
    refine: row?.box,
    confirm: row?.box && !row.key,
    absent: hasOtherBox && row?.box !== null && (row || !beforeFirst),
    unplace: row?.key && hasOtherBox,
    backward: target?.keys[0].frame > 0 && target.keys[0].box,
    again: target?.stretches.some(({ id }) => model.parts.get(id).written),
  });
}

function setEnabled(states) {
  for (const [id, enabled] of Object.entries(states)) element(id).disabled = !enabled;
}

export function drawPanel() {
  const { state, video, frame } = model;
  const unfinished = unfinishedBoxes();
  const preparing = state.previews < 1 ? `  \u00b7  preparing quick jumps, ${Math.floor(100 * state.previews)}%` : "";
  drawTargets();
  drawDetails();
  if (scrolledTo !== model.selected) items.get(model.selected)?.scrollIntoView({ block: "nearest" });
  scrolledTo = model.selected;

  setMessage("fault", model.fault);
  setText(element("status"), status(unfinished));
  setText(element("hint"), hint());
  setText(element("track"), state.busy ? "Stop" : "Track");
  setText(element("play"), model.playing ? "Pause" : "Play");
  setText(element("position"), `of ${lastFrame()}  \u00b7  ${clock(video.times[frame])}${preparing}`);
  setText(element("doubt").firstChild, `Review (${model.stops.filter((stop) => stop.suspect).length})`);
  setText(element("reviewed"), state.reviewed ? "Done \u2713" : "Mark as done");
  setEnabled({ undo: state.undo, redo: state.redo, track: state.busy || unfinished, reviewed: !unfinished });
  element("undo").title = `Undo: ${state.undo?.summary ?? "nothing"} (Ctrl+Z)`;
  element("redo").title = `Redo: ${state.redo?.summary ?? "nothing"} (Ctrl+Shift+Z)`;
  element("status").classList.toggle("failed", Boolean(model.fault));
  element("track").classList.toggle("busy", state.busy);
  const pressed = {
    new: model.armed === "new",
    redraw: model.armed === "redraw",
    outlines: model.clickOutlines,
    refine: model.outlining,
    reviewed: state.reviewed,
  };
  for (const [id, on] of Object.entries(pressed)) element(id).ariaPressed = Boolean(on);
  if (element("menu").open) {
    for (const button of document.querySelectorAll("[data-masks]")) button.disabled = !hasMasks();
  }
  element("stage").dataset.frame = frame;
  element("stage").dataset.rough = model.rough;
  if (document.activeElement !== element("frame")) element("frame").value = frame;
  if (document.activeElement !== element("model")) element("model").value = state.model;
}
