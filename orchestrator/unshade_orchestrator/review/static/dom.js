export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function showDecision(badge, file) {
  badge.dataset.is = file.decision ?? "";
  badge.textContent = file.decision === "edited" ? "not accepted yet" : file.decision;
}

/** Runs the event's entry in `keys`, where "Ctrl+a" also stands for ⌘A. Holding a key decides on one photo only. */
export function runKey(keys, event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const action = keys[`${(event.ctrlKey && !event.altKey) || event.metaKey ? "Ctrl+" : ""}${key}`];
  if (!action || (event.altKey && !"[]".includes(key))) return;
  event.preventDefault();
  if (!(event.repeat && "ar".includes(key))) action(event);
}
