// What the page knows: the project as the server last described it, the frame on show, and the person's mode.

const COLOURS = ["#4ade80", "#60a5fa", "#e879f9", "#22d3ee", "#a3e635", "#c4b5fd", "#f9a8d4", "#5eead4"];
export const LOST = "#ef4444";
export const DOUBT = "#fbbf24";

export const model = {
  video: null,
  targets: [],
  state: { revision: -1, written: -1, busy: false },
  parts: new Map(), // by the id of a stretch: { done, final, written, rows by frame }
  stops: [], // the frames to review, worst first
  unsent: 0, // edits that the server has not confirmed
  fault: "", // why nothing can be saved
  lostEdit: false, // whether the last edit failed for that reason

  frame: 0, // the one whose picture is `image`
  wanted: 0, // the one that is on its way
  image: null,
  rough: false, // whether that is a preview, and the full picture is still to come
  playing: false,
  following: false, // whether the frame moves with the tracker

  selected: null, // a target's id
  armed: null, // "new" or "redraw": what the next drag or click does, wherever it is
  clickOutlines: false,
  outlining: null, // { id, frame } of the target whose outline clicks change
  naming: null, // the target whose name is being typed
  joinable: null, // { id, into }: a new target, and the one that it may have been meant to correct
  placed: null, // { id, frame, box }: a box that is on its way to the server
};

const listeners = [];

export const onChange = (listener) => listeners.push(listener);
export const changed = () => listeners.forEach((listener) => listener());
export const colourOf = (target) => COLOURS[target.id % COLOURS.length];
export const findTarget = (id) => model.targets.find((target) => target.id === id);
export const selectedTarget = () => findTarget(model.selected);
export const lastFrame = () => model.video.times.length - 1;
export const isDoubtful = (row) => !row.key && (row.lost || row.score < model.video.sure);
export const titleOf = (target) => `${target.label.slice(0, 30)} ${target.id}`;

/** The last of some items in order whose position is at most `frame`. */
function lastUpTo(items, frame, position) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (position(items[middle]) <= frame) low = middle + 1;
    else high = middle;
  }
  return items[low - 1];
}

const storedRow = (stretch, frame) => model.parts.get(stretch?.id)?.rows.get(frame);

/** A target's row in a frame, if it has one. A row without a box says that it is out of sight. */
export function rowAt(target, frame) {
  const key = lastUpTo(target.keys, frame, (each) => each.frame);
  if (key && !key.box) return { frame, box: null, key: key.frame === frame };
  if (key?.frame === frame) {
    // A keyframe that is only a box has the mask that tracking on from it, or back from it, began with.
    const stretches = [frame + 1, frame].map((start) => lastUpTo(target.stretches, start, (each) => each.start));
    const rle = key.rle || stretches.map((stretch) => storedRow(stretch, frame)?.rle).find(Boolean);
    return { ...key, rle, score: 1, lost: false, key: true };
  }
  const stretch = lastUpTo(target.stretches, frame, (each) => each.start);
  return stretch && frame < stretch.stop ? storedRow(stretch, frame) : undefined;
}

/** The boxes that are still to be tracked, or that another pass will change. */
export function unfinishedBoxes() {
  let count = 0;
  for (const { id, start, stop } of model.targets.flatMap((target) => target.stretches)) {
    const { done, final, rows } = model.parts.get(id);
    if (!done) count += Math.max(stop - start - (final ? rows.size : 0), 1);
  }
  return count;
}

export function hasMasks() {
  const tracked = ({ id }) => model.parts.get(id).hasMasks;
  return model.targets.some((target) => target.keys.some((key) => key.rle) || target.stretches.some(tracked));
}
