// Long work on the server, such as an export: its options, its progress, and its file.

import { ROOT, complain, create, element, get, notify, pause, post, setMessage } from "./common.js";

const POLL_MS = 100;
const REPORT_MS = 15_000;
let running = false;

/** Run the job that `start` asks the server for. Gives whether it was finished. With `warns`, its message stays. */
export async function runJob(title, start, warns = false) {
  if (running) {
    notify("Wait for the job that is running, or cancel it.");
    return false;
  }
  running = true;
  const [text, bar, cancel] = element("job").children;
  setMessage("error", "");
  setMessage("notice", "");
  text.textContent = title;
  bar.removeAttribute("value");
  element("job").hidden = false;
  let cancelled = false;
  cancel.onclick = () => (cancelled = true);
  try {
    const address = `${ROOT}jobs/${(await start()).id}`;
    let job = await get(address);
    while (job.state === "running" && !cancelled) {
      if (job.share !== null) bar.value = job.share;
      await pause(POLL_MS);
      job = await get(address);
    }
    if (cancelled) {
      await post(`${address}/cancel`);
      notify("Cancelled.");
      return false;
    }
    if (job.state === "failed") throw Error(job.message);
    if (job.file) create("a", { href: `${address}/file`, download: job.file }).click();
    if (warns) setMessage("error", job.message);
    else if (job.message) notify(job.message, REPORT_MS);
    return true;
  } catch (error) {
    complain(error);
    return false;
  } finally {
    running = false;
    element("job").hidden = true;
  }
}

/** The values that the person enters in a dialog, or null if they cancel it. */
export function askOptions(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const values = Object.fromEntries(new FormData(dialog.querySelector("form")));
      resolve(dialog.returnValue === "export" ? values : null);
    };
  });
}

function datasetDialog() {
  const formats = {
    yolo: "YOLO, boxes",
    "yolo-seg": "YOLO, outlines",
    "yolo-obb": "YOLO, rotated boxes",
    coco: "COCO, boxes",
    "coco-seg": "COCO, masks",
  };
  const choices = Object.entries(formats).map(([value, text]) => new Option(text, value));
  const step = create("input", { name: "step", type: "number", min: 1, value: 1, required: true });
  const form = create(
    "form",
    { method: "dialog" },
    create("h2", {}, "Data set for training"),
    create("p", {}, "A zip of pictures and labels. Doubtful and untracked frames are left out."),
    create("label", {}, "Format", create("select", { name: "format" }, ...choices)),
    create("label", {}, "Take one frame in every", step),
    create(
      "p",
      {},
      create("button", { value: "export", className: "primary" }, "Export"),
      create("button", { formNoValidate: true }, "Cancel"),
    ),
  );
  return document.body.appendChild(create("dialog", { id: "dataset-options" }, form));
}

/** Of one video by its key, or of all. */
export async function exportDataset(video = null) {
  const options = await askOptions(element("dataset-options") ?? datasetDialog());
  if (options) await runJob("Making the data set", () => post(`${ROOT}dataset`, { ...options, video }));
}
