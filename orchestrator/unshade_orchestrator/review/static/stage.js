// Draws one photo, before and after, at any zoom. Places on the screen are in device pixels, so 100% is real pixels.

import { clamp, one } from "./dom.js";

const MOST_ZOOM = 16;
const COLOURS = { shadow: "#ff2d9580", leave: "#00d1ff80" };

export const canvas = one("#stage canvas");
const pen = canvas.getContext("2d");

export const stage = {
  /** The upright photo's width and height, once they are known. */
  size: null,
  zoom: 1,
  /** The photo's point in the middle of the screen. */
  centre: [0, 0],
  /** The share of the screen, from the left, that shows the original. */
  split: 0.5,
  /** For each side, the `whole` photo and a `detail`: each an `image` and the `box` that it covers. */
  pictures: { before: {}, after: {} },
  overlay: null,
  /** Strokes that the pictures do not show yet, in the photo's pixels. */
  wet: [],
  /** The keyboard's brush: its place on the screen, and its radius. */
  cursor: null,
  onMove: () => {},
};

const screenSize = () => [canvas.width, canvas.height];
const fitting = () => Math.min(...screenSize().map((side, axis) => side / stage.size[axis]));
export const isWhole = () => !stage.size || stage.zoom <= fitting() * 1.001;
export const toPhoto = (point) => point.map((at, axis) => stage.centre[axis] + (at - screenSize()[axis] / 2) / stage.zoom);
export const middle = () => screenSize().map((side) => side / 2);

/** The part of the photo that is on the screen: left, top, right, bottom. */
export function visibleBox() {
  const corners = [...toPhoto([0, 0]).map(Math.floor), ...toPhoto(screenSize()).map(Math.ceil)];
  return corners.map((at, index) => clamp(at, 0, stage.size[index % 2]));
}

export const fit = () => stage.size && zoomTo(fitting());

export function zoomTo(zoom, around = middle()) {
  if (!stage.size) return;
  const held = toPhoto(around);
  stage.zoom = clamp(zoom, Math.min(fitting(), 1), Math.max(fitting(), MOST_ZOOM));
  pan(toPhoto(around).map((at, axis) => (at - held[axis]) * stage.zoom));
}

export function pan(by) {
  if (!stage.size) return;
  stage.centre = stage.centre.map((at, axis) => {
    const half = Math.min(screenSize()[axis] / stage.zoom, stage.size[axis]) / 2;
    return clamp(at - by[axis] / stage.zoom, half, stage.size[axis] - half);
  });
  draw();
  stage.onMove();
}

export function draw() {
  pen.reset();
  if (!stage.size) return;
  const divider = Math.round(canvas.width * stage.split);
  drawSide(stage.pictures.before, 0, divider);
  drawSide(stage.pictures.after, divider, canvas.width);
  inPhoto(() => {
    pen.globalAlpha = isWhole() ? 1 : 0.5; // enlarged, the outline would hide the edge that is being judged
    if (stage.overlay) pen.drawImage(stage.overlay, 0, 0, ...stage.size);
    pen.globalAlpha = 1;
    stage.wet.forEach(drawStroke);
  });
  pen.fillStyle = "#fff";
  if (stage.split % 1) pen.fillRect(divider - devicePixelRatio, 0, 2 * devicePixelRatio, canvas.height);
  if (stage.cursor) drawCursor(stage.cursor);
}

function inPhoto(paint) {
  const origin = middle().map((at, axis) => Math.round(at - stage.centre[axis] * stage.zoom));
  pen.save();
  pen.setTransform(stage.zoom, 0, 0, stage.zoom, ...origin);
  paint();
  pen.restore();
}

function drawSide({ whole, detail }, from, to) {
  pen.save();
  pen.rect(from, 0, to - from, canvas.height);
  pen.clip();
  pen.beginPath();
  inPhoto(() => {
    for (const { image, box: [left, top, right, bottom] } of [whole, detail].filter(Boolean)) {
      // Whoever zooms into real pixels wants to see them, and no blur.
      pen.imageSmoothingEnabled = isWhole() || stage.zoom < 1 || image.width < right - left;
      pen.drawImage(image, left, top, right - left, bottom - top);
    }
  });
  pen.restore();
}

function drawStroke({ mark, points, radius }) {
  const lineWidth = 2 * (radius || (4 * devicePixelRatio) / stage.zoom);
  Object.assign(pen, { strokeStyle: COLOURS[mark], lineWidth, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const point of [points[0], ...points]) pen.lineTo(...point);
  pen.stroke();
}

function drawCursor({ at, radius }) {
  pen.beginPath();
  pen.arc(...at, radius, 0, 2 * Math.PI);
  for (const [strokeStyle, width] of [["#000", 3], ["#fff", 1.5]]) {
    Object.assign(pen, { strokeStyle, lineWidth: width * devicePixelRatio }).stroke();
  }
}

new ResizeObserver(() => {
  if (!canvas.clientWidth) return;
  const wasWhole = isWhole();
  [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (wasWhole) fit();
  else pan([0, 0]);
}).observe(canvas);
