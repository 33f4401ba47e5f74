// Fetches what the stage lacks, one request at a time and the most needed first, so that no stale work piles up.

import { one } from "./dom.js";
import { ask, read } from "./server.js";
import { canvas, draw, fit, isWhole, stage, visibleBox } from "./stage.js";

const LONGEST = 4096;

export const loader = { file: null, showsMask: false, isCorrecting: false, onMessage: () => {} };

/** For each thing, the version that was last asked for. */
let asked = {};
let mask = null;
let running = false;

export function load(file) {
  Object.assign(stage, { size: null, pictures: { before: {}, after: {} }, wet: [] });
  [loader.file, asked, mask] = [file, {}, null];
  catchUp();
}

export async function catchUp() {
  showMask();
  if (running) return;
  running = true;
  one("#stage").ariaBusy = true;
  for (let need; (need = needs().find(({ name, version }) => asked[name] !== version)); ) {
    const own = asked;
    own[need.name] = need.version;
    try {
      const use = await need.fetch();
      if (own === asked) use();
    } catch (error) {
      if (own === asked) loader.onMessage(error.message);
    }
    showMask();
  }
  running = false;
  one("#stage").ariaBusy = false;
}

function showMask() {
  stage.overlay = loader.showsMask ? mask : null;
  draw();
}

function needs() {
  const { file } = loader;
  if (!file?.isPhoto) return [];
  if (!stage.size) return [{ name: "size", version: 1, fetch: () => fetchSize(file) }];
  const longest = Math.min(Math.max(canvas.width, canvas.height, 16), LONGEST);
  const parts = { whole: [0, 0, ...stage.size] };
  const hasDetail = !isWhole() && Math.max(...stage.size) > longest;
  const pictures = Object.entries(hasDetail ? { detail: visibleBox(), ...parts } : parts).flatMap(([part, box]) =>
    ["after", "before"].map((side) => ({
      name: `${side} ${part}`,
      version: `${side === "after" && file.stamp} ${box} ${longest}`,
      // A box that is rounded outwards may be two pixels over the screen's size, and must not be shrunk for that.
      fetch: () => fetchPicture(file, side, part, box, Math.min(longest + (part === "detail" ? 2 : 0), LONGEST)),
    })),
  );
  // Asking for the mask also has the server study the photo, ahead of the first stroke.
  const wantsMask = loader.showsMask || loader.isCorrecting;
  return wantsMask ? [...pictures, { name: "mask", version: file.stamp, fetch: () => fetchMask(file) }] : pictures;
}

async function fetchSize(file) {
  const { width, height, pages } = await read(`files/${file.key}/size`);
  return () => {
    stage.size = [width, height];
    fit();
    if (pages > 1) loader.onMessage(`This is the first of ${pages} pages. Strength and decisions apply to all.`);
  };
}

async function fetchPicture(file, side, part, box, longest) {
  const [left, top, right, bottom] = box;
  const [stamp, dried] = [file.stamp, stage.wet.filter((stroke) => stroke.isStored)];
  const response = await ask(`files/${file.key}/picture`, { side, left, top, right, bottom, longest });
  const image = await createImageBitmap(await response.blob());
  return () => {
    const pictures = stage.pictures[side];
    pictures[part] = { image, box, stamp };
    if (side === "before") return;
    if (pictures.detail && pictures.detail.stamp !== stamp) pictures.detail = asked["after detail"] = null;
    stage.wet = stage.wet.filter((stroke) => !dried.includes(stroke));
  };
}

async function fetchMask(file) {
  const { overlay, note } = await read(`files/${file.key}/mask`);
  const image = Object.assign(new Image(), { src: overlay });
  await image.decode();
  return () => {
    mask = image;
    if (note) loader.onMessage(note);
  };
}
