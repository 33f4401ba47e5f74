// What a mouse, fingers and the arrow keys do on the stage: pan, zoom, paint and click.

import { ARROWS, clamp, one } from "./dom.js";
import { canvas, draw, middle, pan, stage, toPhoto, zoomTo } from "./stage.js";

const SLOP = 5;
const KEY_STEP = 12;

export const brush = { mark: "", onStroke: () => {} };

const pointers = new Map();
/** The stroke being drawn. It is a click, of radius 0, until it has moved. */
let stroke = null;

const radius = () => one("#brush").valueAsNumber * devicePixelRatio;
const placeOf = (event) => [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
const apart = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]);
const isInside = (point) => point.every((at, axis) => at >= 0 && at <= stage.size[axis]);

function begin(at) {
  if (stage.size) stage.wet.push((stroke = { mark: brush.mark, points: [toPhoto(at)], radius: 0 }));
}

function extend(at) {
  if (!stroke || apart(toPhoto(at), stroke.points.at(-1)) * stage.zoom < SLOP * devicePixelRatio) return;
  stroke.radius ||= radius() / stage.zoom;
  stroke.points.push(toPhoto(at));
}

export function abandon() {
  stage.wet = stage.wet.filter((each) => each !== stroke);
  stroke = null;
  draw();
}

export function finish() {
  if (!stroke?.points.some(isInside)) return abandon();
  const share = (length, whole) => Number(clamp(length / whole, 0, 1).toFixed(6));
  const points = stroke.points.map((point) => point.map((at, axis) => share(at, stage.size[axis])));
  brush.onStroke({ type: "stroke", mark: stroke.mark, points, radius: share(stroke.radius, Math.max(...stage.size)) }, stroke);
  stroke = null;
  draw();
}

export function showCursor(at = stage.cursor?.at ?? middle()) {
  stage.cursor = brush.mark && at ? { at, radius: radius() } : null;
  draw();
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, placeOf(event));
  abandon(); // a second finger makes it a pinch
  if (brush.mark && pointers.size === 1 && !event.button) begin(placeOf(event));
};

canvas.onpointermove = (event) => {
  const [from, to] = [pointers.get(event.pointerId), placeOf(event)];
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  if (from) pointers.set(event.pointerId, to);
  if (from && stroke) extend(to);
  else if (from) {
    if (other) zoomTo((stage.zoom * apart(to, other)) / (apart(from, other) || 1), to.map((at, axis) => (at + other[axis]) / 2));
    pan(to.map((at, axis) => (at - from[axis]) / pointers.size));
  }
  if (from || brush.mark) showCursor(event.pointerType === "touch" ? null : to);
};

canvas.onpointerup = canvas.onpointercancel = (event) => {
  pointers.delete(event.pointerId);
  if (event.type === "pointerup") finish();
  else abandon();
};

canvas.onwheel = (event) => {
  event.preventDefault();
  zoomTo(stage.zoom * Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -120, 120) / 400), placeOf(event));
};

/** With Shift it paints, until Shift is let go. At the screen's edge it pans. */
export function moveCursor(event) {
  const from = stage.cursor?.at ?? middle();
  const wanted = from.map((at, axis) => at + ARROWS[event.key][axis] * KEY_STEP * devicePixelRatio);
  const to = wanted.map((at, axis) => clamp(at, 0, 2 * middle()[axis]));
  if (event.shiftKey && !stroke) begin(from);
  pan(to.map((at, axis) => at - wanted[axis]));
  extend(to);
  showCursor(to);
}

export function clickAtCursor() {
  if (!brush.mark || stroke) return;
  begin(stage.cursor?.at ?? middle());
  finish();
}

addEventListener("keyup", (event) => event.key === "Shift" && !pointers.size && finish());
