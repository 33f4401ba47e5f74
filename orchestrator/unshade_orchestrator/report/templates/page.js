"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

// Sliders

function split(picture, percent) {
  const range = one("input", picture);
  range.value = percent;
  picture.dataset.split = range.value;
  picture.style.setProperty("--split", `${Math.min(100, Math.max(0, percent))}%`);
}

for (const picture of all(".pair")) {
  const follow = (event) => {
    const box = picture.getBoundingClientRect();
    split(picture, (100 * (event.clientX - box.left)) / box.width);
  };
  picture.onpointerdown = (event) => {
    if (event.button || event.target.closest("button")) return;
    picture.setPointerCapture(event.pointerId);
    if (event.pointerType !== "touch") follow(event); // a finger may only mean to scroll
  };
  picture.onpointermove = picture.onpointerup = (event) => {
    if (picture.hasPointerCapture(event.pointerId)) follow(event);
  };
  one("input", picture).oninput = (event) => split(picture, event.target.valueAsNumber);
}

const segments = all(".segments button");
for (const button of segments) {
  button.onclick = () => {
    for (const other of segments) other.setAttribute("aria-pressed", other === button);
    for (const picture of all(".pair")) split(picture, Number(button.dataset.split));
  };
}

const overlays = one("#overlays");
if (overlays) {
  overlays.onchange = () => {
    document.body.classList.toggle("overlays", overlays.checked);
    one("#viewer-overlays").setAttribute("aria-pressed", overlays.checked);
  };
  overlays.onchange(); // a browser may restore the box on reload
  one("#viewer-overlays").onclick = () => overlays.click();
}

// The list of ticked photos

const boxes = all(".tick input");
const memory = `unshade ${document.body.dataset.job}`;
const ticked = () => boxes.filter((box) => box.checked).map((box) => box.dataset.line);

/** Ticks outlive a reload where the browser lets a local file keep them. */
function remembered(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function showTicks() {
  const lines = ticked();
  one("#ticked").hidden = !lines.length;
  one("#tick-count").value = `${lines.length} ticked`;
  remembered((storage) => (lines.length ? storage.setItem(memory, lines.join(" ")) : storage.removeItem(memory)));
}

const kept = new Set(remembered((storage) => storage.getItem(memory))?.split(" "));
for (const box of boxes) {
  box.checked = kept.has(box.dataset.line);
  box.onchange = showTicks;
}
showTicks();

one("#clear").onclick = () => {
  for (const box of boxes) box.checked = false;
  showTicks();
};

// The lines are percent-encoded already, so a name that is not UTF-8 keeps its bytes.
one("#save").onclick = () => {
  let lines = ticked();
  // Only a table can hold a name with a line break in it.
  if (/%0[AD]/.test(lines)) lines = ["path", ...lines.map((line) => `%22${line.replaceAll("%22", "%22%22")}%22`)];
  const link = document.createElement("a");
  link.href = `data:text/plain,${lines.join("%0A")}%0A`;
  link.download = document.body.dataset.list;
  link.click();
};

// One photo, enlarged. Its card moves into the dialog, so its slider and its tick come along.

const viewer = one("#viewer");
const cards = all(".card");
const gap = document.createElement("div");
let viewed = null;

function putBack() {
  if (viewed) gap.replaceWith(viewed);
  viewed = null;
}

function view(card) {
  if (!card) return;
  putBack();
  viewed = card;
  gap.style.height = `${card.offsetHeight}px`;
  card.replaceWith(gap);
  viewer.append(card);
  if (!viewer.open) viewer.showModal();
  if (!viewer.contains(document.activeElement)) one("#close").focus();
}

const step = (by) => view(cards[cards.indexOf(viewed) + by]);
const keys = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  t: () => one(".tick input", viewed).click(),
  m: () => overlays.click(),
};

for (const button of all(".enlarge")) button.onclick = () => view(button.closest(".card"));
one("#previous").onclick = keys.ArrowLeft;
one("#next").onclick = keys.ArrowRight;
one("#close").onclick = () => viewer.close();
viewer.onclose = () => {
  if (viewer.open) return; // it was opened again before this event came
  const card = viewed;
  putBack();
  one(".tick input", card).focus();
};
viewer.onkeydown = (event) => {
  if (event.target.type !== "range" && !event.ctrlKey && !event.metaKey && !event.altKey) keys[event.key]?.();
};
