// A lane for each target, with its name, its score, its keyframes and its frames to review.

import { go, select } from "./actions.js";
import { begin, clock, wheelZoom } from "./canvas.js";
import { clamp, element } from "./common.js";
import { DOUBT, LOST, colourOf, isDoubtful, lastFrame, model, titleOf } from "./model.js";

const NAMES = 110; // the width of their column
const MARGIN = 8;
const TALLEST_LANE = 30;
const LOWEST_LANE = 14;
const SHARE_OF_WINDOW = 0.24; // that the lanes may take, as in the style sheet
const DRAFT = "#5b6472";
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800];
const ruler = element("ruler");
const canvas = element("timeline");
const view = { first: 0, zoom: 1 };
let backdrop = {}; // the lanes as last drawn, so that a step redraws only the cursor
let scrolledTo = null;

const span = () => (lastFrame() + 1) / view.zoom;
const laneWidth = () => canvas.clientWidth - NAMES - MARGIN;
const perFrame = () => laneWidth() / span();
const toX = (frame) => NAMES + (frame - view.first) * perFrame();
const toFrame = (x) => view.first + (x - NAMES) / perFrame();

function laneHeight() {
  return clamp(Math.floor((SHARE_OF_WINDOW * innerHeight) / model.targets.length), LOWEST_LANE, TALLEST_LANE);
}

function scrollTo(first) {
  view.first = clamp(first, 0, lastFrame() + 1 - span());
}

export function fitTimeline() {
  view.first = 0;
  view.zoom = 1;
}

function drawCursor(context, height) {
  context.fillStyle = "#fff";
  context.fillRect(toX(model.wanted + 0.5) - 1, 0, 2, height);
}

function drawRuler(context) {
  const { times } = model.video;
  const seconds = (times.at(-1) * 90) / view.zoom / laneWidth();
  const step = TICK_SECONDS.find((each) => each >= seconds) ?? seconds;
  const stop = Math.min(view.first + span(), times.length);
  context.fillStyle = "#9aa4b2";
  let next = Math.ceil(times[Math.ceil(view.first)] / step);
  for (let frame = Math.ceil(view.first); frame < stop; frame++) {
    if (times[frame] + 1e-3 < next * step) continue;
    context.fillRect(toX(frame + 0.5), 4, 1, ruler.clientHeight - 6);
    context.fillText(clock(times[frame], step < 1 ? 1 : 0), toX(frame + 0.5) + 4, 13);
    next = Math.floor((times[frame] + 1e-3) / step) + 1;
  }
}

/** A column of pixels shows the worst of its frames, so that one lost frame in a long video can still be seen. */
function worstByColumn({ id, start, stop }) {
  const rank = (row) => (row.lost ? -1 : row.score);
  const scale = perFrame();
  const first = Math.max(start, Math.floor(view.first));
  const end = Math.min(stop, view.first + span());
  const { rows } = model.parts.get(id);
  const worst = new Map();
  for (let frame = first; frame < end && rows.size; frame++) {
    const row = rows.get(frame);
    const x = Math.floor(NAMES + (frame - view.first) * scale);
    if (row && (!worst.has(x) || rank(row) < rank(worst.get(x)))) worst.set(x, row);
  }
  return worst;
}

function drawScores(context, target, top, height) {
  const ordinary = `color-mix(in srgb, ${colourOf(target)} 55%, #222730)`;
  const width = Math.ceil(perFrame());
  for (const stretch of target.stretches) {
    const { final } = model.parts.get(stretch.id);
    for (const [x, row] of worstByColumn(stretch)) {
      const tall = row.lost ? height : Math.max(row.score * height, 4);
      if (!final) context.fillStyle = DRAFT;
      else if (isDoubtful(row)) context.fillStyle = row.lost ? LOST : DOUBT;
      else context.fillStyle = ordinary;
      context.fillRect(x, top + height - tall, width, tall);
    }
  }
}

function drawMark(context, outline, fill, stroke) {
  const path = new Path2D(outline);
  context.fillStyle = fill;
  context.strokeStyle = stroke;
  context.fill(path);
  context.stroke(path);
}

function drawMarks(context, target, top, height) {
  const isShown = (frame) => frame + 0.5 >= view.first && frame < view.first + span();
  let last = -Infinity;
  for (const { frame, box } of target.keys) {
    const x = toX(frame + 0.5);
    if (!isShown(frame) || (box && x - last < 2)) continue;
    const diamond = `M${x} ${top + height / 2 - 5} l5 5 l-5 5 l-5 -5 z`;
    drawMark(context, diamond, box ? "#fff" : "#0d0f13", box ? "#0d0f13" : "#fff");
    last = x;
  }
  for (const stop of model.stops) {
    if (stop.target !== target.id || !stop.suspect || !isShown(stop.frame)) continue;
    drawMark(context, `M${toX(stop.frame + 0.5) - 5} ${top} h10 l-5 8 z`, "#fff", "#0d0f13");
  }
}

function drawLane(context, target, top) {
  const height = laneHeight() - 2;
  context.fillStyle = "#222730";
  context.fillRect(NAMES, top, laneWidth(), height);
  drawScores(context, target, top, height);
  context.fillStyle = target.id === model.selected ? "#39424f" : "#1b1f26";
  context.fillRect(0, top, NAMES, height);
  context.fillStyle = colourOf(target);
  context.fillText(titleOf(target), 6, top + height / 2 + 4, NAMES - 14);
  drawMarks(context, target, top, height);
}

function scrollToSelected() {
  const place = model.targets.findIndex((target) => target.id === model.selected);
  const lanes = element("lanes");
  const top = place * laneHeight();
  const least = top + laneHeight() - lanes.clientHeight;
  if (scrolledTo !== model.selected) lanes.scrollTop = clamp(lanes.scrollTop, least, top);
  scrolledTo = model.selected;
}

export function drawTimeline() {
  const { targets, stops, state } = model;
  canvas.style.height = `${laneHeight() * Math.max(targets.length, 2)}px`;
  if (!canvas.clientWidth) return;
  if (model.wanted < view.first || model.wanted > view.first + span()) scrollTo(model.wanted - span() / 2);
  scrollToSelected();
  const top = begin(ruler);
  drawRuler(top);
  drawCursor(top, ruler.clientHeight);

  const context = begin(canvas);
  const key = `${[canvas.width, canvas.height, view.first, view.zoom, model.selected, state.revision, state.written]}`;
  if (backdrop.key === key && backdrop.stops === stops) {
    context.putImageData(backdrop.pixels, 0, 0);
  } else {
    targets.forEach((target, place) => drawLane(context, target, place * laneHeight()));
    backdrop = { key, stops, pixels: context.getImageData(0, 0, canvas.width, canvas.height) };
  }
  drawCursor(context, canvas.clientHeight);
}

function onWheel(event) {
  if (event.offsetX < NAMES) return; // over the names, it scrolls the lanes
  event.preventDefault();
  const share = (model.wanted - view.first) / span();
  view.zoom = clamp(view.zoom * wheelZoom(event), 1, Math.max((lastFrame() + 1) / 40, 1));
  scrollTo(model.wanted - share * span());
  drawTimeline();
}

export function setUpTimeline() {
  const scrub = (event) => go(Math.floor(toFrame(clamp(event.offsetX, NAMES, NAMES + laneWidth()))));
  for (const each of [ruler, canvas]) {
    each.onpointerdown = (event) => {
      const target = each === canvas && model.targets[Math.floor(event.offsetY / laneHeight())];
      if (target) select(target.id);
      if (event.offsetX < NAMES) return;
      each.setPointerCapture(event.pointerId);
      scrub(event);
    };
    each.onpointermove = (event) => {
      if (each.hasPointerCapture(event.pointerId)) scrub(event);
    };
    each.addEventListener("wheel", onWheel, { passive: false });
  }
  addEventListener("resize", drawTimeline);
}
