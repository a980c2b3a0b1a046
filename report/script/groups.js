// The map and the list of groups.

const LETTER_WIDTH = 0.62; // of the font's size
const [SMALLEST_FONT, LARGEST_FONT] = [2.4, 3.2]; // in the map's units, of which it is 100 wide

/** The title if it can be read in the circle, or else the badge, or else nothing. */
function mapLabel({ title, badge, place: [x, y, radius] }) {
  const size = (text) => Math.min(LARGEST_FONT, 1.6 * radius, (1.9 * radius) / (LETTER_WIDTH * text.length));
  const text = [title, badge].find((text) => text && size(text) >= SMALLEST_FONT);
  return text && element("text", { x, y, "font-size": size(text) }, text);
}

function drawMap({ listed, described }) {
  const circle = (group) => {
    const [cx, cy, r] = group.place;
    const look = group === described ? "chosen" : listed.includes(group) ? "" : "faded";
    return element(
      "g",
      { class: look, style: tint(group), click: () => chooseGroup(group) },
      element("title", {}, `${group.title || group.name}: ${group.headline.join(", ")}`),
      element("circle", { cx, cy, r }),
      mapLabel(group),
    );
  };
  byId("map").replaceChildren(...state.grouping.groups.map(circle));
}

function drawGroups({ listed, hits, selected }) {
  const line = (group) =>
    element(
      "button",
      {
        class: "group",
        style: tint(group),
        "data-key": `group ${group.number}`,
        "aria-pressed": group === selected,
        click: () => chooseGroup(group),
      },
      element("b", { class: "badge" }, group.badge),
      element(
        "span",
        { class: "about" },
        group.title && element("strong", { dir: "auto" }, ...wrapping(group.title)),
        element("span", {}, ...marked(group.headline.join(", "), state.search.pattern)),
      ),
      quiet(isFiltering() ? `${commas(hits.get(group.number))} found` : percent(group.size)),
    );
  const list = byId("groups");
  list.replaceChildren(...listed.map(line));
  scrollWithin(list, list.querySelector('[aria-pressed="true"]') ?? list.firstChild);
}

/** Unlike `scrollIntoView`, this leaves the page where it is. */
function scrollWithin(list, line) {
  if (!line) return;
  const [frame, box] = [list.getBoundingClientRect(), line.getBoundingClientRect()];
  list.scrollTop += Math.min(box.top - frame.top, Math.max(box.bottom - frame.bottom, 0));
}
