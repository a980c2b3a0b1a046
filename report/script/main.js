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
byId("relevance").value = data.relevance;
byId("relevance").addEventListener("input", () => drawGroup(currentView()));
byId("search").addEventListener("input", ({ target }) => search(target.value));
byId("clear").addEventListener("click", clearFilters);
document.addEventListener("keydown", onKey);
byId("explorer").hidden = false;
byId("overview").classList.add("for-print");
draw();
