// Which documents a query finds: those that show it, and those in which the corpus counted it.

// A letter of a script that puts spaces between words. In the others a word may start or end anywhere.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"].map((name) => `\\p{scx=${name}}`);
const LETTER = `(?![${UNSPACED.join("")}])[\\p{L}\\p{M}\\p{N}]`;
const WORD_END = `(?!${LETTER}|['’](?!s(?!${LETTER}))${LETTER})`; // "don" is not in "don't", but "Ann" is in "Ann's".
const PUNCTUATION = /^[,;:!?¡¿([{«'‘]+|[.,;:!?…)\]}»'’、。，！？]+$/gu;
const [STARTS_SPACED, ENDS_SPACED] = [new RegExp(`^${LETTER}`, "u"), new RegExp(`${LETTER}$`, "u")];

/** Without what a reader does not tell apart: case, ligatures, invisible characters, the kind of apostrophe. */
function fold(text) {
  const plain = text.normalize("NFKC").replace(/\p{Cf}/gu, "").replaceAll("’", "'");
  return plain.toUpperCase().toLowerCase().replaceAll("i\u0307", "i").replaceAll("ς", "σ");
}

/** Matches any of the terms, except as part of a longer word. */
function wholeWords(terms) {
  const source = (term) => {
    const escaped = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const inner = escaped.replace(/[\s_]+/g, "[\\s_-]+").replace(/['’]/g, "['’]");
    return (STARTS_SPACED.test(term) ? `(?<!${LETTER})` : "") + inner + (ENDS_SPACED.test(term) ? WORD_END : "");
  };
  const longestFirst = [...terms].sort((a, b) => b.length - a.length);
  return new RegExp(`(${longestFirst.map(source).join("|")})`, "iu");
}

/** A name such as top_up_failed wraps between its words. */
const wrapping = (name) => name.split(/(?<=_)/).flatMap((piece) => [piece, element("wbr", {})]);

function marked(text, pattern) {
  if (!pattern) return [text];
  return text.split(pattern).map((piece, place) => (place % 2 ? element("mark", {}, piece) : piece));
}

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

  /** Null for a term that it does not know. */
  find(term) {
    const columns = this.columns(term);
    if (!columns.length) return null;
    const docs = new Set();
    for (const column of columns) {
      let doc = 0;
      for (const gap of this.gaps[column]) docs.add((doc += gap));
    }
    return { docs, total: columns.length === 1 ? this.totals[columns[0]] : null };
  }

  completions(start) {
    const key = Index.key(start);
    const columns = this.keys.flatMap((other, column) => (other !== key && other.startsWith(key) ? [column] : []));
    return columns.map((column) => ({ entry: this.entries[column], n: this.gaps[column].length }));
  }
}

const indexes = data.indexes.map((index) => new Index(index));
const isCounted = (term) => indexes.some((index) => index.columns(term).length);
let shownTexts = null; // All that the page shows of each document, folded at the first search.

function lookUp(term) {
  const lines = (doc) => [data.ids[doc], data.tags[doc], ...data.headers.map(([, of]) => of[doc]), data.texts[doc]];
  shownTexts ??= everyDoc.map((doc) => fold(lines(doc).join("\0")));
  const [start] = fold(term).split(/[\s_]/);
  const pattern = wholeWords([fold(term)]);
  const docs = new Set(everyDoc.filter((doc) => shownTexts[doc].includes(start) && pattern.test(shownTexts[doc])));
  const counted = indexes.map((index) => index.find(term));
  for (const found of counted) found?.docs.forEach((doc) => docs.add(doc));
  return { docs, isWord: counted[0] !== null, total: counted.find(Boolean)?.total ?? null };
}

/** The whole query, if the corpus has it as one phrase or name; or else each word, and each run in quotes. */
function termsOf(query) {
  const whole = query.trim().replace(/\s+/g, " ");
  if (isCounted(whole)) return [whole];
  const bare = (word) => (!isCounted(word) && word.replace(PUNCTUATION, "")) || word;
  const pieces = [...whole.matchAll(/["“”]([^"“”]*)["“”]?|[^ "“”]+/g)];
  return pieces.map(([word, run]) => run?.trim() ?? bare(word)).filter((term) => fold(term));
}

/** The documents that hold every term. */
function find(query) {
  const terms = query.trim() ? termsOf(query) : [];
  const results = terms.map(lookUp);
  return {
    query,
    terms,
    results,
    pattern: terms.length ? wholeWords(terms) : null,
    holds: (doc) => results.every(({ docs }) => docs.has(doc)),
  };
}
