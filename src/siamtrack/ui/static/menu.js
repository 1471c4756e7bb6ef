// Import and export.

import { counted, element, post, request } from "./common.js";
import { askOptions, exportDataset, runJob } from "./jobs.js";
import { changed, model, unfinishedBoxes } from "./model.js";
import { refresh } from "./sync.js";

async function download(kind) {
  closeMenu();
  await refresh().catch(() => {}); // so that edits on their way are included
  const unfinished = unfinishedBoxes();
  const warning = `Tracking is not finished: ${counted(unfinished, "box", "boxes")} would be missing. Export anyway?`;
  if (unfinished && !confirm(warning)) return;
  if (kind === "dataset") {
    await exportDataset(model.video.key);
    return;
  }
  const dialog = element(`${kind}-options`);
  const options = dialog ? await askOptions(dialog) : {};
  const start = () => post("export", { kind, target: model.selected, ...options });
  if (options) await runJob("Exporting", start, kind === "blur"); // what a blur left visible must not be missed
}

async function upload(file) {
  const send = () => request(`import?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
  await runJob(`Importing ${file.name}`, async () => (await send()).json());
}

/** Gives whether it was open. */
export function closeMenu() {
  const { open } = element("menu");
  element("menu").open = false;
  return open;
}

export function setUpMenu() {
  for (const button of document.querySelectorAll("[data-export]")) {
    button.onclick = () => download(button.dataset.export);
  }
  element("menu").ontoggle = changed;
  element("import").onclick = () => {
    closeMenu();
    element("file").click();
  };
  element("file").onchange = async ({ target }) => {
    if (target.files.length) await upload(target.files[0]);
    target.value = "";
  };
  addEventListener("pointerdown", ({ target }) => {
    if (!target.closest("#menu")) closeMenu();
  });
}
