// What drags and clicks on the frame mean. That depends on where they are and on the armed tool, and on nothing else.

import { addClick, finishMode, placeBox, startOutline } from "./actions.js";
import { wheelZoom } from "./canvas.js";
import { clamp, element } from "./common.js";
import { hold } from "./frames.js";
import { changed, model, rowAt } from "./model.js";
import { inFrame, layout, pin, zoomAt } from "./view.js";

const GRIP = 6; // screen pixels around an edge that take hold of it
const SLIP = 3; // screen pixels that the pointer may move in a click
const SAME_OBJECT = 0.5; // the overlap with a box at which a new one replaces it
const canvas = element("stage");

export const gesture = { drag: null, pointer: null };

/** The boxes in the frame on show. */
function boxes() {
  const { placed, frame } = model;
  const boxOf = (target) => (placed?.id === target.id && placed.frame === frame ? placed : rowAt(target, frame))?.box;
  return model.targets.map((target) => ({ id: target.id, box: boxOf(target) })).filter(({ box }) => box);
}

function overlap(a, b) {
  const shared = (axis) => Math.min(a[axis] + a[axis + 2], b[axis] + b[axis + 2]) - Math.max(a[axis], b[axis]);
  const area = Math.max(shared(0), 0) * Math.max(shared(1), 0);
  return area / (a[2] * a[3] + b[2] * b[3] - area);
}

/** Along one axis: -1 or 1 on the low or the high edge, 0 between them, and null outside. */
function edgeAt(value, low, length, reach) {
  const gap = Math.min(value - low, low + length - value);
  if (gap < -reach) return null;
  if (gap > Math.min(reach, length / 4)) return 0;
  return value < low + length / 2 ? -1 : 1;
}

/** The boxes under a point, the smallest first, each with its edges there. */
function boxesAt(point) {
  const reach = GRIP / layout().scale;
  return boxes()
    .map(({ id, box }) => ({ id, box, edges: point.map((at, axis) => edgeAt(at, box[axis], box[axis + 2], reach)) }))
    .filter(({ edges }) => !edges.includes(null))
    .sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3]);
}

/** Only the selected box can be taken hold of, so that drawing in a crowd moves no other. */
const grip = (point) => boxesAt(point).find(({ id }) => id === model.selected);

const toolFor = (event) => (event.shiftKey && model.selected !== null ? "redraw" : model.armed);

/** The ends of the dragged box along one axis. */
function draggedEnds({ held, from }, to, axis) {
  const move = to[axis] - from[axis];
  const ends = held ? [held.box[axis], held.box[axis] + held.box[axis + 2]] : [from[axis], to[axis]];
  if (held && !held.edges.some(Boolean)) return ends.map((end) => end + move);
  if (held?.edges[axis]) ends[held.edges[axis] < 0 ? 0 : 1] += move;
  return ends.map((end) => clamp(end, 0, model.video.size[axis])).sort((a, b) => a - b);
}

/** The id of the target that a dragged box is for, or null for a new one. */
function owner({ held, tool, box }) {
  if (held) return held.id;
  if (tool) return tool === "redraw" ? model.selected : null;
  const [closest] = boxes().sort((a, b) => overlap(b.box, box) - overlap(a.box, box));
  return closest && overlap(closest.box, box) > SAME_OBJECT ? closest.id : null;
}

function cursor(held) {
  if (!held || model.outlining) return "crosshair";
  const [across, down] = held.edges;
  if (!across && !down) return "move";
  return `${["n", "", "s"][down + 1]}${["w", "", "e"][across + 1]}-resize`;
}

function onDown(event) {
  if (gesture.drag) return;
  canvas.setPointerCapture(event.pointerId);
  const from = inFrame(event);
  const tool = toolFor(event);
  const pans = event.button !== 0;
  if (!pans) hold();
  const held = tool || pans ? undefined : grip(from);
  const screen = [event.offsetX, event.offsetY];
  gesture.drag = { from, screen, tool, pans, held, frame: model.frame, seen: model.state.revision };
}

function onMove(event) {
  const { drag } = gesture;
  const to = inFrame(event);
  gesture.pointer = [event.offsetX, event.offsetY];
  if (!drag) {
    canvas.style.cursor = cursor(toolFor(event) ? undefined : grip(to));
    return;
  }
  drag.moved ||= Math.hypot(event.offsetX - drag.screen[0], event.offsetY - drag.screen[1]) > SLIP;
  if (drag.moved && drag.pans) {
    pin(drag.from, event);
  } else if (drag.moved) {
    const [left, right] = draggedEnds(drag, to, 0);
    const [top, bottom] = draggedEnds(drag, to, 1);
    drag.box = [left, top, right - left, bottom - top];
    drag.id = owner(drag);
  }
}

function onClick({ from, tool, pans }, event) {
  const [hit] = tool ? [] : boxesAt(from);
  const inPicture = from.every((value, axis) => value >= 0 && value < model.video.size[axis]);
  if (model.outlining && !tool && inPicture) {
    addClick([...from, !pans && !event.altKey]);
    return;
  }
  if (pans) return;
  if (model.clickOutlines && !hit && inPicture) {
    startOutline(tool === "redraw" ? model.selected : null, [...from, true]);
    return;
  }
  if (tool) return;
  finishMode();
  if (hit) model.selected = hit.id;
}

function onUp(event) {
  const { drag } = gesture;
  gesture.drag = null;
  if (!drag) return;
  if (!drag.moved) onClick(drag, event);
  else if (drag.box && Math.min(drag.box[2], drag.box[3]) * layout().scale >= 2) placeBox(drag);
  changed();
}

/** Gives whether there was one. */
export function cancelDrag() {
  const dragging = Boolean(gesture.drag);
  gesture.drag = null;
  return dragging;
}

export function setUpGestures(redraw) {
  const thenRedraw = (handler) => (event) => {
    handler(event);
    redraw();
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onmousedown = (event) => event.preventDefault(); // a name can be typed between the clicks of an outline
  canvas.onpointerdown = onDown;
  canvas.onpointermove = thenRedraw(onMove);
  canvas.onpointerup = onUp;
  canvas.onpointercancel = thenRedraw(cancelDrag);
  canvas.onpointerleave = thenRedraw(() => (gesture.pointer = null));
  const onWheel = (event) => {
    event.preventDefault();
    zoomAt(event, wheelZoom(event));
  };
  canvas.addEventListener("wheel", thenRedraw(onWheel), { passive: false });
  new ResizeObserver(redraw).observe(canvas);
}
