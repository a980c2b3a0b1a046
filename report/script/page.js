"use strict";
// The data, and ways to make and show elements. Users' text reaches the page as text nodes only, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const everyDoc = data.ids.map((_, doc) => doc); // A "doc" is a place in the lists of `data`.

const commas = (n) => n.toLocaleString("en");
const plural = (noun) => noun + (noun.endsWith("s") ? "es" : "s");
const counted = (n, noun) => `${commas(n)} ${n === 1 ? noun : plural(noun)}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const tint = (group) => `--tint: hsl(${(210 + 137.5 * group.number) % 360} 55% 52%)`;

/** An attribute that is a function listens for the event of its name. A child that is false is left out. */
function element(tag, attributes, ...children) {
  const isDrawn = ["g", "path", "rect", "circle", "text"].includes(tag);
  const made = isDrawn ? document.createElementNS(byId("map").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

const quiet = (...children) => element("span", { class: "quiet" }, ...children);

const isStacked = () => getComputedStyle(byId("columns")).display === "flex";

/** Where the toolbar stays at the top of the window, whatever is scrolled to or takes the focus stops below it. */
function keepClearOfToolbar() {
  byId("columns").style.setProperty("--toolbar", `${isStacked() ? byId("toolbar").offsetHeight : 0}px`);
}

/** Where the three columns stand one under another, bring the one with an action's result on screen, and the focus. */
function reveal(id) {
  if (!isStacked()) return;
  keepClearOfToolbar();
  byId(id).scrollIntoView();
  const holders = [byId("toolbar"), byId(id)];
  if (!holders.some((holder) => holder.contains(document.activeElement))) byId(id).focus({ preventScroll: true });
}
