// What the reader has chosen, and each action that changes it.

const state = {
  grouping: data.groupings[0],
  chosen: new Map(data.groupings.map((grouping) => [grouping, grouping.groups[0]])), // Outlasts a search.
  search: find(""),
  shortlist: null,
  isNarrowed: false, // Whether a filter lists the matches of the chosen group alone.
  opened: null, // The document that was chosen on the map.
};

const isFiltering = () => state.search.terms.length > 0 || state.shortlist !== null;
const groupsOf = (doc) => state.grouping.memberships?.[doc] ?? [state.grouping.members[doc]];
const groupOf = (doc) => state.grouping.groups.find(({ number }) => number === state.grouping.members[doc]);

/** What the choices come to: all that the parts of the page draw from. */
function currentView() {
  const { groups } = state.grouping;
  const matches = (state.shortlist?.docs ?? everyDoc).filter(state.search.holds);
  const hits = new Map();
  for (const group of matches.flatMap(groupsOf)) hits.set(group, (hits.get(group) ?? 0) + 1);

  const byHits = (a, b) => hits.get(b.number) - hits.get(a.number);
  const listed = isFiltering() ? groups.filter(({ number }) => hits.has(number)).sort(byHits) : groups;
  const chosen = state.chosen.get(state.grouping);
  const selected = !isFiltering() || state.isNarrowed ? chosen : null;
  return { matches, hits, listed, selected, described: listed.includes(chosen) ? chosen : listed[0] };
}

function change(changes) {
  Object.assign(state, { isNarrowed: false, opened: null }, changes);
  keepingFocus(draw);
  remember();
}

/** The choices are kept in the browser's history, by name, since a reload may find the file written anew. */
function remember() {
  const { grouping, chosen, search, shortlist, isNarrowed } = state;
  const choices = { noun: grouping.noun, group: chosen.get(grouping).name, list: shortlist?.noun, isNarrowed };
  history.replaceState({ ...choices, query: search.query, relevance: byId("relevance").value }, "");
}

function recall() {
  const { noun, group, list, isNarrowed = false, query = "", relevance = data.relevance } = history.state ?? {};
  const grouping = data.groupings.find((each) => each.noun === noun) ?? state.grouping;
  const shortlist = data.shortlists.find((each) => each.noun === list) ?? null;
  state.chosen.set(grouping, grouping.groups.find(({ name }) => name === group) ?? grouping.groups[0]);
  Object.assign(state, { grouping, shortlist, isNarrowed, search: find(query) });
  byId("search").value = query;
  byId("relevance").value = relevance;
}

function search(query) {
  if (byId("search").value !== query) byId("search").value = query;
  change({ search: find(query) });
  if (query) reveal("documents-column");
}

function toggleShortlist(shortlist) {
  change({ shortlist: shortlist === state.shortlist ? null : shortlist });
  reveal(state.shortlist ? "documents-column" : "groups-column");
}

function chooseGrouping(grouping) {
  change({ grouping });
  reveal("groups-column");
}

/** Choosing the selected group again widens a filter to all groups. Choosing one with no match ends the filter. */
function chooseGroup(group) {
  const { hits, selected } = currentView();
  state.chosen.set(state.grouping, group);
  if (hits.has(group.number)) change({ isNarrowed: group !== selected });
  else clearFilters();
  reveal(isFiltering() ? "documents-column" : "words-column");
}

function openChild(grouping, group) {
  state.chosen.set(grouping, group);
  change({ grouping, isNarrowed: isFiltering() });
  reveal("words-column");
}

function openDocument(doc) {
  const group = groupOf(doc);
  if (group) state.chosen.set(state.grouping, group);
  change({ opened: doc });
  reveal("documents-column");
}

function clearFilters() {
  byId("search").value = "";
  change({ search: find(""), shortlist: null });
}
