// The list of groups.

function drawGroups({ listed, hits, selected }) {
  const line = (group, attributes, amount) =>
    element(
      "button",
      { style: tint(group), ...attributes },
      element("b", { class: "badge" }, group.badge),
      element(
        "span",
        { class: "about" },
        group.title && element("strong", { dir: "auto" }, ...wrapping(group.title)),
        element("span", {}, ...marked(group.headline.join(", "), state.search.pattern)),
      ),
      quiet(amount),
    );
  const own = (group) =>
    line(
      group,
      {
        class: "group",
        "data-key": `group ${group.number}`,
        "aria-pressed": group === selected,
        ...(group.children.length && { "aria-expanded": group === selected }),
        click: () => chooseGroup(group),
      },
      isFiltering() ? `${commas(hits.get(group.number))} found` : percent(group.size),
    );
  // The selected parent unfolds into its groups, which belong to the next grouping.
  const finer = data.groupings[data.groupings.indexOf(state.grouping) + 1];
  const beneath = (number) => {
    const child = finer.groups.find((group) => group.number === number);
    const attributes = { class: "group child", "data-key": `child ${number}`, click: () => openChild(finer, child) };
    return line(child, attributes, percent(child.size));
  };
  const list = byId("groups");
  list.replaceChildren(...listed.flatMap((group) => [own(group), ...(group === selected ? group.children.map(beneath) : [])]));
  scrollWithin(list, list.querySelector('[aria-pressed="true"]') ?? list.firstChild);
}

/** Unlike `scrollIntoView`, this leaves the page where it is. */
function scrollWithin(list, line) {
  if (!line) return;
  const [frame, box] = [list.getBoundingClientRect(), line.getBoundingClientRect()];
  list.scrollTop += Math.min(box.top - frame.top, Math.max(box.bottom - frame.bottom, 0));
}
