// Searching a ranking. Words match anywhere in a word, and numbers match whole numbers.

const splitTokens = (text) => text.normalize("NFKC").toLowerCase().match(/\p{Nd}+|[\p{L}\p{M}]+/gu) ?? [];
const normalizeText = (text) => ` ${splitTokens(text).join(" ")} `;
const isNumber = (token) => /\p{Nd}/u.test(token);

// Returns a function from a query to the `rows` that match it, in their order.
function createSearch(rows) {
  const entries = rows.map((row) => ({
    row,
    name: normalizeText(row.description) + normalizeText(row.feature),
    family: normalizeText(row.family),
  }));

  return (query) => {
    const tokens = splitTokens(query);
    const looseTerms = tokens.map((token) => (isNumber(token) ? ` ${token} ` : token));
    // A number must follow the preceding word: "mfcc 3" does not match "MFCC 5: quartile 3".
    const strictTerms = tokens.map((token, index) => (isNumber(token) ? `${tokens[index - 1] ?? ""} ${token} ` : token));
    // A family matches by its whole name only: "shimmer" does not match "Jitter, shimmer".
    const wholeQuery = normalizeText(query);
    let matches = entries.filter(({ name, family }) => family === wholeQuery || strictTerms.every((term) => name.includes(term)));
    if (!matches.length) matches = entries.filter(({ name, family }) => looseTerms.every((term) => (name + family).includes(term)));
    return matches.map(({ row }) => row);
  };
}
