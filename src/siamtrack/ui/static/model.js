// What the page knows: the server's state, the rows fetched so far, and the frame on show.

const COLOURS = ["#4ade80", "#60a5fa", "#e879f9", "#22d3ee", "#a3e635", "#c4b5fd", "#f9a8d4", "#5eead4"];
export const LOST = "#ef4444";
export const DOUBT = "#fbbf24";
const DOUBTFUL_SCORE = 0.75;
const DOUBT_GAP = 10; // doubtful frames that lie closer than this are one stop

export const model = {
  video: null,
  state: { targets: [], busy: false },
  selected: null, // a target's id
  drawingNew: false,
  frame: 0, // the one whose picture is `image`
  wanted: 0, // the one that is on its way
  image: null,
  rough: false, // whether that is a preview, and the full picture is still to come
  previews: 1, // the share of them that is made
};

const stretches = new Map(); // by id: { written, rows by frame }
const listeners = [];
let requests = Promise.resolve();
let loading = null;
let prepared = { number: -1 };
let sharpening = null;

export const onChange = (listener) => listeners.push(listener);
export const changed = () => listeners.forEach((listener) => listener());
export const colourOf = (target) => COLOURS[target.id % COLOURS.length];
export const selectedTarget = () => model.state.targets.find((target) => target.id === model.selected);
export const lastFrame = () => model.video.times.length - 1;
export const isDoubtful = (row) => !row.key && (row.lost || row.score < DOUBTFUL_SCORE);

export function complain({ message }) {
  Object.assign(document.getElementById("error"), { textContent: message, hidden: false });
}

export async function ask(path, options) {
  const gone = () => Promise.reject(Error("The server has stopped. Your work is saved: run siamtrack ui again."));
  const response = await fetch(path, options).catch(gone);
  if (response.ok) return response;
  const body = await response.json().catch(gone);
  throw Error(body.error);
}

async function adopt(state) {
  const tracked = state.targets.flatMap((target) => target.stretches).filter((stretch) => stretch.written);
  await Promise.all(
    tracked.map(async ({ id, written }) => {
      const known = stretches.get(id) ?? { written: 0, rows: new Map() };
      if (known.written >= written) return;
      for (const [frame, x, y, w, h, score, lost] of await (await ask(`boxes/${id}/${known.written}`)).json()) {
        known.rows.set(frame, { frame, box: [x, y, w, h], score, lost: Boolean(lost) });
      }
      stretches.set(id, { ...known, written });
    }),
  );
  for (const target of state.targets) {
    target.doubts = doubtsOf(target);
  }
  model.state = state;
  if (!selectedTarget()) model.selected = state.targets.at(-1)?.id ?? null;
  changed();
}

/** Send a request and take on the state that it returns. Requests go in order, so no old state replaces a new one. */
export function send(path, body) {
  const options = path === "state" ? {} : { method: "POST", body: JSON.stringify(body ?? {}) };
  const done = requests.then(async () => adopt(await (await ask(path, options)).json()));
  requests = done.catch(() => {});
  return done;
}

export function* trackedRows(target) {
  for (const { id } of target.stretches) yield* stretches.get(id)?.rows.values() ?? [];
}

/** A target's row in a frame, if it has one. A keyframe without a box says that it is out of sight. */
export function rowAt(target, frame) {
  const [at, box] = target.keys.findLast(([number]) => number <= frame) ?? [];
  if (at === frame || box === null) return { frame, box, score: 1, lost: false, key: at === frame };
  const stretch = target.stretches.find(({ start, stop }) => start <= frame && frame < stop);
  return stretches.get(stretch?.id)?.rows.get(frame);
}

/** The first frame of each doubtful spell. */
function doubtsOf(target) {
  const frames = [];
  for (const row of trackedRows(target)) if (isDoubtful(row)) frames.push(row.frame);
  return frames.sort((a, b) => a - b).filter((frame, place) => !place || frame - frames[place - 1] > DOUBT_GAP);
}

export function untrackedFrames() {
  const open = model.state.targets.flatMap((target) => target.stretches).filter((stretch) => !stretch.done);
  return open.reduce((sum, { id, start, stop }) => sum + stop - start - (stretches.get(id)?.rows.size ?? 0), 0);
}

async function fetchPicture(path, options) {
  const response = await ask(path, options);
  return { image: await createImageBitmap(await response.blob()), rough: response.headers.has("X-Preview") };
}

/** Start fetching a frame, so that it is ready when it is wanted. */
export function prepare(number) {
  if (prepared.number !== number) {
    const picture = fetchPicture(`frames/${number}?quick`);
    picture.catch(() => {});
    prepared = { number, picture };
  }
  return prepared.picture;
}

/** The picture and the boxes change together, so a box is never drawn on another frame. */
async function present(number, coming, signal) {
  const [{ value, reason }] = await Promise.allSettled([coming]);
  if (signal?.aborted) return;
  model.image?.close();
  Object.assign(model, { frame: number, image: null, rough: false }, value);
  changed();
  if (reason) throw reason;
}

async function load() {
  const before = model.frame;
  sharpening?.abort();
  do {
    const number = model.wanted;
    const coming = prepare(number);
    prepared = { number: -1 };
    await present(number, coming);
  } while (model.frame !== model.wanted);
  const next = 2 * model.frame - before;
  if (model.rough) {
    const { signal } = (sharpening = new AbortController());
    present(model.frame, fetchPicture(`frames/${model.frame}`, { signal }), signal).catch(complain);
  } else if (Math.abs(model.frame - before) === 1 && next >= 0 && next <= lastFrame()) {
    prepare(next); // one step is usually followed by another
  }
}

/** Show a frame. While one is loading, only the latest wish is remembered. */
export function show(number) {
  model.wanted = Math.max(0, Math.min(Math.round(number) || 0, lastFrame()));
  if (model.wanted === model.frame && model.image && !loading) return Promise.resolve();
  loading ??= load().finally(() => (loading = null));
  return loading;
}
