// The map: a dot for each document, and a label on each group. It is 100 units wide.

const LABEL_HEIGHT = 4.2;
const LETTER_WIDTH = 1.85;
const REACH = 2.5; // from the pointer to a dot
const DOT = Math.min(Math.max(40 / Math.sqrt(everyDoc.length), 0.5), 1.8);

const mapped = everyDoc.filter((doc) => data.points[doc]);

/** A path of no length is drawn as its round cap. */
function dots(docs, look, style = "") {
  const d = docs.map((doc) => `M${data.points[doc].join(" ")}h0`).join("");
  return element("path", { d, class: look, style, "stroke-width": DOT });
}

/** The described group's label, and then each other that covers none before it. */
function mapLabels(groups, described) {
  const boxes = new Map();
  for (const group of new Set([described, ...groups].filter((group) => group?.place))) {
    const text = group === described && group.title ? group.title.split(", ")[0].slice(0, 40) : group.badge;
    const width = LETTER_WIDTH * text.length + 2;
    const x = Math.min(Math.max(group.place[0] - width / 2, 0.3), 99.7 - width);
    const y = Math.max(group.place[1] - LABEL_HEIGHT - 0.5, 0.3);
    const isClearOf = (box) => x > box.x + box.width || box.x > x + width || Math.abs(y - box.y) > LABEL_HEIGHT;
    if ([...boxes.values()].every(isClearOf)) boxes.set(group, { text, x, y, width });
  }
  const label = (group) => {
    const { text, x, y, width } = boxes.get(group);
    return element(
      "g",
      { class: group === described ? "chosen" : "", style: tint(group), click: () => chooseGroup(group) },
      element("rect", { x, y, width, height: LABEL_HEIGHT, rx: 1.2 }),
      element("text", { x: x + width / 2, y: y + LABEL_HEIGHT / 2 }, text),
    );
  };
  return groups.filter((group) => boxes.has(group)).map(label);
}

function drawMap({ matches, listed, described, selected }) {
  const byGroup = new Map(listed.map(({ number }) => [number, []]));
  for (const doc of matches) if (data.points[doc]) byGroup.get(state.grouping.members[doc])?.push(doc);
  const layer = (group) => dots(byGroup.get(group.number), selected && group !== selected ? "other" : "", tint(group));
  const layers = [...listed.filter((group) => group !== selected), ...listed.filter((group) => group === selected)];
  const [cx, cy] = data.points[state.opened] ?? [];
  const ring = cx === undefined ? [] : [element("circle", { cx, cy, r: 1.4 })];
  byId("map").replaceChildren(dots(mapped, "all"), ...layers.map(layer), ...mapLabels(listed, described), ...ring);
}

/** The nearest document that the filter keeps, unless the pointer is on a label or near none. */
function documentAt({ type, target, clientX, clientY }) {
  if (type === "pointerleave" || target.closest("g")) return null;
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(byId("map").getScreenCTM().inverse());
  const distance = (doc) => (data.points[doc] ? Math.hypot(data.points[doc][0] - x, data.points[doc][1] - y) : Infinity);
  const near = (state.shortlist?.docs ?? mapped).filter((doc) => distance(doc) < REACH && state.search.holds(doc));
  return near.sort((a, b) => distance(a) - distance(b))[0] ?? null;
}

function describePoint(event) {
  const doc = documentAt(event);
  byId("pointed").textContent = doc === null ? "" : data.texts[doc].slice(0, 200);
}

function choosePoint(event) {
  const doc = documentAt(event);
  if (doc !== null) openDocument(doc);
}
