// The answer forms: what was typed is kept, and a button says all that it will do.

import { all, byId, keep, keys, recall, secondsOf } from "./inbox.js";
import { isPending, onChange, stampsOf } from "./live.js";

const form = byId("answer");
const requests = all("[data-request]");
const open = new Set(requests.filter((request) => isPending(request.dataset.stamp)));
const controls = form ? all("textarea, input:not([type=hidden], [name=pick])", form) : [];
const isChoice = (control) => ["checkbox", "radio"].includes(control.type);
const isTouched = (control) => (isChoice(control) ? control.checked !== control.defaultChecked : control.value !== control.defaultValue);
const keyOf = (control) => (isChoice(control) ? `${control.name}=${control.value}` : control.name);
const deadlineOf = (request) => (byId("changed") ? document : request).querySelector(".byline time");
const draftKey = `draft ${form?.dataset.draft ?? requests[0]?.dataset.request}`;
const deselect = (id) => keep("selection", (recall("selection") ?? []).filter((other) => other !== id));

// A page that answers a failed form has what was typed as its defaults, so the draft keeps what it had.
function saveDraft() {
  const earlier = recall(draftKey) ?? {};
  const typed = controls.filter((control) => isTouched(control) || keyOf(control) in earlier);
  keep(draftKey, Object.fromEntries(typed.map((it) => [keyOf(it), isChoice(it) ? it.checked : it.value])));
}

function restoreDraft() {
  const draft = recall(draftKey) ?? {};
  for (const control of controls.filter((control) => keyOf(control) in draft)) {
    control[isChoice(control) ? "checked" : "value"] = draft[keyOf(control)];
    if (isTouched(control)) control.closest("details")?.setAttribute("open", "");
  }
}

// Terms mean nothing without something to remember, so the two are set and cleared together.
function followRemember(changed) {
  if (!changed.closest("#remember")) return;
  const choice = form.elements.remember;
  if (changed.name === "patterns") choice.value = "similar";
  else if (changed.name !== "remember" && !choice.value && (isChoice(changed) ? changed.checked : changed.value)) choice.value = "call";
  else if (changed.name === "remember" && !choice.value) {
    for (const term of all("#remember input:not([type=radio])")) term[isChoice(term) ? "checked" : "value"] = "";
  }
}

function showButtons() {
  const included = all("[name=pick]:checked").length;
  for (const count of all(".included")) {
    count.textContent = included;
    count.parentElement.disabled = !included;
  }
  if (byId("approve") && byId("edit")) {
    const isEdited = "edited" in byId("edit").dataset || all("#edit input, #edit textarea").some(isTouched);
    const remembers = form.elements.remember?.value;
    byId("approve").textContent = `Approve${isEdited ? " with changes" : ""}${remembers ? " and remember" : ""}`;
  }
}

// A request is never swapped under the eyes of someone about to approve it.
function notice(request, stamp) {
  const hasEnded = !isPending(stamp);
  if (hasEnded) open.delete(request);
  deadlineOf(request).hidden = hasEnded;
  const state = stamp.split(".")[0];
  const sentence = !hasEnded ? "This request has changed since you opened it." : state === "gone" ? "This request is no longer yours to answer." : `This request ${state === "expired" ? "has" : "was"} ${state}.`;
  const box = request.querySelector("[name=pick]");
  if (byId("changed")) {
    byId("changed").firstChild.textContent = sentence;
    byId("changed").hidden = false;
    if (hasEnded) for (const button of all("#approve, #refuse")) button.hidden = true;
  } else if (box && hasEnded) {
    Object.assign(box, { checked: false, disabled: true });
    box.nextElementSibling.textContent = sentence;
    showButtons();
  }
}

onChange(async () => {
  const stamps = await stampsOf([...open].map((request) => request.dataset.request));
  for (const request of open) {
    if (stamps[request.dataset.request] !== request.dataset.stamp) notice(request, stamps[request.dataset.request]);
  }
});
// This holds even while the daemon cannot be reached.
setInterval(() => {
  for (const request of open) {
    if (secondsOf(deadlineOf(request)) === 0) notice(request, "expired");
  }
}, 1000);

const goToQueue = keys.q;
Object.assign(keys, {
  a: () => byId("approve")?.focus(),
  r: () => byId("reason")?.focus(),
  e: () => {
    byId("edit")?.setAttribute("open", "");
    byId("edit")?.querySelector(".code").focus();
  },
  // With something typed, it was more likely meant for a field.
  q: () => recall(draftKey) || (form?.elements.from ? location.assign(form.elements.from.value) : goToQueue()),
});

if (form) {
  restoreDraft();
  showButtons();
  form.oninput = ({ target }) => {
    followRemember(target);
    saveDraft();
    showButtons();
  };
  addEventListener("pageshow", () => {
    restoreDraft();
    showButtons();
  });
} else {
  keep(draftKey, {});
  deselect(requests[0].dataset.request);
}
