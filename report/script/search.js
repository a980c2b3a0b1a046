// Which documents a query finds. A source's `find(term)` gives its documents, or null for a term that it does not know.

/** The corpus's words, or the items of a view: the documents are those in which the corpus counted them. */
class Index {
  constructor({ name, entries, gaps, totals }) {
    Object.assign(this, { name, entries, gaps, totals });
  }

  /** A phrase may be spelled with either a space or an underscore. */
  static key(term) {
    return fold(term).replaceAll("_", " ");
  }

  get keys() {
    return (this.folded ??= this.entries.map(Index.key));
  }

  /** The entry as typed; or else all that differ from it only as `fold` allows. */
  columns(term) {
    const exact = this.entries.indexOf(term);
    const key = Index.key(term);
    return exact >= 0 ? [exact] : this.keys.flatMap((other, column) => (other === key ? [column] : []));
  }

  find(term) {
    const columns = this.columns(term);
    if (!columns.length) return null;
    const docs = new Set();
    for (const column of columns) {
      let doc = 0;
      for (const gap of this.gaps[column]) docs.add((doc += gap));
    }
    return { source: this, docs, total: columns.length === 1 ? this.totals[columns[0]] : null };
  }

  completions(start) {
    const key = Index.key(start);
    const columns = this.keys.flatMap((other, column) => (other !== key && other.startsWith(key) ? [column] : []));
    return columns.map((column) => ({ source: this, entry: this.entries[column], n: this.gaps[column].length }));
  }
}

/** What the corpus did not count, such as a stop word, a number or an id, is looked for in what the page shows. */
const asWritten = {
  name: "the text, id or label",
  find(term) {
    const lines = (doc) => [data.ids[doc], data.tags[doc], ...data.headers.map(([, of]) => of[doc]), data.texts[doc]];
    this.texts ??= everyDoc.map((doc) => fold(lines(doc).join("\0")));
    const [start] = fold(term).split(/[\s_]/);
    const pattern = wholeWords([fold(term)]);
    const holds = (doc) => this.texts[doc].includes(start) && pattern.test(this.texts[doc]);
    return { source: this, docs: new Set(everyDoc.filter(holds)), total: null };
  },
};

const indexes = data.indexes.map((index) => new Index(index));
const sources = [...indexes, asWritten];

/** The whole query, if the corpus has it as one phrase or name; or else each word, and each run in quotes. */
function termsOf(query) {
  const whole = query.trim().replace(/\s+/g, " ");
  if (indexes.some((index) => index.columns(whole).length)) return [whole];
  const terms = [...whole.matchAll(/["“”]([^"“”]*)["“”]?|[^ "“”]+/g)].map(([word, run]) => (run ?? word).trim());
  return terms.filter((term) => fold(term));
}

/** The documents that hold every term. Each is looked up in `source`, or else in the first that knows it. */
function find(query, source = null) {
  const terms = query.trim() ? termsOf(query) : [];
  const lookUp = (term) => sources.reduce((found, next) => found ?? next.find(term), source?.find(term));
  const results = terms.map(lookUp);
  return {
    terms,
    results,
    pattern: terms.length ? wholeWords(terms) : null,
    holds: (doc) => results.every(({ docs }) => docs.has(doc)),
  };
}
