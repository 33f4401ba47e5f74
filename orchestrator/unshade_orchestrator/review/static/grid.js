// The tiles of the files that match the filters, loaded a page at a time, and their selection.

import { ARROWS, all, clamp, one, runKey, showDecision } from "./dom.js";
import { ask, decide, onFile, read } from "./server.js";

const THUMBNAILS_AT_ONCE = 2; // which leaves connections free for the viewer

const grid = one("#grid");
const end = one("#end");
const bar = one("#selection");
/** By key. A file that changes is updated in place. */
const tiles = new Map();
let listing = null;
let onOpen = null;
let focused = null;
let deciding = false;

export const whenOpened = (open) => (onOpen = open);

export function list(query) {
  listing = { query, more: true, after: {}, loading: null };
  tiles.clear();
  grid.replaceChildren();
  nearScreen.disconnect();
  wanted.clear();
  focused = null;
  showSelection();
  return loadMore();
}

function loadMore() {
  const own = listing;
  if (!own?.more) return null;
  end.textContent = "Loading…";
  return (own.loading ??= read("files", { ...own.query, ...own.after })
    .then(({ files, more }) => {
      if (own !== listing) return;
      grid.append(...files.filter((file) => !tiles.has(file.key)).map(newTile));
      Object.assign(own, { more, after: { after: files.at(-1)?.key, after_confidence: files.at(-1)?.confidence } });
      end.textContent = more || tiles.size ? "" : "No file matches.";
      if (!focused && tiles.size) makeCurrent(grid.firstElementChild);
      nearEnd.disconnect();
      nearEnd.observe(end);
    })
    .catch((error) => (end.textContent = error.message))
    .finally(() => (own.loading = null)));
}

const nearEnd = new IntersectionObserver(([entry]) => entry.isIntersecting && loadMore(), { rootMargin: "1000px" });

/** The file before or after that one, if there is any. */
export async function neighbour(key, by) {
  const tile = tiles.get(key);
  if (by > 0 && tile && !tile.nextElementSibling) await loadMore();
  return (by > 0 ? tile?.nextElementSibling : tile?.previousElementSibling)?.file;
}

export function focus(key) {
  const tile = tiles.get(key) ?? focused;
  if (tile) one(".open", makeCurrent(tile)).focus();
}

/** The grid is one stop of the Tab key. */
function makeCurrent(tile) {
  if (focused) one(".open", focused).tabIndex = -1;
  one(".open", tile).tabIndex = 0;
  return (focused = tile);
}

// Tiles

function newTile(file) {
  const tile = one("#tile").content.firstElementChild.cloneNode(true);
  tile.file = file;
  tiles.set(file.key, tile);
  one(".open", tile).onclick = () => onOpen(file);
  one("input", tile).onclick = (event) => {
    if (event.shiftKey && focused) between(focused, tile).forEach((each) => select(each, event.target.checked));
    focus(file.key);
    showSelection();
  };
  fill(tile);
  nearScreen.observe(tile);
  return tile;
}

function fill(tile) {
  const { file } = tile;
  tile.className = `tile ${file.state}`;
  one(".name", tile).textContent = one(".open", tile).title = file.name;
  one("input", tile).ariaLabel = `Select ${file.name}`;
  one(".outcome", tile).textContent = file.outcome;
  one(".confidence", tile).textContent = file.confidence?.toFixed(2);
  if (!file.isPhoto) one(".absent", tile).textContent = file.remarks[0];
  showDecision(one(".decision", tile), file);
}

onFile((file) => {
  const tile = tiles.get(file.key);
  if (!tile) return;
  Object.assign(tile.file, file);
  fill(tile);
  nearScreen.unobserve(tile);
  nearScreen.observe(tile);
});

// Thumbnails, for the tiles on the screen alone

const wanted = new Set();
let fetching = 0;

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      wanted[isIntersecting && target.file.isPhoto && target.pictured !== target.file.output ? "add" : "delete"](target);
    }
    for (let slot = fetching; slot < THUMBNAILS_AT_ONCE; slot++) fetchThumbnails();
  },
  { rootMargin: "300px" },
);

async function fetchThumbnails() {
  fetching++;
  for (const tile of wanted) {
    wanted.delete(tile);
    tile.pictured = tile.file.output;
    const image = one("img", tile);
    try {
      const picture = await (await ask(`files/${tile.file.key}/thumbnail`)).blob();
      image.onload = () => URL.revokeObjectURL(image.src);
      Object.assign(image, { src: URL.createObjectURL(picture), hidden: false });
      one(".absent", tile).textContent = "";
    } catch (error) {
      image.hidden = true;
      one(".absent", tile).textContent = error.message;
    }
  }
  fetching--;
}

// The selection

const select = (tile, selected) => (one("input", tile).checked = selected);
const selected = () => all(".tile:has(:checked)", grid);

function between(first, second) {
  const every = [...grid.children];
  const ends = [every.indexOf(first), every.indexOf(second)];
  return every.slice(Math.min(...ends), Math.max(...ends) + 1);
}

function showSelection() {
  const count = selected().length;
  bar.hidden = !count;
  one("output", bar).value = `${count} selected`;
}

function selectAll(on) {
  for (const tile of grid.children) select(tile, on);
  showSelection();
  showTroubles([]);
}

export function showTroubles(messages) {
  const lines = messages.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  one("#troubles").replaceChildren(...lines);
  one("#troubles").hidden = !lines.length;
}

/** Those that fail stay selected. Clearing the selection stops it. */
async function decideOnSelection(decision) {
  if (deciding || !focused) return;
  deciding = true;
  if (!selected().length) select(focused, true);
  const troubles = [];
  showTroubles(troubles);
  for (const tile of selected()) {
    if (!tile.isConnected || !one("input", tile).checked) continue;
    showSelection();
    await decide(tile.file, decision).then(
      () => select(tile, false),
      (error) => troubles.push(`${tile.file.name}: ${error.message}`),
    );
    showTroubles(troubles);
  }
  showSelection();
  deciding = false;
}

function move(event) {
  const every = [...grid.children];
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const [across, down] = ARROWS[event.key];
  const next = every[clamp(every.indexOf(focused) + across + down * columns, 0, every.length - 1)];
  if (event.shiftKey) between(focused, next).forEach((tile) => select(tile, true));
  focus(next.file.key);
  showSelection();
}

const keys = {
  ...Object.fromEntries(Object.keys(ARROWS).map((arrow) => [arrow, move])),
  " ": () => one("input", focused).click(),
  "Ctrl+a": () => selectAll(true),
  Escape: () => selectAll(false),
  a: () => decideOnSelection("accepted"),
  r: () => decideOnSelection("restored"),
};

grid.onkeydown = (event) => runKey(keys, event);
grid.onkeyup = (event) => {
  if (event.key === " ") event.preventDefault(); // or it would click the tile's button
};
one("#clear").onclick = keys.Escape;
one("#troubles").onclick = () => showTroubles([]);
for (const button of all("[data-decision]", bar)) button.onclick = () => decideOnSelection(button.dataset.decision);
