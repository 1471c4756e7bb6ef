// What the two canvases share.

/** A cleared context whose units are CSS pixels, with the canvas's width and height. */
export function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio].map(Math.round);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return [context, width, height];
}

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export function onWheel(canvas, zoom) {
  const turn = (event) => {
    event.preventDefault();
    zoom(Math.exp(clamp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002), -0.5, 0.5)), event);
  };
  canvas.addEventListener("wheel", turn, { passive: false });
}

export function clock(seconds, digits = 2) {
  const rounded = Number(seconds.toFixed(digits));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}
