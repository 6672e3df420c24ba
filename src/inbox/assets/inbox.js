// Keeps a page current and adds keys. Every page works without it.

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const picks = () => all("#live [name=pick]:enabled");

// Counts from what the daemon said, so that a wrong clock here does not matter.
const firstSeen = new WeakMap();
function showTimes() {
  for (const time of all("time")) {
    if (!firstSeen.has(time)) firstSeen.set(time, Date.now());
    const passed = Math.floor((Date.now() - firstSeen.get(time)) / 1000);
    const isDeadline = "left" in time.dataset;
    const seconds = isDeadline ? Math.max(0, time.dataset.left - passed) : Number(time.dataset.ago) + passed;
    const [size, unit] =
      seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
    const text = `${Math.floor(seconds / size)} ${unit} ${isDeadline ? "left" : "ago"}`;
    if (time.textContent !== text) time.textContent = text;
    time.classList.toggle("soon", isDeadline && seconds < 60);
  }
}

// A button says all that it will do, even if a section of the form is folded away.
function showButtons() {
  if (byId("together")) {
    byId("together").disabled = !picks().some((box) => box.checked);
    byId("all").hidden = false;
  }
  if (byId("approve") && byId("edit")) {
    const isTouched = (control) => (control.type === "checkbox" ? control.checked : control.value !== control.defaultValue);
    const isEdited = "edited" in byId("edit").dataset || all("#edit input, #edit textarea").some(isTouched);
    const remembers = byId("answer").elements.remember?.value;
    byId("approve").textContent = `Approve${isEdited ? " with changes" : ""}${remembers ? " and remember" : ""}`;
  }
}

let isFetching = false;
let isStale = false;
async function refreshQueue() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  try {
    while (isStale) {
      isStale = false;
      const html = await (await fetch(location.href)).text();
      const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("live");
      if (fresh) replaceQueue(fresh);
    }
  } catch {
    byId("offline").hidden = false;
  } finally {
    isFetching = false;
  }
}

function replaceQueue(fresh) {
  const shape = (queue) => [...queue.querySelectorAll("a, .badge, small, h2")].map((part) => part.outerHTML).join();
  if (shape(fresh) === shape(byId("live"))) return;
  const picked = new Set(picks().filter((box) => box.checked).map((box) => box.id));
  const focused = byId("live").contains(document.activeElement) && document.activeElement.id;
  byId("live").replaceWith(fresh);
  for (const box of picks()) box.checked = picked.has(box.id);
  showButtons();
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

let events;
function listen() {
  events?.close();
  // Browsers allow six connections to a host, so of the hidden tabs only the queue keeps one.
  if (!byId("count") || (document.hidden && !byId("live"))) return;
  const changed = byId("changed");
  const source = new EventSource(changed ? `/events?request=${changed.dataset.request}` : "/events");
  events = source;
  source.onmessage = ({ data }) => {
    const { pending, stamp } = JSON.parse(data);
    byId("offline").hidden = true;
    byId("count").textContent = pending;
    byId("count").hidden = !pending;
    document.title = document.title.replace(/^(\(\d+\) )?/, pending ? `(${pending}) ` : "");
    // A request is never swapped under the eyes of someone about to approve it.
    if (changed && stamp) changed.hidden = stamp === changed.dataset.stamp;
    if (byId("live")) refreshQueue();
  };
  source.addEventListener("signed-out", () => location.assign("/sign-in"));
  source.onerror = async () => {
    byId("offline").hidden = false;
    if (source.readyState !== EventSource.CLOSED) return;
    const reply = await fetch("/status").catch(() => null);
    if (reply?.redirected) location.assign(`/sign-in?next=${encodeURIComponent(location.pathname)}`);
    else setTimeout(listen, 5000);
  };
}

function step(by) {
  const links = all(".row a.what");
  const at = links.findIndex((link) => link.parentElement.contains(document.activeElement));
  links[at < 0 ? 0 : at + by]?.focus();
}

function openEdit() {
  if (!byId("edit")) return;
  byId("edit").open = true;
  byId("edit").querySelector(".code").focus();
}

// No single key answers: `a` only moves to the button.
const keys = {
  j: () => step(1),
  k: () => step(-1),
  x: () => document.activeElement.closest(".row")?.querySelector("[name=pick]")?.click(),
  "/": () => byId("search")?.focus(),
  a: () => byId("approve")?.focus(),
  r: () => byId("reason")?.focus(),
  e: openEdit,
  q: () => location.assign("/"),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
document.addEventListener("click", (event) => {
  if (event.target.id !== "all") return;
  const select = !picks().every((box) => box.checked);
  for (const box of picks()) box.checked = select;
  showButtons();
});
// Servers on other ports of this host receive the cookie. They cannot read this origin's storage, so forms carry its key.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "post") return;
  localStorage.browserKey ??= crypto.getRandomValues(new Uint32Array(8)).join("-");
  formData.set("browser_key", localStorage.browserKey);
});
document.addEventListener("input", showButtons);
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => events?.close());
addEventListener("pageshow", () => {
  showButtons();
  listen();
});
showTimes();
setInterval(showTimes, 1000);
