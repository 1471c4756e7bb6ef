// A lane for each target, with its score, its lost and doubtful frames and its keyframes.

import { begin, clamp, clock, onWheel } from "./canvas.js";
import { DOUBT, LOST, changed, colourOf, isDoubtful, lastFrame, model, trackedRows } from "./model.js";

const RULER = 20;
const LANE = 34;
const MARGIN = 8;
const canvas = document.getElementById("timeline");
const view = { first: 0, zoom: 1 };
let backdrop = {}; // the lanes as last drawn, so that a step redraws only the cursor

const span = () => (lastFrame() + 1) / view.zoom;
const perFrame = () => (canvas.clientWidth - 2 * MARGIN) / span();
const toX = (frame) => MARGIN + (frame - view.first) * perFrame();
const toFrame = (x) => view.first + (x - MARGIN) / perFrame();
const scrollTo = (first) => (view.first = clamp(first, 0, lastFrame() + 1 - span()));

export function fit() {
  Object.assign(view, { first: 0, zoom: 1 });
}

function drawRuler(context, width) {
  const { times } = model.video;
  const seconds = (times.at(-1) * 90) / view.zoom / width;
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((each) => each >= seconds) ?? seconds;
  context.fillStyle = "#9aa4b2";
  let next = Math.ceil(times[Math.ceil(view.first)] / step);
  for (let frame = Math.ceil(view.first); frame < Math.min(view.first + span(), times.length); frame++) {
    if (times[frame] + 1e-3 < next * step) continue;
    context.fillRect(toX(frame + 0.5), 4, 1, RULER - 6);
    context.fillText(clock(times[frame], step < 1 ? 1 : 0), toX(frame + 0.5) + 4, 13);
    next = Math.floor((times[frame] + 1e-3) / step) + 1;
  }
}

function drawLane(context, target, top, width) {
  const height = LANE - 4;
  context.fillStyle = target.id === model.selected ? "#2f3743" : "#222730";
  context.fillRect(MARGIN, top, width - 2 * MARGIN, height);
  // A column of pixels shows the worst of its frames, so that one lost frame in a long video can still be seen.
  const [worst, scale] = [new Map(), perFrame()];
  const rank = (row) => row.score - row.lost;
  for (const row of trackedRows(target)) {
    const x = Math.floor(MARGIN + (row.frame - view.first) * scale);
    if (x >= MARGIN - 1 && x < width - MARGIN && (!worst.has(x) || rank(row) < rank(worst.get(x)))) worst.set(x, row);
  }
  const ordinary = `color-mix(in srgb, ${colourOf(target)} 55%, #222730)`;
  for (const [x, row] of worst) {
    const tall = row.lost ? height : Math.max(row.score * height, 4);
    context.fillStyle = row.lost ? LOST : isDoubtful(row) ? DOUBT : ordinary;
    context.fillRect(x, top + height - tall, Math.ceil(scale), tall);
  }
  for (const [frame, box] of target.keys) {
    const [x, y] = [toX(frame + 0.5), top + height / 2];
    const diamond = new Path2D(`M${x} ${y - 6} l6 6 l-6 6 l-6 -6 z`);
    Object.assign(context, { fillStyle: box ? "#fff" : "#0d0f13", strokeStyle: box ? "#0d0f13" : "#fff" });
    context.fill(diamond);
    context.stroke(diamond);
  }
}

export function drawTimeline() {
  const { targets } = model.state;
  canvas.style.height = `${RULER + LANE * Math.max(targets.length, 2)}px`;
  if (model.wanted < view.first || model.wanted > view.first + span()) scrollTo(model.wanted - span() / 2);
  const [context, width, height] = begin(canvas);
  if (!width) return;
  const key = [canvas.width, view.first, view.zoom, model.selected].join();
  if (backdrop.state === model.state && backdrop.key === key) {
    context.putImageData(backdrop.pixels, 0, 0);
  } else {
    drawRuler(context, width);
    targets.forEach((target, place) => drawLane(context, target, RULER + place * LANE, width));
    backdrop = { state: model.state, key, pixels: context.getImageData(0, 0, canvas.width, canvas.height) };
  }
  context.fillStyle = "#fff";
  context.fillRect(toX(model.wanted + 0.5) - 1, 0, 2, height);
}

export function setUpTimeline({ go }) {
  const scrub = (event) => {
    go(Math.floor(toFrame(clamp(event.offsetX, MARGIN, canvas.clientWidth - MARGIN))));
    changed();
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    model.selected = model.state.targets[Math.floor((event.offsetY - RULER) / LANE)]?.id ?? model.selected;
    scrub(event);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && scrub(event);
  onWheel(canvas, (factor) => {
    const share = (model.wanted - view.first) / span();
    view.zoom = clamp(view.zoom * factor, 1, Math.max((lastFrame() + 1) / 40, 1));
    scrollTo(model.wanted - share * span());
    drawTimeline();
  });
  addEventListener("resize", drawTimeline);
}
