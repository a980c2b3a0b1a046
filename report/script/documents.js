// The documents of a group, or those that a filter finds.

const PAGE = 25; // documents
const LEAD = 60; // characters before a match

/** The index knows a whole document, and the page may hold only its start. */
function isMatchCutOff(doc) {
  const { pattern, results } = state.search;
  const shows = (text) => pattern.test(text);
  const isMatch = data.cutFrom[doc] > 0 && results.some(({ isWord }) => isWord);
  return isMatch && !shows(data.texts[doc]) && !data.headers.some(([, of]) => shows(of[doc]));
}

/** From just before the first match, if neither the headers nor the first lines would show one. */
function preview(doc, text) {
  const { pattern } = state.search;
  const first = pattern && !data.headers.some(([, of]) => pattern.test(of[doc])) ? text.search(pattern) : 0;
  return first > 1.5 * LEAD ? `…${text.slice(first - LEAD).replace(/^\S{0,20}\s/, "")}` : text;
}

function documentText(doc) {
  const text = data.texts[doc] || "(no text)";
  const show = (isOpen) => {
    body.setAttribute("aria-expanded", isOpen);
    body.replaceChildren(...marked(isOpen ? text : preview(doc, text), state.search.pattern));
  };
  const toggle = () => show(body.getAttribute("aria-expanded") !== "true");
  const click = () => getSelection().isCollapsed && toggle(); // Not at the end of selecting some text.
  const keydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggle();
  };
  const body = element("p", { dir: "auto", role: "button", tabindex: 0, click, keydown });
  show(doc === state.opened);
  return body;
}

function documentHead(doc, showsGroup) {
  const { noun, strengths, measure } = state.grouping;
  const group = groupOf(doc);
  const lists = data.shortlists.filter(({ docs }) => docs.includes(doc));
  const isTagged = noun === "class" && data.tags[doc]?.endsWith(group?.name);
  const facts = [
    data.ids[doc] !== String(data.rows[doc]) && `row ${data.rows[doc]}`,
    group && showsGroup && !isTagged && (group.title || `${noun} ${group.name}`),
    group && `${strengths[doc]}% ${measure}`,
    data.cutFrom[doc] && `cut: the first ${commas(data.cutAt)} of ${commas(data.cutFrom[doc])} characters`,
    isMatchCutOff(doc) && "the match is past this excerpt",
  ];
  return element(
    "div",
    {},
    element("b", {}, ...marked(data.ids[doc], state.search.pattern)),
    ...lists.map((list) => element("span", { class: "item listed" }, list.noun)),
    data.tags[doc] && element("span", { class: "item" }, ...marked(data.tags[doc], state.search.pattern)),
    quiet(facts.filter(Boolean).join(" · ")),
  );
}

function documentHeaders(doc) {
  const line = ([name, of]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, ...marked(of[doc], state.search.pattern)));
  const filled = data.headers.filter(([, of]) => of[doc]);
  return filled.length > 0 && element("dl", {}, ...filled.map(line));
}

/** Add a page of cards, and a button that hands its focus to the first card of the next. */
function appendDocuments(docs, from, card) {
  const cards = docs.slice(from, from + PAGE).map(card);
  const left = docs.length - from - PAGE;
  const click = ({ target }) => {
    appendDocuments(docs, from + PAGE, card)[0].querySelector("p").focus();
    target.remove();
  };
  byId("documents").append(...cards);
  if (left > 0) byId("documents").append(element("button", { class: "more", click }, `Show more (${commas(left)})`));
  return cards;
}

function documentsName(n, selected) {
  const { noun } = state.grouping;
  const what = `${state.search.terms.length ? "matching " : ""}${state.shortlist?.noun ?? "document"}`;
  if (isFiltering()) return counted(n, what) + (selected ? ` in ${noun} ${selected.name}` : "");
  return n < selected.documents ? `${commas(n)} of its ${counted(selected.documents, what)}` : counted(n, what);
}

function drawDocuments({ matches, selected }) {
  const { strengths } = state.grouping;
  const docs = matches.filter((doc) => !selected || groupsOf(doc).includes(selected.number));
  const rank = (doc) => strengths[doc] * (data.lengths[doc] / (data.lengths[doc] + 3)); // Two words prove little.
  const cutOff = new Set(docs.filter(isMatchCutOff));
  if (!state.shortlist) docs.sort((a, b) => cutOff.has(a) - cutOff.has(b) || rank(b) - rank(a));
  const card = (doc) =>
    element("article", { class: "document" }, documentHead(doc, !selected), documentHeaders(doc), documentText(doc));
  byId("documents-name").textContent = documentsName(docs.length, selected);
  byId("documents").replaceChildren();
  byId("documents").scrollTop = 0;
  appendDocuments([...new Set([state.opened ?? [], docs].flat())], 0, card);
}
