// The job's heading and the filters. The address holds the filters and the open photo, so a reload keeps them.

import { all, one, runKey } from "./dom.js";
import { focus, list, showTroubles, whenOpened } from "./grid.js";
import { read } from "./server.js";
import { open } from "./viewer.js";

const TYPING_MS = 250;
const LOOK_EVERY_MS = 3000;

const filters = all("#filters [name]");
const [search, state, reason] = filters;
const complain = (error) => showTroubles([error.message]);
let typing = null;

function applyFilters() {
  clearTimeout(typing);
  const query = Object.fromEntries(filters.filter((filter) => filter.value).map((filter) => [filter.name, filter.value]));
  history.replaceState(null, "", `?${new URLSearchParams(query)}${location.hash}`);
  return list(query);
}

function offer(select, choices) {
  for (const [value, text] of choices) {
    const option = [...select.options].find((each) => each.value === value) ?? select.appendChild(new Option(text, value));
    option.text = text;
  }
}

async function describeJob() {
  const job = await read("job");
  document.title = `unshade job ${job.id}`;
  one("#job").textContent = `Job ${job.id}`;
  Object.assign(one("#job-state"), { textContent: job.state, className: `state ${job.state}` });
  one("#summary").textContent = job.summary;
  offer(state, job.states);
  offer(reason, job.reasons.map((each) => [each, each]));
  if (!job.open) return;
  one("#refresh").hidden = false;
  setTimeout(() => describeJob().catch(complain), LOOK_EVERY_MS);
}

async function start() {
  await describeJob();
  const given = new URLSearchParams(location.search);
  for (const filter of filters) {
    filter.value = given.get(filter.name) ?? filter.value;
    if (filter.selectedIndex < 0) filter.selectedIndex = 0;
  }
  await applyFilters();
  if (location.hash) open(await read(`files/${encodeURIComponent(location.hash.slice(1))}`));
  else if (document.activeElement === document.body) focus();
}

for (const select of filters.slice(1)) select.onchange = applyFilters;
one("#refresh").onclick = applyFilters;
search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, TYPING_MS);
};
search.onkeydown = (event) => {
  if (event.key === "Enter") applyFilters().then(() => focus());
};

// A download cannot show why it failed, so the server is asked first.
one("#export").onclick = () => read("masks").then(() => location.assign("masks.zip"), complain);
one(".help").onclick = () => one("#keys").showModal();
one("#keys button").onclick = () => one("#keys").close();
onkeydown = (event) => {
  if (event.target !== search) runKey({ "/": () => search.focus(), "?": one(".help").onclick }, event);
};

whenOpened(open);
start().catch(complain);
