// The list of videos, with what is done and what needs review.

import { Disconnected, complain, counted, create, element, get } from "./common.js";
import { exportDataset } from "./jobs.js";

const rows = new Map(); // by the video's key
let refreshing = false;

/** The state's class and its text. */
function describe({ targets, unfinished, stops, reviewed }) {
  if (!targets) return reviewed ? ["done", "Done"] : ["new", "Not started"];
  if (unfinished) return ["open", `${counted(unfinished, "box", "boxes")} to track`];
  if (reviewed) return ["done", "Done"];
  if (stops) return ["open", `${counted(stops, "stretch", "stretches")} to review`];
  return ["tracked", "Tracked, no doubts"];
}

async function fillRow(key, row) {
  const [, frames, targets, state] = row.cells;
  try {
    const summary = await get(`videos/${key}/summary`);
    frames.textContent = summary.frames?.toLocaleString() ?? "";
    targets.textContent = summary.targets || "";
    [state.className, state.textContent] = describe(summary);
  } catch (error) {
    if (error instanceof Disconnected) throw error;
    state.className = "failed";
    state.textContent = error.message;
  }
}

async function refresh() {
  if (refreshing || document.hidden) return;
  refreshing = true;
  try {
    for (const [key, row] of rows) await fillRow(key, row);
    const done = element("videos").querySelectorAll(".done").length;
    element("status").textContent = `${done} of ${counted(rows.size, "video")} done`;
  } catch (error) {
    complain(error);
  }
  refreshing = false;
}

async function start() {
  const { name, videos } = await get("videos");
  document.title = `${name} \u2013 siamtrack`;
  element("title").textContent = name;
  element("dataset").onclick = () => exportDataset();
  for (const video of videos) {
    const link = create("a", { href: `videos/${video.key}/` }, video.name);
    const cells = [link, "", "", "\u2026"].map((content) => create("td", {}, content));
    rows.set(video.key, element("videos").appendChild(create("tr", {}, ...cells)));
  }
  document.addEventListener("visibilitychange", refresh);
  await refresh();
}

start().catch(complain);
