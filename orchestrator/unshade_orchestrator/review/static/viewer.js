// One photo's controls.

import { ARROWS, all, one, runKey, showDecision } from "./dom.js";
import { abandon, brush, clickAtCursor, moveCursor, showCursor } from "./gestures.js";
import { focus, neighbour } from "./grid.js";
import { catchUp, load, loader } from "./loader.js";
import { change, decide, onFile, reread } from "./server.js";
import { canvas, draw, fit, isWhole, pan, stage, zoomTo } from "./stage.js";

const SETTLE_MS = 120;
const PAN_STEP = 80;

const viewer = one("#viewer");
const [split, strength] = [one("#split"), one("#strength")];
let settling = null;
let unanswered = 0;

const say = (message) => (one("#message").textContent = message);
const press = (buttons, isPressed) => buttons.forEach((button) => (button.ariaPressed = isPressed(button)));

export function open(file) {
  if (!file) return;
  abandon();
  say(file.remarks.join("; "));
  if (!viewer.open) viewer.showModal();
  if (!file.hasOutput) chooseTool("");
  loader.isCorrecting = Boolean(brush.mark);
  load(file);
  describe();
  history.replaceState(null, "", `${location.search}#${file.key}`);
  reread(file.key).catch((error) => say(error.message));
}

function describe() {
  const { file } = loader;
  const confidence = file.confidence === null ? "" : ` · confidence ${file.confidence.toFixed(2)}`;
  one(".name", viewer).textContent = file.name;
  one(".facts", viewer).textContent = file.outcome + confidence;
  one(".tag.after").textContent = file.decision === "edited" ? "Preview" : file.hasOutput ? "After" : "No output";
  showDecision(one(".decision", viewer), file);
  one("#correct").disabled = !file.hasOutput;
  one("#undo").disabled = !file.edits;
  if (!unanswered) strength.value = file.strength;
  if (document.activeElement.matches("body, :disabled")) canvas.focus();
}

onFile((file) => {
  if (file.key !== loader.file?.key) return;
  Object.assign(loader.file, file);
  describe();
  catchUp();
});

/** Resolves to whether the server took the change. */
async function attempt(request) {
  say("");
  unanswered++;
  const refusal = await request.catch((error) => error);
  if (refusal) say(refusal.message);
  unanswered--;
  if (loader.file) describe();
  return !refusal;
}

brush.onStroke = async (edit, wet) => {
  const taken = await attempt(change(loader.file.key, "edits", () => edit, () => (wet.isStored = true)));
  if (!taken) stage.wet = stage.wet.filter((stroke) => stroke !== wet);
  draw();
};

strength.onchange = () => {
  const value = strength.valueAsNumber;
  attempt(change(loader.file.key, "edits", () => ({ type: "strength", value })));
};

async function step(by) {
  const from = loader.file;
  const file = await neighbour(from.key, by);
  if (loader.file === from) open(file);
}

async function decideAndGoOn(decision) {
  const { file } = loader;
  const request = attempt(decide(file, decision));
  say("Writing…");
  if (!(await request) || loader.file !== file) return;
  say("");
  step(1);
}

function splitAt(percent) {
  split.value = one("#stage").dataset.split = percent;
  stage.split = percent / 100;
  press(all("#tools [data-split]"), (button) => Number(button.dataset.split) === (percent % 100 ? 50 : percent));
  draw();
}

function chooseTool(mark) {
  if (mark && !loader.file.hasOutput) return;
  brush.mark = mark;
  loader.isCorrecting ||= Boolean(mark);
  one("#stage").classList.toggle("painting", Boolean(mark));
  press(all("[data-tool]"), (button) => button.dataset.tool === mark);
  if (mark) splitAt(0);
  showCursor(matchMedia("(hover: none)").matches ? null : undefined);
  catchUp();
}

function slide(input, by) {
  if (input.matches(":disabled")) return;
  input.stepUp(by);
  input.dispatchEvent(new Event("change"));
}

function arrow(event) {
  const [across, down] = ARROWS[event.key];
  if (brush.mark) moveCursor(event);
  else if (!isWhole()) pan([across, down].map((way) => -way * PAN_STEP * devicePixelRatio));
  else if (across) step(across);
}

stage.onMove = () => {
  one("#zoom").textContent = `${Math.round(stage.zoom * 100)}%`;
  clearTimeout(settling);
  settling = setTimeout(catchUp, SETTLE_MS);
};
loader.onMessage = say;

function switchMask() {
  one("#mask").ariaPressed = loader.showsMask = !loader.showsMask;
  catchUp();
}

const tool = (mark) => () => {
  chooseTool(mark);
  canvas.focus();
};
const keys = {
  ...Object.fromEntries(Object.keys(ARROWS).map((key) => [key, arrow])),
  " ": clickAtCursor,
  p: () => step(-1),
  n: () => step(1),
  f: () => splitAt(stage.split === 1 ? 0 : 100),
  s: () => splitAt(50),
  m: switchMask,
  z: () => (stage.zoom === 1 || !isWhole() ? fit() : zoomTo(1, stage.cursor?.at)),
  "+": () => zoomTo(stage.zoom * 1.5, stage.cursor?.at),
  "=": () => keys["+"](),
  "-": () => zoomTo(stage.zoom / 1.5, stage.cursor?.at),
  1: tool(""),
  2: tool("shadow"),
  3: tool("leave"),
  "[": () => slide(one("#brush"), -2),
  "]": () => slide(one("#brush"), 2),
  ",": () => slide(strength, -2),
  ".": () => slide(strength, 2),
  u: () => attempt(change(loader.file.key, "undo")),
  "Ctrl+z": () => keys.u(),
  a: () => decideAndGoOn("accepted"),
  r: () => decideAndGoOn("restored"),
};

viewer.onkeydown = (event) => {
  const isForControl = event.key in ARROWS ? event.target.type === "range" : event.key === " " && event.target !== canvas;
  if (!isForControl) runKey(keys, event);
};
viewer.onclose = () => {
  if (viewer.open) return; // it was opened again before this event came
  const { key } = loader.file;
  load(null);
  history.replaceState(null, "", location.pathname + location.search);
  focus(key);
};

const buttons = { previous: keys.p, next: keys.n, mask: keys.m, zoom: keys.z, undo: keys.u, close: () => viewer.close() };
for (const [id, action] of Object.entries(buttons)) one(`#${id}`).onclick = action;
for (const button of all("[data-tool]")) button.onclick = tool(button.dataset.tool);
for (const button of all("#tools [data-split]")) button.onclick = () => splitAt(Number(button.dataset.split));
for (const button of all("[data-decision]", viewer)) button.onclick = () => decideAndGoOn(button.dataset.decision);
split.oninput = () => splitAt(split.valueAsNumber);
one("#brush").onchange = () => showCursor();
strength.onpointerdown = () => {
  loader.isCorrecting = true;
  catchUp();
};
splitAt(50);
chooseTool("");
