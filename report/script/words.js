// One group: its name, its size, its words and the items of each view.

const WORDS = 15;
const WIDEST = 3; // times the longest bar of the group's own. One common word would squash the others.

function drawHeading(group) {
  const { noun } = state.grouping;
  const name = `${capital(noun)} ${group.name}`;
  const size = `${percent(group.size)} of ${noun === "topic" ? "all words; the main topic of" : "the collection:"}`;
  const isNamed = group.title && group.title !== group.name;
  byId("group-name").replaceChildren(...wrapping(isNamed ? `${name}: ${group.title}` : name));
  byId("group-size").textContent = `${size} ${counted(group.documents, "document")}`;
  byId("group-remark").textContent = group.remark;
}

function drawWords(group) {
  const relevance = ([, here, everywhere]) => here / everywhere ** (1 - byId("relevance").value);
  const words = [...group.words].sort((a, b) => relevance(b) - relevance(a) || b[1] - a[1]).slice(0, WORDS);
  const [mostHere, mostEverywhere] = [1, 2].map((count) => Math.max(...words.map((word) => word[count])));
  const widest = Math.min(mostEverywhere, WIDEST * mostHere);
  const bar = (count, look) => element("i", { class: look, style: `width: ${100 * Math.min(count / widest, 1)}%` });
  const line = ([word, here, everywhere]) => {
    const title = `${word}: ${commas(Math.round(here))} of its ${counted(Math.round(everywhere), "use")}`;
    return element(
      "button",
      { class: "word", title, "data-key": `word ${word}`, click: () => search(word) },
      element("span", { dir: "auto" }, ...marked(word, state.search.pattern)),
      element("span", { class: "bar" }, bar(everywhere, everywhere > widest ? "goes-on" : ""), bar(here, "here")),
    );
  };
  byId("words").replaceChildren(...words.map(line));
}

function drawViews(group) {
  const view = ([name, items]) => {
    const button = (item) => {
      const attributes = { class: "item", "data-key": `item ${name} ${item}`, click: () => search(item) };
      return element("button", attributes, ...marked(item, state.search.pattern));
    };
    return [element("h3", {}, name), ...items.map(button)];
  };
  byId("views").replaceChildren(...group.views.flatMap(view));
}

/** A filter that finds nothing leaves no group on show. */
function drawGroup({ described }) {
  byId("group").hidden = !described;
  if (!described) {
    for (const id of ["group-name", "group-size", "group-remark", "words", "views"]) byId(id).replaceChildren();
    return;
  }
  byId("group").setAttribute("style", tint(described));
  for (const part of [drawHeading, drawWords, drawViews]) part(described);
}
