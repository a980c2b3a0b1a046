"use strict";
// The map, the lists and the search. Users' text reaches the page as text nodes only, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 25; // documents
const WORDS = 15;

const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFC").toLowerCase();
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const tint = (group) => `--tint: hsl(${(210 + 137.5 * group.number) % 360} 55% 52%)`;

const rows = data.ids.map((_, row) => row);
const searchable = rows.map((row) => fold(`${data.ids[row]} ${data.tags[row] ?? ""} ${data.texts[row]}`));

// While searching, `group` may be null: the matches of every group are then listed together.
const state = { grouping: data.groupings[0], group: data.groupings[0].groups[0], terms: [], matches: rows };

function element(tag, attributes, ...children) {
  const isDrawn = ["g", "circle", "text", "title"].includes(tag);
  const made = isDrawn ? document.createElementNS(byId("map").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

function termPattern() {
  return new RegExp(`(${state.terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
}

function marked(text) {
  if (!state.terms.length) return [text];
  return text.split(termPattern()).map((piece, place) => (place % 2 ? element("mark", {}, piece) : piece));
}

/** How many documents of each group match, for the groups that match at all. */
function hitsByGroup() {
  const hits = new Map();
  for (const group of state.grouping.groups) {
    const own = fold([group.name, ...group.words.map(([word]) => word), ...group.views.flat(2)].join(" "));
    if (state.terms.every((term) => own.includes(term))) hits.set(group.number, 0);
  }
  for (const row of state.matches) {
    const number = state.grouping.members[row];
    hits.set(number, (hits.get(number) ?? 0) + 1);
  }
  return hits;
}

function search(query) {
  byId("search").value = query;
  state.terms = fold(query).split(/\s+/).filter(Boolean);
  state.matches = rows.filter((row) => state.terms.every((term) => searchable[row].includes(term)));
  state.group = state.terms.length ? null : (state.group ?? state.grouping.groups[0]);
  draw();
}

function choose(group) {
  state.group = state.terms.length && state.group === group ? null : group;
  draw();
  const button = byId("groups").querySelector(`[data-number="${group.number}"]`);
  button?.focus({ preventScroll: true });
  if (button && getComputedStyle(byId("explorer")).display === "grid") button.scrollIntoView({ block: "nearest" });
}

function drawTabs() {
  const tab = (grouping) => {
    const click = () => {
      Object.assign(state, { grouping, group: state.terms.length ? null : grouping.groups[0] });
      draw();
    };
    return element("button", { "aria-pressed": grouping === state.grouping, click }, grouping.plural);
  };
  byId("tabs").replaceChildren(...data.groupings.map(tab));
}

function drawMap(hits, described) {
  const circle = (group) => {
    const [x, y, r] = group.place;
    const name = [...group.name].slice(0, 12).join("");
    const size = Math.min(3, r, (3 * r) / name.length);
    const look = group === described ? "chosen" : hits.has(group.number) ? "" : "faded";
    return element(
      "g",
      { class: look, style: tint(group), click: () => choose(group) },
      element("title", {}, `${group.name}: ${group.headline.join(", ")}`),
      element("circle", { cx: x, cy: y, r }),
      element("text", { x, y, "font-size": size }, name),
    );
  };
  byId("map").replaceChildren(...state.grouping.groups.map(circle));
}

function drawGroups(groups, hits) {
  const line = (group) =>
    element(
      "button",
      {
        class: "group",
        style: tint(group),
        "data-number": group.number,
        "aria-pressed": group === state.group,
        click: () => choose(group),
      },
      element("b", {}, group.name),
      element("span", {}, ...marked(group.headline.join(", "))),
      element("span", { class: "quiet" }, state.terms.length ? `${hits.get(group.number)} found` : percent(group.size)),
    );
  byId("groups").replaceChildren(...groups.map(line));
}

function drawWords(group) {
  const { noun } = state.grouping;
  const size = `${percent(group.size)} of ${noun === "topic" ? "all words; the main topic of" : "the collection:"}`;
  byId("group-name").textContent = `${noun[0].toUpperCase()}${noun.slice(1)} ${group.name}`;
  byId("group-size").textContent = `${size} ${counted(group.documents, "document")}`;
  byId("group-remark").textContent = group.remark;
  byId("words").parentElement.setAttribute("style", tint(group));

  const relevance = ([, here, everywhere]) => here / everywhere ** (1 - byId("relevance").value);
  const words = [...group.words].sort((a, b) => relevance(b) - relevance(a) || b[1] - a[1]).slice(0, WORDS);
  const widest = Math.max(...words.map(([, , everywhere]) => everywhere));
  const bar = (count, look) => element("i", { class: look, style: `width: ${(100 * count) / widest}%` });
  const line = ([word, here, everywhere]) =>
    element(
      "button",
      { class: "word", title: `${word}: ${Math.round(here)} of ${Math.round(everywhere)}`, click: () => search(word) },
      element("span", {}, ...marked(word)),
      element("span", { class: "bar" }, bar(everywhere, ""), bar(here, "here")),
    );
  byId("words").replaceChildren(...words.map(line));

  const view = ([name, items]) => [
    element("h3", {}, name),
    ...items.map((item) => element("span", { class: "item" }, ...marked(item))),
  ];
  byId("views").replaceChildren(...group.views.flatMap(view));
}

function documentCard(row) {
  const { grouping } = state;
  const text = data.texts[row] || "(no text)";
  const first = state.terms.length ? text.search(termPattern()) : 0;
  const preview = first > 90 ? `…${text.slice(first - 60).replace(/^\S{0,20}\s/, "")}` : text;
  const toggle = () => {
    if (!getSelection().isCollapsed) return;
    const isOpen = body.getAttribute("aria-expanded") !== "true";
    body.setAttribute("aria-expanded", isOpen);
    body.replaceChildren(...marked(isOpen ? text : preview));
  };
  const keydown = (event) => event.key === "Enter" && toggle();
  const attributes = { dir: "auto", role: "button", tabindex: 0, "aria-expanded": false, click: toggle, keydown };
  const body = element("p", attributes, ...marked(preview));
  const group = grouping.groups.find(({ number }) => number === grouping.members[row]);
  const where = state.group ? "" : `${grouping.noun} ${group.name} · `;
  const head = element(
    "div",
    {},
    element("b", {}, ...marked(data.ids[row])),
    data.tags[row] ? element("span", { class: "item" }, ...marked(data.tags[row])) : "",
    element("span", { class: "quiet" }, `${where}${grouping.strengths[row]}% ${grouping.measure}`),
  );
  return element("article", { class: "document" }, head, body);
}

function drawDocuments() {
  const { members, strengths } = state.grouping;
  const rank = (row) => strengths[row] * (data.lengths[row] / (data.lengths[row] + 3)); // Two words prove little.
  const listed = state.matches.filter((row) => !state.group || members[row] === state.group.number);
  listed.sort((a, b) => rank(b) - rank(a));
  const list = byId("documents");
  const extend = (from) => {
    list.append(...listed.slice(from, from + PAGE).map(documentCard));
    if (from + PAGE >= listed.length) return;
    const click = ({ target }) => {
      target.remove();
      extend(from + PAGE);
    };
    list.append(element("button", { class: "more", click }, "Show more"));
  };
  byId("documents-name").textContent = counted(listed.length, state.terms.length ? "matching document" : "document");
  list.replaceChildren();
  list.scrollTop = 0;
  extend(0);
}

function draw() {
  const hits = hitsByGroup();
  const groups = state.grouping.groups.filter((group) => hits.has(group.number));
  if (state.terms.length) groups.sort((a, b) => hits.get(b.number) - hits.get(a.number));
  state.described = state.group ?? groups[0] ?? state.described;
  byId("found").textContent = state.terms.length
    ? `${counted(state.matches.length, "document")}, in ${groups.length} of ${state.grouping.groups.length} ${state.grouping.plural}`
    : "";
  drawTabs();
  drawMap(hits, groups.length ? state.described : null);
  drawGroups(groups, hits);
  drawWords(state.described);
  drawDocuments();
}

byId("relevance").value = data.relevance;
byId("relevance").addEventListener("input", () => drawWords(state.described));
byId("search").addEventListener("input", ({ target }) => search(target.value));
byId("explorer").hidden = false;
draw();
