// A flame graph with its controls: direction, frames, zoom and search.
import { choice, el, fill, hint, legend, refill, searchBox, switcher } from '../base/dom.js';
import { counted, formatShare, formatTime } from '../base/format.js';
import { isExactMatch, nameLabels, nameSpan } from '../base/names.js';
import { navigate, route } from '../base/route.js';
import { Flame } from './flame.js';
import { Callee, FRAME_CHOICES, Tree } from './tree.js';

/** @typedef {import('./tree.js').FlameNode} ShownNode */
/** @typedef {{colour: (node: ShownNode, element: HTMLElement) => void, describe: (node: ShownNode) => Child[]}} Look */

export const FRAME_CLASSES = ['own', 'system', 'kernel', 'label'];
const LISTED_MATCHES = 12, MATCH_NAME_LENGTH = 48;

export function frameLegend() {
  return legend(['own', 'own code'], ['system', 'libc and runtimes'], ['kernel', 'kernel'],
    ['label', 'thread or state']);
}

export class Explorer {
  /**
   * @param {import('../base/data.js').Stacks} stacks
   * @param {boolean} hasThreads Whether the outermost frame of each stack names its thread.
   * @param {(name: string) => Child} [follow] A link to show beside a function that the search has found.
   */
  constructor(stacks, hasThreads, follow) {
    this.stacks = stacks;
    this.follow = follow;
    this.direction = switcher('From', 'direction', { down: 'Callers', inverted: 'Callees (inverted)' });
    this.frames = switcher('Frames', 'frames', FRAME_CHOICES, 'user');
    this.threads = hasThreads ? switcher('Threads', 'threads', { apart: 'By name', merged: 'Merged' }) : null;
    this.search = searchBox();
    this.controls = [this.direction.element, this.frames.element, this.threads?.element, this.search.element];

    /** @type {number[]} */
    this.leaves = [];
    this.shape = '';
    this.tree = new Tree(stacks, [], 'all', false, new Set());
    /** @type {Look['describe']} */
    this.describe = () => [];
    this.flame = new Flame(node => node.parent ? stacks.names[node.name] : 'all', node => this.describe(node),
      key => navigate({ [this.zoomField()]: key }));
    this.total = el('b', 'total');
    this.matches = el('div', { class: 'matches', 'aria-live': 'polite' });
    this.help = hint();
  }

  zoomField() { return this.direction.sync() === 'inverted' ? 'callers' : 'zoom'; }

  /** @param {string} text */
  namesHolding(text) {
    return new Set(text ? this.stacks.names.flatMap((name, i) => name.toLowerCase().includes(text) ? [i] : []) : []);
  }

  /** @param {number[]} leaves @param {Set<number>} matching */
  reshape(leaves, matching) {
    const frames = this.frames.sync(), isMerged = this.threads?.sync() === 'merged';
    const shape = `${frames} ${isMerged} ${frames === 'all' ? '' : this.search.sync()}`;
    if (shape !== this.shape || leaves !== this.leaves)
      this.tree = new Tree(this.stacks, leaves, frames, isMerged, matching);
    this.shape = shape;
    this.leaves = leaves;
  }

  /**
   * Lists the matches, and returns the names to mark. A function with just the name sought stands alone.
   * @param {ShownNode} top
   * @param {import('./tree.js').TreeSums} sums
   * @param {Set<number>} matching
   */
  listMatches(top, sums, matching) {
    const { tree, stacks: { names } } = this, text = this.search.sync(), whole = top.amount(sums);
    const { byName } = tree.amountsOf(top, sums, matching), where = top.parent ? ' of the zoomed frame' : '';
    const found = [...matching].filter(name => byName[name]).sort((a, b) => byName[b] - byName[a]);
    const exact = found.filter(name => isExactMatch(names[name], text)), marked = new Set(exact.length ? exact : found);
    const ns = tree.amountsOf(top, sums, marked).any, figure = `${formatTime(ns)} (${formatShare(ns, whole)}${where})`;
    const listed = [...new Set([...exact, ...found])].slice(0, LISTED_MATCHES);
    const labels = nameLabels(listed.map(name => names[name]), () => MATCH_NAME_LENGTH);
    const others = found.length - exact.length;
    refill(this.matches,
      el('p', '', el('b', 'found', !found.length ? `Nothing matches${top.parent ? ' in the zoomed frame' : ''}.`
        : exact.length === 1 ? `${labels[0]} has ${figure}.`
          : `The search matches ${figure}, in ${counted(marked.size, 'name')}.`),
      exact.length > 0 && others > 0 && ` That leaves out ${counted(others, 'longer name')}.`,
      marked.size === 1 && [' ', this.follow?.(names[listed[0]])]),
      found.length > 1 && el('ul', 'chips', listed.map((name, i) => el('li', '',
        choice(nameSpan(names[name], labels[i]), () => navigate({ search: names[name] }), String(name)),
        ` ${formatTime(byName[name])}`)),
      found.length > listed.length && el('li', 'hint', `and ${found.length - listed.length} more`)));
    return marked;
  }

  /** @param {import('./tree.js').TreeSums} sums @returns {Look} */
  plainLook(sums) {
    return {
      colour: (node, element) => element.classList.add(FRAME_CLASSES[node.kind]),
      describe: node => [
        el('p', '', `${formatTime(node.amount(sums))}, ${formatShare(node.amount(sums), sums.total[0])} of all`),
        node instanceof Callee && sums.self[node.index] > 0
          && hint(`${formatTime(sums.self[node.index])} in itself or in hidden frames`),
      ],
    };
  }

  /**
   * @param {number[]} leaves The stack of each row of data.
   * @param {ArrayLike<number>} amounts By row.
   * @param {(tree: Tree) => Look} [lookOf]
   */
  draw(leaves, amounts, lookOf) {
    const text = this.search.sync(), matching = this.namesHolding(text), isInverted = this.zoomField() === 'callers';
    this.reshape(leaves, matching);
    const { tree } = this, sums = tree.weigh(amounts), look = lookOf?.(tree) ?? this.plainLook(sums);
    const wanted = tree.find(route().get(this.zoomField()) ?? '', isInverted);
    const top = wanted.amount(sums) ? wanted : tree.find('', isInverted);
    const marked = text ? this.listMatches(top, sums, matching) : null;
    if (!marked) fill(this.matches);
    fill(this.total, formatTime(sums.total[0]));
    fill(this.help,
      isInverted ? 'The top row has the functions in which time was spent, and beneath each are its callers.'
      : 'Callers are on top.', ' Click a frame to zoom. Keys: arrows move, Enter zooms, Escape zooms out.');
    this.describe = look.describe;
    this.flame.draw(top, sums, (node, element) => {
      look.colour(node, element);
      if (marked) element.classList.add(marked.has(node.name) ? 'match' : 'faded');
    });
  }
}
