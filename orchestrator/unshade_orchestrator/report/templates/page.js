"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

// Sliders

const SLOP = 8;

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
  // A finger may only mean to scroll, so it drags once it has moved sideways. A scroll ends in no pointerup.
  let start = null;
  let dragging = false;
  picture.onpointerdown = (event) => {
    start = event.button || !event.isPrimary || event.target.closest("button") ? null : event;
    dragging = start && event.pointerType !== "touch";
    if (start) picture.setPointerCapture(event.pointerId);
    if (dragging) follow(event);
  };
  picture.onpointermove = picture.onpointerup = (event) => {
    if (!start || !picture.hasPointerCapture(event.pointerId)) return;
    const [across, down] = [event.clientX - start.clientX, event.clientY - start.clientY].map(Math.abs);
    const tapped = event.type === "pointerup" && across <= SLOP && down <= SLOP;
    dragging ||= across > SLOP && across > 2 * down;
    if (dragging || tapped) follow(event);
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

for (const box of all(".switch input")) {
  const twin = one(`#viewer-${box.id}`);
  box.onchange = () => {
    document.body.classList.toggle(box.id, box.checked);
    twin.setAttribute("aria-pressed", box.checked);
  };
  box.onchange(); // a browser may restore the box on reload
  twin.onclick = () => box.click();
}

// The list of ticked photos

const boxes = all(".tick input");
const memory = `unshade ${document.body.dataset.job}`;
/** Every page of the job shares these, also one that shows other photos. */
let ticked = new Set();

/** Ticks outlive a reload where the browser lets a local file keep them. */
function remembered(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function showTicks() {
  for (const box of boxes) box.checked = ticked.has(box.dataset.line);
  one("#ticked").hidden = !ticked.size;
  one("#tick-count").value = `${ticked.size} ticked`;
}

function loadTicks() {
  remembered((storage) => (ticked = new Set(storage.getItem(memory)?.split(" "))));
}

/** Starts from what is stored, since another tab may have changed that. */
function changeTicks(change) {
  loadTicks();
  change();
  remembered((storage) => (ticked.size ? storage.setItem(memory, [...ticked].join(" ")) : storage.removeItem(memory)));
  showTicks();
}

for (const box of boxes) box.onchange = () => changeTicks(() => ticked[box.checked ? "add" : "delete"](box.dataset.line));
one("#clear").onclick = () => changeTicks(() => ticked.clear());
onstorage = onpageshow = onfocus = () => {
  loadTicks();
  showTicks();
};

// The lines are percent-encoded already, so a name that is not UTF-8 keeps its bytes.
one("#save").onclick = () => {
  let lines = [...ticked];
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
  m: () => one("#overlays").click(),
  e: () => one("#crops")?.click(),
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
