// The name field. Each letter is saved as it is typed, and all the letters of one name are one step to undo.

import { element } from "./common.js";
import { changed, model, selectedTarget } from "./model.js";
import { command, sendLastEdit } from "./sync.js";

const field = element("name");
const unsaved = new Set();

/** The edit that the server still needs, if any. A new target has no id until the server has answered. */
function renaming(naming) {
  const { id } = naming.target;
  if (id === null || naming.text === naming.sent) return null;
  const edit = { edit: "rename", target: id, label: naming.text, continued: naming.continued };
  naming.sent = naming.text;
  naming.continued = true;
  return edit;
}

async function save(text) {
  const { naming } = model;
  naming.text = text;
  unsaved.add(naming);
  await command("edit", () => renaming(naming));
  if (naming.text === naming.sent) unsaved.delete(naming);
}

function begin(target, label) {
  model.naming = { target, original: label, text: label, sent: label, continued: false };
}

/** Put the keyboard in the field at once, so that no letter runs as a shortcut. `target.id` may be set later. */
export function startNaming(target, label) {
  field.blur();
  begin(target, label);
  changed();
  field.value = label;
  field.focus();
  field.select();
}

export function cancelNaming() {
  save(model.naming.original);
  field.blur();
}

export function setUpNaming() {
  field.onfocus = () => {
    if (!model.naming) begin({ id: model.selected }, selectedTarget().label);
  };
  field.oninput = () => save(field.value);
  field.onblur = () => {
    if (document.activeElement === field) return; // only the window has lost the focus
    model.naming = null;
    queueMicrotask(changed);
  };
  addEventListener("pagehide", () => [...unsaved].map(renaming).filter(Boolean).forEach(sendLastEdit));
}
