// The tabs, the shortlists, and what a search found or could find.

const MOST_HINTS = 5;

function drawTabs() {
  const button = (name, isPressed, click) =>
    element("button", { "data-key": name, "aria-pressed": isPressed, click }, name);
  const tab = (grouping) =>
    button(capital(plural(grouping.noun)), grouping === state.grouping, () => chooseGrouping(grouping));
  const toggle = (list) => button(list.name, list === state.shortlist, () => toggleShortlist(list));
  byId("tabs").replaceChildren(...data.groupings.map(tab));
  byId("shortlists").replaceChildren(...data.shortlists.map(toggle));
}

function summary({ matches, hits, listed }) {
  const { groups, noun } = state.grouping;
  const outside = hits.has(-1) ? `, and ${commas(hits.get(-1))} of them in none` : "";
  const where = `in ${commas(listed.length)} of ${counted(groups.length, noun)}${outside}`;
  return `${counted(matches.length, state.shortlist?.noun ?? "document")}, ${where}`;
}

/** What the count leaves out, because the page does not hold it. */
function caveats() {
  const { results } = state.search;
  const said = [];
  if (results.length && !state.shortlist && data.total > everyDoc.length) {
    const total = results.length === 1 ? results[0].total : null;
    said.push(`Of the ${commas(everyDoc.length)} documents on this page.`);
    if (total !== null) said.push(`Counted in ${commas(total)} of all ${commas(data.total)}.`);
  }
  if (data.cutAt && results.some(({ isWord }) => !isWord)) {
    said.push(`Looked for in the first ${commas(data.cutAt)} characters of each.`);
  }
  return said.join(" ");
}

const hint = (text, click) => element("button", { class: "item", click }, text);

/** The commonest words and items that start with the last term. */
function completionHints() {
  const { terms } = state.search;
  const quoted = (term) => (terms.length > 1 && term.includes(" ") ? `"${term}"` : term);
  const query = (entry) => [...terms.slice(0, -1), entry].map(quoted).join(" ");
  const found = indexes.flatMap((index) => index.completions(terms.at(-1))).filter(({ n }) => n > 0);
  const entries = new Set(found.sort((a, b) => b.n - a.n).map(({ entry }) => entry));
  return [...entries].slice(0, MOST_HINTS).map((entry) => hint(entry, () => search(query(entry))));
}

/** The groups that have every term in their name. */
function groupHints() {
  const patterns = state.search.terms.map((term) => wholeWords([fold(term)]));
  const named = state.grouping.groups.filter(({ title }) => patterns.every((pattern) => pattern.test(fold(title))));
  const open = (group) => {
    clearFilters();
    chooseGroup(group);
  };
  return named.slice(0, MOST_HINTS).map((group) => hint(`${state.grouping.noun} “${group.title}”`, () => open(group)));
}

function drawToolbar(view) {
  const hints = state.search.terms.length ? [...groupHints(), ...completionHints()] : [];
  drawTabs();
  byId("found").textContent = isFiltering() ? summary(view) : "";
  byId("caveats").textContent = caveats();
  byId("clear").hidden = !isFiltering();
  byId("hints").replaceChildren(...(hints.length ? [quiet("Try"), ...hints] : []));
}
