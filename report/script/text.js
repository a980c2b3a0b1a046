// Comparing what is typed with what is written, and marking it there.

// A letter of a script that puts spaces between words. In the others a word may start or end anywhere.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"].map((name) => `\\p{scx=${name}}`);
const LETTER = `(?![${UNSPACED.join("")}])[\\p{L}\\p{M}\\p{N}_]`;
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
    return (STARTS_SPACED.test(term) ? `(?<!${LETTER})` : "") + inner + (ENDS_SPACED.test(term) ? `(?!${LETTER})` : "");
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
