// Masks, from the text that the server stores: HEIGHTxWIDTH: and then COCO's compressed run lengths.

const MOST_KEPT = 100;
const kept = new Map(); // by text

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

/** The mask's pixels as a path in the frame's coordinates. The runs go down the columns, and every second is in it. */
function decode(text) {
  const height = parseInt(text);
  const path = new Path2D();
  let position = 0;
  runLengths(text.slice(text.indexOf(":") + 1)).forEach((length, place) => {
    const end = position + length;
    while (place % 2 && position < end) {
      const top = position % height;
      const run = Math.min(end - position, height - top);
      path.rect(Math.floor(position / height), top, 1, run);
      position += run;
    }
    position = end;
  });
  return path;
}

export function maskPath(text) {
  if (!kept.has(text)) {
    if (kept.size >= MOST_KEPT) kept.delete(kept.keys().next().value);
    kept.set(text, decode(text));
  }
  return kept.get(text);
}
