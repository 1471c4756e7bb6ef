// The frame with its boxes, and drawing, moving and resizing them.

import { begin, clamp, onWheel } from "./canvas.js";
import { DOUBT, LOST, changed, colourOf, isDoubtful, model, rowAt, selectedTarget } from "./model.js";

const GRIP = 6; // screen pixels around an edge that take hold of it
const canvas = document.getElementById("stage");
const view = { zoom: 1, centre: null };
let drag = null;
let pointer = null;

/** Screen pixels for each of the frame's, and where the frame's corner is. */
function layout() {
  const { size } = model.video;
  const room = [canvas.clientWidth, canvas.clientHeight];
  const scale = view.zoom * Math.min(room[0] / size[0], room[1] / size[1]);
  const origin = room.map((length, axis) => {
    const [half, middle] = [length / 2 / scale, size[axis] / 2];
    const centre = half >= middle ? middle : clamp(view.centre?.[axis] ?? middle, half, size[axis] - half);
    return length / 2 - centre * scale;
  });
  return { scale, origin };
}

function inFrame(event) {
  const { scale, origin } = layout();
  return [(event.offsetX - origin[0]) / scale, (event.offsetY - origin[1]) / scale];
}

/** Put a point of the frame under the pointer. */
function pin(point, event) {
  const { scale } = layout();
  const away = [canvas.clientWidth / 2 - event.offsetX, canvas.clientHeight / 2 - event.offsetY];
  view.centre = point.map((value, axis) => value + away[axis] / scale);
}

export function fit() {
  Object.assign(view, { zoom: 1, centre: null });
}

/** The target that a fresh box would correct, or nothing if it would be a new one. */
export function corrected() {
  const target = selectedTarget();
  const row = target && rowAt(target, model.frame);
  return model.drawingNew || (row?.key && row.box) ? undefined : target;
}

/** The box under a point, the selected one first, and its edges there: -1, 0 or 1 for each axis. */
function grip(point) {
  const reach = GRIP / layout().scale;
  const found = model.state.targets.flatMap((target) => {
    const row = rowAt(target, model.frame);
    if (!row?.box) return [];
    const gaps = point.map((value, axis) => [value - row.box[axis], row.box[axis] + row.box[axis + 2] - value]);
    if (gaps.flat().some((gap) => gap < -reach)) return [];
    const edge = ([low, high]) => (Math.min(low, high) > Math.min(reach, (low + high) / 4) ? 0 : low < high ? -1 : 1);
    const order = target.id === model.selected ? 0 : row.box[2] * row.box[3];
    return [{ target, start: row.box, edges: gaps.map(edge), order }];
  });
  return found.sort((a, b) => a.order - b.order)[0];
}

function dragged({ start, edges, from }, to) {
  const spans = [0, 1].map((axis) => {
    const move = to[axis] - from[axis];
    const ends = start ? [start[axis], start[axis] + start[axis + 2]] : [from[axis], to[axis]];
    if (start && !edges.some(Boolean)) return ends.map((end) => end + move);
    if (start && edges[axis]) ends[(edges[axis] + 1) / 2] += move;
    return ends.map((end) => clamp(end, 0, model.video.size[axis])).sort((a, b) => a - b);
  });
  return [spans[0][0], spans[1][0], ...spans.map(([low, high]) => high - low)];
}

function cursor(held) {
  if (!held) return "crosshair";
  const [across, down] = held.edges;
  return across || down ? `${["n", "", "s"][down + 1]}${["w", "", "e"][across + 1]}-resize` : "move";
}

function drawBox(context, box, colour, caption, { selected, dashed }) {
  const { scale, origin } = layout();
  const [x, y, w, h] = box.map((value, place) => value * scale + (origin[place] ?? 0));
  context.setLineDash(dashed ? [6, 4] : []);
  for (const [style, width] of [["#0008", selected ? 4 : 3], [colour, selected ? 2 : 1.5]]) {
    Object.assign(context, { strokeStyle: style, lineWidth: width });
    context.strokeRect(x, y, w, h);
  }
  context.fillStyle = colour;
  for (const corner of selected ? [[x, y], [x + w, y], [x, y + h], [x + w, y + h]] : []) {
    context.fillRect(corner[0] - 3, corner[1] - 3, 6, 6);
  }
  if (!caption) return;
  const width = context.measureText(caption).width + 10;
  const [left, top] = [clamp(x - 1, 0, canvas.clientWidth - width), y > 24 ? y - 22 : y + h + 5];
  context.fillRect(left, top, width, 17);
  context.fillStyle = "#0d0f13";
  context.fillText(caption, left + 5, top + 13);
}

export function drawStage() {
  const [context, width, height] = begin(canvas);
  const { scale, origin } = layout();
  context.imageSmoothingEnabled = scale < 4;
  if (model.image) context.drawImage(model.image, ...origin, ...model.video.size.map((length) => length * scale));
  if (pointer && canvas.style.cursor === "crosshair") {
    context.fillStyle = "#fff5";
    context.fillRect(pointer[0], 0, 1, height);
    context.fillRect(0, pointer[1], width, 1);
  }
  for (const target of model.state.targets) {
    const row = rowAt(target, model.frame);
    if (!row?.box || (drag?.box && drag.target?.id === target.id)) continue;
    const colour = row.lost ? LOST : isDoubtful(row) ? DOUBT : colourOf(target);
    const note = row.key ? "\u25c6" : row.lost ? "lost" : row.score.toFixed(2);
    const style = { selected: target.id === model.selected, dashed: row.lost };
    drawBox(context, row.box, colour, style.selected ? `${target.label.slice(0, 30)}  ${note}` : `${target.id}`, style);
  }
  if (drag?.box) drawBox(context, drag.box, drag.target ? colourOf(drag.target) : "#fff", "", { selected: true });
}

/** `hold` is called when a drag starts, and `place` with its frame, its box and its target when it ends. */
export function setUpStage({ hold, place }) {
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    if (drag) return;
    const from = inFrame(event);
    canvas.setPointerCapture(event.pointerId);
    if (event.button) return void (drag = { pan: true, from });
    hold();
    const held = model.drawingNew || event.shiftKey ? undefined : grip(from);
    if (held) model.selected = held.target.id;
    drag = { ...(held ?? { target: corrected() }), from, frame: model.frame };
    changed();
  };
  canvas.onpointermove = (event) => {
    pointer = [event.offsetX, event.offsetY];
    const to = inFrame(event);
    if (drag?.pan) pin(drag.from, event);
    else if (drag && !drag.sent) {
      const far = Math.hypot(to[0] - drag.from[0], to[1] - drag.from[1]) * layout().scale > 3;
      if (far || drag.box) drag.box = dragged(drag, to);
    } else canvas.style.cursor = cursor(model.drawingNew || event.shiftKey ? undefined : grip(to));
    drawStage();
  };
  canvas.onpointerup = async () => {
    if (!drag || drag.sent) return;
    drag.sent = true;
    const { box, frame, target } = drag;
    if (box && Math.min(box[2], box[3]) * layout().scale >= 2) await place(frame, box, target);
    drag = null;
    drawStage();
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = () => {
    pointer = null;
    drawStage();
  };
  onWheel(canvas, (factor, event) => {
    const point = inFrame(event);
    view.zoom = clamp(view.zoom * factor, 1, 40);
    pin(point, event);
    drawStage();
  });
  new ResizeObserver(drawStage).observe(canvas);
}
