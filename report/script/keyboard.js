// The focus, and the keys beyond Tab, Enter and Space.

const LISTS = { groups: ".group", words: ".word", documents: ".document p, .more" };

/** After a redraw the focus is on the control's successor, which has its key; or, if it has none, on the results. */
function keepingFocus(redraw) {
  const focused = document.activeElement;
  redraw();
  if (focused.isConnected && !focused.hidden) return;
  const successor = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === focused.dataset.key);
  (successor ?? byId("documents-name")).focus({ preventScroll: !isStacked() });
}

/** Up, Down, Home and End move within a list; Left and Right go to the next list that has a line. */
function lineFor(key, target) {
  const lists = Object.entries(LISTS).map(([id, lines]) => [...byId(id).querySelectorAll(lines)]);
  const filled = lists.filter((lines) => lines.length);
  const column = filled.findIndex((lines) => lines.includes(target));
  if (column < 0 || (target.getAttribute("aria-expanded") === "true" && key !== "ArrowLeft")) return null;
  const [lines, at] = [filled[column], filled[column].indexOf(target)];
  const entry = (lines) => lines?.find((line) => line.getAttribute("aria-pressed") === "true") ?? lines?.[0];
  return {
    ArrowUp: lines[at - 1] ?? target,
    ArrowDown: lines[at + 1] ?? target,
    Home: lines[0],
    End: lines.at(-1),
    ArrowLeft: entry(filled[column - 1]),
    ArrowRight: entry(filled[column + 1]),
  }[key];
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Escape" && isFiltering()) return clearFilters();
  const isTyping = target === byId("search");
  const firstResult = isTyping && key === "Enter" && byId("documents").querySelector("p");
  const next = firstResult || (key === "/" && !isTyping ? byId("search") : lineFor(key, target));
  if (!next) return;
  event.preventDefault();
  next.focus();
}
