// The list of groups.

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
