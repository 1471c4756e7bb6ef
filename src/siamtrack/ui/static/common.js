// What the list of videos and the editor share: requests, messages and small helpers.

const NOTICE_MS = 5000;
const STOPPED = "The server has stopped, so nothing more can be saved. Run siamtrack ui again.";
const RESTARTED = "The server was started again, so this tab can save nothing. Open the address that it printed.";
let noticeTimer = null;

export const ROOT = new URL("..", import.meta.url).pathname;
export const element = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

/** The server cannot be reached, as opposed to refusing one request. */
export class Disconnected extends Error {}

export function create(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Show a message, or hide its place if there is none. */
export function setMessage(id, text) {
  element(id).textContent = text;
  element(id).hidden = !text;
}

export function complain(error) {
  const shownAlready = error instanceof Disconnected && element("fault");
  if (!shownAlready) setMessage("error", error.message);
}

export function notify(text, ms = NOTICE_MS) {
  setMessage("notice", text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setMessage("notice", ""), ms);
}

export async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Disconnected(STOPPED);
  }
  if (response.ok) return response;
  if (response.status === 404) throw new Disconnected(RESTARTED);
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw Error(isJson ? (await response.json()).error : `The server failed: ${response.statusText}`);
}

export async function get(path) {
  return (await request(path)).json();
}

export async function post(path, body = {}, options = {}) {
  return (await request(path, { method: "POST", body: JSON.stringify(body), ...options })).json();
}
