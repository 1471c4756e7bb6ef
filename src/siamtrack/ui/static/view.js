// Which part of the frame the stage shows.

import { clamp, element } from "./common.js";
import { model } from "./model.js";

const MOST_ZOOM = 40;
const ROAMING = 0.2; // of the view's size: how far a target may get from its middle before the view follows
const canvas = element("stage");
let zoom = 1;
let centre = null;

const room = () => [canvas.clientWidth, canvas.clientHeight];

/** Screen pixels for each of the frame's, and where the frame's corner is. */
export function layout() {
  const { size } = model.video;
  const scale = zoom * Math.min(canvas.clientWidth / size[0], canvas.clientHeight / size[1]);
  const origin = room().map((length, axis) => {
    const half = length / 2 / scale;
    const middle = size[axis] / 2;
    const shown = half >= middle ? middle : clamp(centre?.[axis] ?? middle, half, size[axis] - half);
    return length / 2 - shown * scale;
  });
  return { scale, origin };
}

export function inFrame(event) {
  const { scale, origin } = layout();
  return [(event.offsetX - origin[0]) / scale, (event.offsetY - origin[1]) / scale];
}

/** Put a point of the frame under the pointer. */
export function pin(point, event) {
  const { scale } = layout();
  const away = [canvas.clientWidth / 2 - event.offsetX, canvas.clientHeight / 2 - event.offsetY];
  centre = point.map((value, axis) => value + away[axis] / scale);
}

export function zoomAt(event, factor) {
  const point = inFrame(event);
  zoom = clamp(zoom * factor, 1, MOST_ZOOM);
  pin(point, event);
}

export function fitView() {
  zoom = 1;
  centre = null;
}

/** Move the view no more than is needed to keep a box near its middle. */
export function follow(box) {
  if (!centre) return;
  const { scale } = layout();
  centre = room().map((length, axis) => {
    const middle = box[axis] + box[axis + 2] / 2;
    const slack = (ROAMING * length) / scale;
    return clamp(centre[axis], middle - slack, middle + slack);
  });
}
