// Keeps a page current. Browsers allow six connections to a host, so one tab holds the stream and tells the others.

import { all, byId } from "./inbox.js";

// The daemon sends news every few seconds, so a longer silence means that the tab with the stream has gone.
const LONGEST_SILENCE = 10000;
const MOST_IDS = 100;
const tabs = new BroadcastChannel("askfirst");
const listeners = [];
let source;
let lastHeard = 0;
let alerts;

// Calls back when a request may have changed. Calls never overlap, and a change during one brings another.
export function onChange(listener) {
  let [isRunning, isStale] = [false, false];
  const run = async () => {
    isStale = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isStale) {
        isStale = false;
        await listener();
      }
    } catch {
      byId("offline").hidden = false;
    } finally {
      isRunning = false;
    }
  };
  listeners.push(run);
  // The first news may have come before this page's own script.
  if (lastHeard) run();
}

// For each request, a text that starts with its state and differs whenever its page would.
export async function stampsOf(ids) {
  const stamps = {};
  for (let at = 0; at < ids.length; at += MOST_IDS) {
    const query = new URLSearchParams(ids.slice(at, at + MOST_IDS).map((id) => ["id", id]));
    Object.assign(stamps, await (await fetch(`/stamps?${query}`)).json());
  }
  return stamps;
}

export const isPending = (stamp) => stamp.startsWith("pending");

// Whether something could be pressed where the pointer is, so that nothing may move.
export const isPointedAt = () => all("main .rows:hover, main button:hover").length > 0;

function showAlerts() {
  const list = byId("alerts").firstChild;
  if (!alerts || isPointedAt() || all("li", list).map((item) => item.textContent).join() === alerts.join()) return;
  list.replaceChildren(...alerts.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  byId("alerts").hidden = !alerts.length;
}

function show(news) {
  lastHeard = Date.now();
  if (news.isSignedOut) return location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  byId("offline").hidden = !news.isOffline;
  if (news.isOffline) return;
  byId("count").textContent = news.pending;
  byId("count").hidden = !news.pending;
  document.title = document.title.replace(/^(\(\d+\) )?/, news.pending ? `(${news.pending}) ` : "");
  alerts = news.alerts;
  showAlerts();
  if (news.changed) for (const listener of listeners) listener();
}

function tell(news) {
  tabs.postMessage(news);
  show(news);
}

function hangUp() {
  source?.close();
  source = undefined;
}

function listen() {
  hangUp();
  tabs.postMessage({ takesOver: true });
  const own = new EventSource("/events");
  source = own;
  own.onmessage = ({ data }) => tell(JSON.parse(data));
  own.addEventListener("signed-out", () => tell({ isSignedOut: true }));
  own.onerror = async () => {
    tell({ isOffline: true });
    if (own.readyState !== EventSource.CLOSED) return;
    const reply = await fetch("/stamps").catch(() => null);
    if (reply?.redirected) tell({ isSignedOut: true });
    else setTimeout(() => source === own && listen(), 3000);
  };
}

// Two tabs may take over at once, and so both hang up. Each then waits a time of its own.
function listenSoon() {
  const since = Date.now();
  setTimeout(() => !source && lastHeard < since && listen(), 500 + Math.random() * 1500);
}

tabs.onmessage = ({ data }) => {
  if (data.takesOver && source) {
    hangUp();
    listenSoon();
  } else if (data.hasLeft) listenSoon();
  else if (!data.takesOver) show(data);
};
document.addEventListener("visibilitychange", () => document.hidden || listen());
addEventListener("pageshow", listen);
addEventListener("pagehide", () => {
  if (source) tabs.postMessage({ hasLeft: true });
  hangUp();
});
setInterval(() => {
  showAlerts();
  if (!source && Date.now() - lastHeard > LONGEST_SILENCE) listenSoon();
}, 1000);
