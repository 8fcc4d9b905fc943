// Fits long names of functions into little room, so that they can still be told apart.
import { el } from './dom.js';

const QUALIFIER = /^.+?(::|\.(?=[^.+]+$)|\+(?=0x))/, LEAST_LENGTH_WITH_TAIL = 12;

/** "a::b<c<d>>(e)" becomes "a::b<…>(…)". @param {string} name */
function withoutArguments(name) {
  let outline = '', depth = 0;
  for (const [piece] of name.matchAll(/operator[-<>=()]+|->|\(\)|[<(]|[>)]|\w+|./gs)) {
    if (depth && (piece === '>' || piece === ')')) depth--;
    if (!depth) outline += piece;
    if ((piece === '<' || piece === '(') && !depth++) outline += '…';
  }
  return outline;
}

/** Arguments go first, then namespaces and classes from the left, and then the middle. @param {string} name */
export function shortName(name, length = 80) {
  if (name.length <= length) return name;
  const outline = withoutArguments(name);
  if (outline.length <= length) return outline;
  let rest = outline.replace(/\(…?\)( const)?$|<…>/g, '');
  while (rest.length > length && QUALIFIER.test(rest)) rest = rest.replace(QUALIFIER, '…');
  if (rest.length <= length) return rest;
  rest = rest.replace(/^…/, '');
  const tail = length < LEAST_LENGTH_WITH_TAIL ? 0 : Math.floor(length / 3);
  return `${rest.slice(0, Math.max(length - tail - 1, 1))}…${rest.slice(rest.length - tail)}`;
}

/** @param {string} a @param {string} b */
function commonLength(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * Short names. Where different names would look alike, each shows the place at which it parts from the most similar.
 * @param {string[]} names
 * @param {(index: number) => number} lengthOf
 */
export function nameLabels(names, lengthOf) {
  const labels = names.map((name, i) => shortName(name, lengthOf(i)));
  /** @type {Map<string, Set<string>>} */
  const lookalikes = new Map();
  labels.forEach((label, i) => lookalikes.set(label, (lookalikes.get(label) ?? new Set()).add(names[i])));
  return labels.map((label, i) => {
    const name = names[i], others = [...lookalikes.get(label) ?? []].filter(other => other !== name);
    if (label === name || !others.length) return label;
    const half = Math.max(Math.floor(lengthOf(i) / 2) - 1, 1);
    const parting = Math.max(...others.map(other => commonLength(name, other)));
    const from = Math.max(Math.min(parting - Math.floor(half / 3), name.length - half), 0);
    return `${shortName(name, half)}…${name.slice(from, from + half)}`;
  });
}

/** @param {string} name */
export function nameSpan(name, label = shortName(name)) {
  return el('span', { class: 'name', title: label === name ? '' : name }, label);
}

/**
 * Whether a name is just what was searched for, apart from its module, parameters or template arguments.
 * @param {string} name
 * @param {string} text In lower case.
 */
export function isExactMatch(name, text) {
  const lower = name.toLowerCase();
  // The C library has a version of memcpy and its like for each kind of CPU.
  return lower === text || lower.match(/^__(\w+?)_(avx|evex|s?sse|erms)\w*$/)?.[1] === text
    || (lower.startsWith(text)
      && /^(\[.*\])?(<…>)?(\(…?\))?( const)?(\[.*\])?$/.test(withoutArguments(lower.slice(text.length))));
}
