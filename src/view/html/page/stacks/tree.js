// The trees behind a flame graph: stacks, less the frames that the reader has hidden, from either end.
import { FRAME_KERNEL, FRAME_LABEL, FRAME_SYSTEM } from '../base/data.js';

/** @typedef {{self: Float64Array, total: Float64Array}} TreeSums By index of Callee. */
/** @typedef {Callee | Caller} FlameNode */

export const FRAME_CHOICES = { own: 'Own code', user: 'No kernel', all: 'All' };

/** A frame beneath its caller. */
export class Callee {
  /**
   * @param {Callee | null} parent
   * @param {number} index
   * @param {number} stack
   * @param {number} name
   * @param {number} kind
   */
  constructor(parent, index, stack, name, kind) {
    this.parent = parent;
    this.index = index; // A parent's is smaller.
    this.name = name;
    this.kind = kind;
    this.key = stack ? String(stack) : ''; // For the fragment.
    /** @type {Map<number, Callee>} By name. */
    this.byName = new Map();
  }

  children() { return [...this.byName.values()]; }

  /** @param {TreeSums} sums */
  amount(sums) { return sums.total[this.index]; }

  /** The nodes whose own amounts make up this one's. */
  origins() {
    /** @type {Callee[]} */
    const found = [this];
    for (const node of found) for (const child of node.byName.values()) found.push(child);
    return found;
  }
}

/** A frame beneath what it calls. The whole inverted tree would be huge, so each node finds its children on demand. */
export class Caller {
  /** @param {Caller | null} parent @param {number} name @param {number} kind */
  constructor(parent, name, kind) {
    this.parent = parent;
    this.name = name;
    this.kind = kind;
    /** @type {string} */
    this.key = parent ? `${parent.key}${parent.key && '.'}${name}` : '';
    /** @type {Callee[]} Where its stacks end. */
    this.ends = [];
    /** @type {Callee[]} For each of those, the next frame outwards. */
    this.next = [];
    /** @type {Caller[] | null} */
    this.found = null;
  }

  /** @returns {Caller[]} */
  children() {
    if (this.found) return this.found;
    /** @type {Map<number, Caller>} */
    const byName = new Map();
    this.next.forEach((frame, i) => {
      if (!frame.parent) return;
      let child = byName.get(frame.name);
      if (!child) byName.set(frame.name, child = new Caller(this, frame.name, frame.kind));
      child.ends.push(this.ends[i]);
      child.next.push(frame.parent);
    });
    return this.found = [...byName.values()];
  }

  /** @param {TreeSums} sums */
  amount(sums) { return this.ends.reduce((sum, end) => sum + sums.self[end.index], 0); }

  origins() { return this.ends; }
}

export class Tree {
  /**
   * @param {import('../base/data.js').Stacks} stacks
   * @param {number[]} leaves The stack of each row of data.
   * @param {keyof FRAME_CHOICES} frames
   * @param {boolean} dropsFirst Whether to leave out the outermost frame, which names the thread.
   * @param {Set<number>} revealed Names that stay, whatever their kind.
   */
  constructor(stacks, leaves, frames, dropsFirst, revealed) {
    this.stacks = stacks;
    /** @type {number[]} */
    const hiddenKinds = { all: [], user: [FRAME_KERNEL], own: [FRAME_KERNEL, FRAME_SYSTEM] }[frames];
    /** @param {number} stack */
    this.hides = stack => (dropsFirst && !stacks.parent(stack))
      || (hiddenKinds.includes(stacks.kind(stack)) && !revealed.has(stacks.table.name[stack]));
    this.root = new Callee(null, 0, 0, 0, FRAME_LABEL);
    this.nodes = [this.root];
    this.byStack = new Map([[0, this.root]]);
    this.leaves = leaves.map(stack => this.place(stack));
    this.inverted = new Caller(null, 0, FRAME_LABEL);
    this.inverted.ends = this.inverted.next = [...new Set(this.leaves)];
  }

  /** @param {number} leaf */
  place(leaf) {
    const { stacks } = this, missing = [];
    let node;
    for (let stack = leaf; !(node = this.byStack.get(stack)); stack = stacks.parent(stack)) missing.push(stack);
    for (const stack of missing.reverse()) {
      const name = stacks.table.name[stack];
      if (!this.hides(stack) && !node.byName.has(name)) {
        const child = new Callee(node, this.nodes.length, stack, name, stacks.kind(stack));
        node.byName.set(name, child);
        this.nodes.push(child);
      }
      /** @type {Callee} */
      const parent = node;
      node = this.hides(stack) ? parent : parent.byName.get(name) ?? parent;
      this.byStack.set(stack, node);
    }
    return node;
  }

  /** @param {ArrayLike<number>} amounts One for each row of data. @returns {TreeSums} */
  weigh(amounts) {
    const self = new Float64Array(this.nodes.length);
    this.leaves.forEach((node, row) => { self[node.index] += amounts[row]; });
    const total = self.slice();
    for (let i = this.nodes.length; --i;) total[this.nodes[i].parent?.index ?? 0] += total[i];
    return { self, total };
  }

  /** The node with this key, or else the root. @param {string} key @param {boolean} isInverted @returns {FlameNode} */
  find(key, isInverted) {
    if (!isInverted) return this.byStack.get(Number(key)) ?? this.root;
    let node = this.inverted;
    for (const name of key ? key.split('.') : [])
      node = node.children().find(child => child.name === Number(name)) ?? node;
    return node;
  }

  /**
   * The amount of the stacks in `scope` that hold each of these names, and that hold any. A stack counts once.
   * @param {FlameNode} scope
   * @param {TreeSums} sums
   * @param {Set<number>} names
   */
  amountsOf(scope, sums, names) {
    const { nodes } = this, nearest = new Uint32Array(nodes.length);
    for (const { index, name, parent } of nodes)
      if (parent) nearest[index] = names.has(name) ? index : nearest[parent.index];
    const byName = new Float64Array(this.stacks.names.length), countedFor = new Uint32Array(byName.length);
    let any = 0;
    for (const { index } of scope.origins()) {
      if (!sums.self[index] || !nearest[index]) continue;
      any += sums.self[index];
      for (let at = nearest[index]; at; at = nearest[nodes[at].parent?.index ?? 0]) {
        if (countedFor[nodes[at].name] !== index) byName[nodes[at].name] += sums.self[index];
        countedFor[nodes[at].name] = index;
      }
    }
    return { byName, any };
  }
}
