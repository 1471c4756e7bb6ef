// Fetching the frames' pictures, and playing them.

import { clamp, complain, pause, request } from "./common.js";
import { changed, lastFrame, model } from "./model.js";
import { layout } from "./view.js";

let loading = null;
let prepared = null; // { number, picture }
let sharpening = null;
let playbacks = 0;

/** A picture of the screen's own pixels is quicker to send and to draw than a larger one. */
const shownWidth = () => Math.ceil(model.video.size[0] * Math.min(layout().scale * devicePixelRatio, 1));

async function fetchPicture(path, options) {
  const response = await request(path, options);
  return { image: await createImageBitmap(await response.blob()), rough: response.headers.has("X-Preview") };
}

/** Start fetching a frame, so that it is ready when it is wanted. */
function prepare(number) {
  if (prepared?.number !== number) {
    const picture = fetchPicture(`frames/${number}?quick&width=${shownWidth()}`);
    picture.catch(() => {}); // it is reported if the frame is shown
    prepared = { number, picture };
  }
  return prepared.picture;
}

/** The picture and the boxes change together, so a box is never drawn on another frame. */
async function present(number, coming, signal) {
  const [{ value, reason }] = await Promise.allSettled([coming]);
  if (signal?.aborted) return;
  model.image?.close();
  model.frame = number;
  model.image = value?.image ?? null;
  model.rough = value?.rough ?? false;
  changed();
  if (reason) throw reason;
}

function sharpen() {
  sharpening = new AbortController();
  const { signal } = sharpening;
  present(model.frame, fetchPicture(`frames/${model.frame}`, { signal }), signal).catch(complain);
}

const isCoarse = () => model.image && model.image.width < shownWidth();

/** After a zoom, or in a window that has grown. */
export function sharpenIfCoarse() {
  if (!loading && !sharpening && isCoarse()) sharpen();
}

async function load() {
  const before = model.frame;
  sharpening?.abort();
  sharpening = null;
  do {
    const number = model.wanted;
    const coming = prepare(number);
    prepared = null;
    await present(number, coming);
  } while (model.frame !== model.wanted);
  const step = model.frame - before;
  const next = model.frame + step;
  if (model.rough || isCoarse()) {
    sharpen();
  } else if (Math.abs(step) === 1 && next >= 0 && next <= lastFrame()) {
    prepare(next); // one step is usually followed by another
  }
}

/** Show a frame. While one is loading, only the latest wish is remembered. */
export function show(number) {
  model.wanted = clamp(Math.round(number) || 0, 0, lastFrame());
  if (model.wanted === model.frame && model.image && !loading) return Promise.resolve();
  loading ??= load().finally(() => (loading = null));
  return loading;
}

/** Stop the frame from moving by itself. */
export function hold() {
  model.playing = false;
  model.following = false;
}

/** The clock follows the pictures where they cannot be shown in time, so that no frame is passed over. */
export async function play() {
  const { times } = model.video;
  playbacks += 1;
  const playback = playbacks;
  const goesOn = () => model.playing && playback === playbacks;
  model.playing = true;
  model.following = false;
  changed();
  try {
    await show(model.wanted === lastFrame() ? 0 : model.wanted);
    let due = performance.now();
    while (goesOn() && model.frame < lastFrame()) {
      const next = model.frame + 1;
      prepare(next);
      due = Math.max(due + 1000 * (times[next] - times[next - 1]), performance.now());
      await pause(due - performance.now());
      if (goesOn()) await show(next);
    }
  } finally {
    if (goesOn()) model.playing = false;
    changed();
  }
}
