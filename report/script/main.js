// Drawing the whole, and listening to the controls that are always there.

function draw() {
  const view = currentView();
  byId("explorer").classList.toggle("filtering", isFiltering());
  for (const part of [drawToolbar, drawMap, drawGroups, drawGroup, drawDocuments]) part(view);
}

/** From the box that says what to do next. */
function openShortlist(shortlist) {
  clearFilters();
  byId("explorer").scrollIntoView();
  toggleShortlist(shortlist);
  byId("documents-name").focus({ preventScroll: true });
}

for (const shortlist of data.shortlists) {
  byId("next-step")?.append(element("button", { click: () => openShortlist(shortlist) }, `List the ${shortlist.name}`));
}
byId("relevance").addEventListener("input", () => drawGroup(currentView()));
byId("relevance").addEventListener("change", remember);
byId("map").addEventListener("pointermove", describePoint);
byId("map").addEventListener("pointerleave", describePoint);
byId("map").addEventListener("click", choosePoint);
byId("search").addEventListener("input", ({ target }) => search(target.value));
byId("clear").addEventListener("click", clearFilters);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", remember); // A link to a table makes a new entry in the history.

const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    target.previousElementSibling.classList.toggle("needed", target.scrollWidth > target.clientWidth + 1);
  }
});
for (const region of document.querySelectorAll(".scrolls")) overflows.observe(region);
new ResizeObserver(keepClearOfToolbar).observe(byId("toolbar"));

recall();
byId("explorer").hidden = false;
byId("overview").classList.add("for-print");
draw();
