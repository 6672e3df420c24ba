// What every page has: times, keys and forms that are sent once. Every page works without its scripts.

export const byId = (id) => document.getElementById(id);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A tab's storage outlasts Back, a reload and a restart of the daemon.
export const recall = (key) => JSON.parse(sessionStorage.getItem(key));
export function keep(key, value) {
  if (Object.keys(value).length) sessionStorage.setItem(key, JSON.stringify(value));
  else sessionStorage.removeItem(key);
}

// Counts from what the daemon said, so that a wrong clock here does not matter.
const firstSeen = new WeakMap();
export function secondsOf(time) {
  if (!firstSeen.has(time)) firstSeen.set(time, Date.now());
  const passed = Math.floor((Date.now() - firstSeen.get(time)) / 1000);
  return "left" in time.dataset ? Math.max(0, time.dataset.left - passed) : Number(time.dataset.ago) + passed;
}

function showRelativeTimes() {
  for (const time of all("time[data-left], time[data-ago]")) {
    const [seconds, isDeadline] = [secondsOf(time), "left" in time.dataset];
    const [size, unit] =
      seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
    const text = `${Math.floor(seconds / size)} ${unit} ${isDeadline ? "left" : "ago"}`;
    if (time.textContent !== text) time.textContent = text;
    time.classList.toggle("soon", isDeadline && seconds < 60);
  }
}

function useOwnZone() {
  // Swedish writes dates as the daemon does: year, month, day.
  const clock = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });
  const named = new Intl.DateTimeFormat("en", { timeZoneName: "short" });
  for (const time of all("time:not([data-left], [data-ago])")) {
    const date = new Date(time.dateTime);
    time.textContent = `${clock.format(date)} ${named.formatToParts(date).at(-1).value}`;
  }
  const zone = clock.resolvedOptions().timeZone;
  for (const input of all("[name=zone]")) input.value = zone;
  for (const link of all("a[data-zoned]")) {
    const address = new URL(link.href);
    address.searchParams.set("zone", zone);
    link.href = address;
  }
}

function step(by) {
  const links = all(".row a");
  const at = links.findIndex((link) => link.closest(".row").contains(document.activeElement));
  links[at < 0 ? 0 : at + by]?.focus();
}

// No single key answers. Each page's own script adds its keys.
export const keys = {
  j: () => step(1),
  k: () => step(-1),
  "/": () => byId("search")?.focus(),
  q: () => location.assign("/"),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});

// A second press would cancel the first one's page. After some seconds it is taken as a wish to try again.
let sentTime = 0;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (Date.now() - sentTime < 5000) event.preventDefault();
  else sentTime = Date.now();
  if (event.target.getAttribute("action") === "/sign-out") sessionStorage.clear();
});
addEventListener("pageshow", () => {
  sentTime = 0;
});

// Servers on other ports of this host receive the cookie. They cannot read this origin's storage, so forms carry its key.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "post") return;
  localStorage.browserKey ??= crypto.getRandomValues(new Uint32Array(8)).join("-");
  formData.set("browser_key", localStorage.browserKey);
});

useOwnZone();
showRelativeTimes();
setInterval(showRelativeTimes, 1000);
