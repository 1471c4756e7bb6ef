// The list of targets, the buttons' states and the lines of text.

import { clock } from "./canvas.js";
import { changed, colourOf, lastFrame, model, rowAt, selectedTarget, untrackedFrames } from "./model.js";
import { corrected } from "./stage.js";

export const element = (id) => document.getElementById(id);
const items = new Map();

function makeItem(id, edit) {
  const item = document.createElement("li");
  const [badge, name, score, remove] = ["b", "input", "output", "button"].map((tag) => document.createElement(tag));
  item.append(badge, name, score, remove);
  badge.textContent = id;
  Object.assign(name, { ariaLabel: `Name of target ${id}`, maxLength: 200, spellcheck: false });
  Object.assign(remove, { textContent: "\u2715", title: "Delete", ariaLabel: `Delete target ${id}` });
  item.onpointerdown = name.onfocus = () => {
    model.selected = id;
    changed();
  };
  name.onchange = () => edit({ edit: "rename", target: id, label: name.value });
  remove.onclick = () => edit({ edit: "remove", target: id });
  return item;
}

export function focusName(id) {
  items.get(id).querySelector("input").select();
}

function describe(row) {
  if (!row) return "";
  if (!row.box) return "out of sight";
  return row.key ? "keyframe" : row.lost ? "lost" : row.score.toFixed(2);
}

function drawTargets(edit) {
  const { targets } = model.state;
  for (const [id, item] of items) {
    if (!targets.some((target) => target.id === id) && items.delete(id)) item.remove();
  }
  targets.forEach((target, place) => {
    if (!items.has(target.id)) {
      items.set(target.id, makeItem(target.id, edit));
      element("targets").insertBefore(items.get(target.id), element("targets").children[place]);
    }
    const item = items.get(target.id);
    const [badge, name, score] = item.children;
    item.classList.toggle("selected", target.id === model.selected);
    badge.style.background = colourOf(target);
    if (document.activeElement !== name) name.value = target.label;
    score.textContent = describe(rowAt(target, model.frame));
  });
}

function hint() {
  if (model.rough) return "Loading the full picture\u2026";
  const target = corrected();
  if (!target) return "Drag to draw a new target.";
  return `Drag to correct \u201c${target.label}\u201d in this frame, or press N for a new target.`;
}

export function drawPanel({ edit, playing, exporting }) {
  const { state, video, frame } = model;
  const target = selectedTarget();
  const row = target && rowAt(target, frame);
  const untracked = untrackedFrames();
  const doubts = state.targets.reduce((sum, each) => sum + each.doubts.length, 0);
  const unfinished = state.targets.some((each) => each.stretches.some((stretch) => !stretch.done));
  const left = untracked ? ` ${untracked.toLocaleString()} boxes to go.` : "";
  const saved = `Saved in ${video.project}.${left}`;
  const preparing = model.previews < 1 ? `  \u00b7  preparing quick jumps, ${Math.floor(100 * model.previews)}%` : "";
  drawTargets(edit);
  const texts = {
    status: exporting ? "Exporting\u2026" : state.busy ? `Tracking\u2026${left}` : saved,
    track: state.busy ? "Stop" : "Track",
    play: playing ? "Pause" : "Play",
    position: `of ${lastFrame()}  \u00b7  ${clock(video.times[frame])}${preparing}`,
    hint: hint(),
  };
  const enabled = {
    undo: state.canUndo,
    redo: state.canRedo,
    track: state.busy || unfinished,
    doubt: doubts,
    confirm: row?.box && !row.key,
    absent: target && row?.box !== null && target.keys.some(([at, box]) => box && at < frame),
    unplace: row?.key && target.keys.some(([at, box]) => box && at !== frame),
    backward: target?.keys[0][0] > 0,
  };
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
  for (const [id, on] of Object.entries(enabled)) element(id).disabled = !on;
  element("doubt").firstChild.textContent = `Next doubtful frame (${doubts})`;
  element("backward").firstChild.textContent = target?.backward ? "Start at the first keyframe" : "Also track backwards";
  element("track").classList.toggle("busy", state.busy);
  element("new").ariaPressed = model.drawingNew;
  element("empty").hidden = Boolean(target);
  element("actions").hidden = !target;
  Object.assign(element("stage").dataset, { frame, rough: model.rough });
  if (document.activeElement !== element("frame")) element("frame").value = frame;
}
