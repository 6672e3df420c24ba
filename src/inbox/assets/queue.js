// The queue: a selection that is kept by id, and rows that never move while someone may be choosing among them.

import { all, byId, keep, keys, recall } from "./inbox.js";
import { isPending, isPointedAt, onChange, stampsOf } from "./live.js";

const MOST_PICKED = Number(byId("queue").dataset.most);
const boxes = () => all("#live [name=pick]:enabled");
const idsIn = (list) => all(".row:not(.ended)", list).map((row) => row.dataset.id);
const picked = () => recall("selection") ?? [];
// The latest list, for as long as it is held back.
let fresh;

function select(ids) {
  const selection = [...new Set(ids)].slice(0, MOST_PICKED);
  keep("selection", selection);
  for (const box of all("#live [name=pick]")) box.checked = selection.includes(box.value);
  const elsewhere = selection.filter((id) => !byId(`pick-${id}`)).length;
  byId("selection").hidden = !selection.length && !all("#live .row").length;
  byId("together").textContent = `Review selected (${selection.length})`;
  byId("together").disabled = !selection.length;
  byId("none").disabled = !selection.length;
  byId("elsewhere").textContent = [
    elsewhere ? `${elsewhere} not on this page.` : "",
    selection.length === MOST_PICKED ? "No more can be selected at once." : "",
  ].join(" ");
}

const shape = (list) => all("a, .badge, small, h2, .ended", list).map((part) => part.outerHTML).join();

// A finger gives no sign of where it is going.
function mayMove() {
  const isChoosing = isPointedAt() || picked().length || !matchMedia("(hover: hover)").matches;
  return !isChoosing || !all("#live .row").length;
}

function catchUp() {
  const focused = byId("live").contains(document.activeElement) && document.activeElement.id;
  if (fresh) byId("live").replaceWith(fresh);
  fresh = undefined;
  byId("held").hidden = true;
  select(picked());
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function markEnded(id) {
  const row = byId(`pick-${id}`)?.closest(".row");
  if (!row) return;
  row.classList.add("ended");
  row.querySelector("[name=pick]").disabled = true;
  row.querySelector(".when").textContent = "Ended";
}

async function refresh() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const list = page.getElementById("live");
  if (!list) return;
  const listed = idsIn(list);
  const missing = [...new Set([...idsIn(byId("live")), ...picked()])].filter((id) => !listed.includes(id));
  const ended = Object.entries(await stampsOf(missing)).filter(([, stamp]) => !isPending(stamp)).map(([id]) => id);
  ended.forEach(markEnded);
  select(picked().filter((id) => !ended.includes(id)));
  fresh = shape(list) === shape(byId("live")) ? undefined : list;
  if (!fresh || mayMove()) return catchUp();
  const arrived = listed.filter((id) => !byId(`pick-${id}`)).length;
  byId("held").firstChild.textContent = arrived ? `${arrived} new ${arrived > 1 ? "requests" : "request"}.` : "The queue has changed.";
  byId("held").hidden = false;
}

keys.x = () => document.activeElement.closest(".row")?.querySelector("[name=pick]")?.click();
byId("catch-up").onclick = catchUp;
byId("none").onclick = () => select([]);
byId("all").onclick = () => select([...picked(), ...boxes().map((box) => box.value)]);
byId("all").hidden = byId("none").hidden = false;
byId("queue").onchange = ({ target }) => select(target.checked ? [...picked(), target.value] : picked().filter((id) => id !== target.value));
byId("queue").onformdata = ({ formData }) => {
  formData.delete("pick");
  for (const id of picked()) formData.append("pick", id);
};

// The address names the requests that were just answered together.
const here = new URL(location.href);
const answered = here.searchParams.getAll("answered");
if (answered.length) {
  here.searchParams.delete("answered");
  history.replaceState(null, "", here);
  keep("draft batch", {});
}
select(picked().filter((id) => !answered.includes(id)));
addEventListener("pageshow", () => select(picked()));
onChange(refresh);
setInterval(() => fresh && mayMove() && catchUp(), 1000);
