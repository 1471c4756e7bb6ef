// Masks, from the text that the server stores: HEIGHTxWIDTH: and then COCO's compressed run lengths.

const MOST_KEPT = 500; // pictures
const MOST_PIXELS = 20_000_000; // of all of those
const kept = new Map(); // by colour and text
let keptPixels = 0;

function runLengths(counts) {
  const lengths = [];
  let value = 0;
  let shift = 0;
  for (const character of counts) {
    const code = character.charCodeAt(0) - 48;
    value += (code & 31) * 2 ** shift;
    shift += 5;
    if (code & 32) continue;
    if (code & 16) value -= 2 ** shift;
    lengths.push(lengths.length > 2 ? value + lengths.at(-2) : value);
    value = 0;
    shift = 0;
  }
  return lengths;
}

/** Each is x, top and bottom. The runs go down the columns, and every second is in the mask. */
function strips(text) {
  const height = parseInt(text);
  const found = [];
  let position = 0;
  runLengths(text.slice(text.indexOf(":") + 1)).forEach((length, place) => {
    const end = position + length;
    while (place % 2 && position < end) {
      const top = position % height;
      const run = Math.min(end - position, height - top);
      found.push([Math.floor(position / height), top, top + run]);
      position += run;
    }
    position = end;
  });
  return found;
}

/** As a path, a speckled mask would take seconds to draw. */
function paint(text, colour) {
  const all = strips(text);
  const left = all[0]?.[0] ?? 0;
  const right = (all.at(-1)?.[0] ?? 0) + 1;
  const bottom = all.reduce((most, strip) => Math.max(most, strip[2]), 1);
  const top = all.reduce((least, strip) => Math.min(least, strip[1]), bottom - 1);
  const image = new OffscreenCanvas(right - left, bottom - top);
  const context = image.getContext("2d");
  context.fillStyle = colour;
  for (const [x, from, to] of all) context.fillRect(x - left, from - top, 1, to - from);
  return { image: image.transferToImageBitmap(), box: [left, top, right - left, bottom - top] };
}

/** Forget the oldest pictures until another may be kept. */
function makeRoom() {
  for (const [key, { image }] of kept) {
    if (kept.size < MOST_KEPT && keptPixels < MOST_PIXELS) return;
    keptPixels -= image.width * image.height;
    kept.delete(key);
    image.close();
  }
}

/** A picture of a mask, and the box of the frame that it covers. */
export function maskPicture(text, colour) {
  const key = colour + text;
  if (!kept.has(key)) {
    makeRoom();
    const picture = paint(text, colour);
    kept.set(key, picture);
    keptPixels += picture.image.width * picture.image.height;
  }
  return kept.get(key);
}
