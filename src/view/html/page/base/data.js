// Unpacks the sections of data that page.c embeds. sections.d.ts describes them.

export const FRAME_OWN = 0, FRAME_SYSTEM = 1, FRAME_KERNEL = 2, FRAME_LABEL = 3;

/** @type {Map<string, Promise<any>>} */
const unpacked = new Map();

/** @param {string} name */
export function hasSection(name) {
  return document.getElementById(`data-${name}`) !== null;
}

/** Turns each column "+name" of differences into a column "name" of values. @param {any} table */
function sumDifferences(table) {
  for (const key of Object.keys(table ?? {}).filter(name => name.startsWith('+'))) {
    const column = table[key.slice(1)] = table[key];
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
  }
}

/** @param {string} name */
async function unpack(name) {
  const text = atob(document.getElementById(`data-${name}`)?.textContent ?? '');
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const section = await new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream('deflate'))).json();
  Object.values(section).filter(value => value?.constructor === Object).forEach(sumDifferences);
  return section;
}

/**
 * @template {keyof Sections} Name
 * @param {Name} name
 * @returns {Promise<Sections[Name]>}
 */
export function load(name) {
  const section = unpacked.get(name) ?? unpack(name);
  unpacked.set(name, section);
  return section;
}

/** The names and the calling contexts that all views share. Stack 0 is the root. */
export class Stacks {
  /** @param {Sections['names']} section */
  constructor({ names, stacks }) {
    this.names = names;
    this.table = stacks;
  }

  /** @param {number} stack */
  parent(stack) { return stack - this.table.up[stack]; }

  /** @param {number} stack */
  name(stack) { return this.names[this.table.name[stack]]; }

  /** @param {number} stack */
  kind(stack) { return this.table.kind[stack]; }

  /** The stack and all above it, innermost first. @param {number} stack */
  frames(stack) {
    const frames = [];
    for (; stack; stack = this.parent(stack)) frames.push(stack);
    return frames;
  }

  /** The name of the innermost function of the program's own, or else of the innermost frame. @param {number} stack */
  culprit(stack) {
    return this.name(this.frames(stack).find(frame => this.kind(frame) === FRAME_OWN) ?? stack);
  }
}

export async function loadStacks() {
  return new Stacks(await load('names'));
}

/** Where each run begins, and where the last ends, for runs of these lengths. @param {number[]} lengths */
export function offsetsOf(lengths) {
  const offsets = new Uint32Array(lengths.length + 1);
  lengths.forEach((length, i) => { offsets[i + 1] = offsets[i] + length; });
  return offsets;
}

/**
 * The last index from `first` up to `end` whose value is at most `value`, or else `first`.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 */
export function lastAtMost(sorted, value, first = 0, end = sorted.length) {
  while (end - first > 1) {
    const middle = (first + end) >>> 1;
    if (sorted[middle] <= value) first = middle;
    else end = middle;
  }
  return first;
}
