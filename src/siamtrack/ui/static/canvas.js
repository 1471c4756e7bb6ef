// What the canvases share.

import { clamp } from "./common.js";

/** A cleared context whose units are CSS pixels. */
export function begin(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}

/** The factor by which a turn of the wheel zooms. */
export function wheelZoom(event) {
  const rate = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 0.002 : 0.05;
  return Math.exp(clamp(-event.deltaY * rate, -0.5, 0.5));
}

export function clock(seconds, digits = 2) {
  const rounded = Number(seconds.toFixed(digits));
  const width = digits ? digits + 3 : 2;
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(digits).padStart(width, "0")}`;
}
