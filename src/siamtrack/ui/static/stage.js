// Drawing the frame with its masks and boxes.

import { begin } from "./canvas.js";
import { clamp, element } from "./common.js";
import { sharpenIfCoarse } from "./frames.js";
import { gesture } from "./gestures.js";
import { maskPicture } from "./masks.js";
import { DOUBT, LOST, colourOf, findTarget, isDoubtful, model, rowAt, selectedTarget, titleOf } from "./model.js";
import { follow, layout } from "./view.js";

const CAPTION_HEIGHT = 17;
const canvas = element("stage");
let followed = ""; // the frame and the target that the view last moved for

export const boxText = (box) => box.map((value) => Number(value.toFixed(1))).join(",");

function onScreen([x, y, w, h]) {
  const { scale, origin } = layout();
  return [origin[0] + x * scale, origin[1] + y * scale, w * scale, h * scale];
}

function drawCaption(context, [x, y, , h], colour, caption, selected) {
  const width = context.measureText(caption).width + 10;
  const left = clamp(x - 1, 0, canvas.clientWidth - width);
  const top = y > CAPTION_HEIGHT + 7 ? y - CAPTION_HEIGHT - 5 : y + h + 5;
  context.fillStyle = selected ? colour : "#0d0f13b0";
  context.fillRect(left, top, width, CAPTION_HEIGHT);
  context.fillStyle = selected ? "#0d0f13" : colour;
  context.fillText(caption, left + 5, top + 13);
}

function drawBox(context, box, colour, caption, { selected, dashed }) {
  const [x, y, w, h] = onScreen(box);
  if (x > canvas.clientWidth || y > canvas.clientHeight || x + w < 0 || y + h < 0) return;
  context.setLineDash(dashed ? [6, 4] : []);
  context.strokeStyle = "#0008";
  context.lineWidth = selected ? 4 : 3;
  context.strokeRect(x, y, w, h);
  context.strokeStyle = colour;
  context.lineWidth = selected ? 2 : 1.5;
  context.strokeRect(x, y, w, h);
  context.fillStyle = colour;
  const corners = selected ? [[x, y], [x + w, y], [x, y + h], [x + w, y + h]] : [];
  for (const [left, top] of corners) context.fillRect(left - 3, top - 3, 6, 6);
  drawCaption(context, [x, y, w, h], colour, caption, selected);
}

function drawMask(context, rle, colour) {
  const { image, box } = maskPicture(rle, colour);
  context.globalAlpha = 0.45;
  context.drawImage(image, ...onScreen(box));
  context.globalAlpha = 1;
}

function drawClicks(context, clicks) {
  context.setLineDash([]);
  context.strokeStyle = "#fff";
  context.lineWidth = 1.5;
  for (const [x, y, inside] of clicks) {
    const [left, top] = onScreen([x, y, 0, 0]);
    context.beginPath();
    context.arc(left, top, 4, 0, 2 * Math.PI);
    context.fillStyle = inside ? "#16a34a" : LOST;
    context.fill();
    context.stroke();
  }
}

function drawTarget(context, target, row) {
  const selected = target.id === model.selected;
  let colour = colourOf(target);
  let note = row.score.toFixed(2);
  if (isDoubtful(row)) colour = row.lost ? LOST : DOUBT;
  if (row.lost) note = "lost";
  if (row.key) note = "\u25c6";
  const caption = selected ? `${titleOf(target)}  ${note}` : titleOf(target);
  drawBox(context, row.box, colour, caption, { selected, dashed: row.lost });
  if (model.outlining?.id === target.id) drawClicks(context, row.clicks ?? []);
}

/** A box under the pointer or on its way to the server. Its caption says what letting go will do. */
function drawSketch(context, { id, box }) {
  const target = findTarget(id);
  const caption = `${target ? titleOf(target) : "new target"}  ${boxText(box)}`;
  drawBox(context, box, target ? colourOf(target) : "#fff", caption, { selected: true });
}

function followSelected() {
  const now = `${model.frame} ${model.selected}`;
  const box = selectedTarget() && rowAt(selectedTarget(), model.frame)?.box;
  if (box && now !== followed && !gesture.drag) follow(box);
  followed = now;
}

export function drawStage() {
  followSelected();
  sharpenIfCoarse();
  const context = begin(canvas);
  context.imageSmoothingEnabled = layout().scale < 4;
  if (model.image) context.drawImage(model.image, ...onScreen([0, 0, ...model.video.size]));
  if (gesture.pointer && canvas.style.cursor === "crosshair") {
    context.fillStyle = "#fff5";
    context.fillRect(gesture.pointer[0], 0, 1, canvas.clientHeight);
    context.fillRect(0, gesture.pointer[1], canvas.clientWidth, 1);
  }
  const sketches = [model.placed, gesture.drag].filter((each) => each?.box && each.frame === model.frame);
  const others = model.targets.filter((target) => target.id !== model.selected);
  const shown = [...others, selectedTarget()]
    .filter((target) => target && !sketches.some((sketch) => sketch.id === target.id))
    .map((target) => ({ target, row: rowAt(target, model.frame) }))
    .filter(({ row }) => row?.box);
  for (const { target, row } of shown) if (row.rle) drawMask(context, row.rle, colourOf(target));
  for (const { target, row } of shown) drawTarget(context, target, row);
  for (const sketch of sketches) drawSketch(context, sketch);
}
