// The tree behind a flame graph: stacks, less the frames that the reader has hidden.
import { FRAME_KERNEL, FRAME_SYSTEM } from './data.js';

/**
 * @typedef {object} TreeNode
 * @property {number} index In the tree's nodes. A parent's is smaller.
 * @property {number} stack The first stack that led here.
 * @property {TreeNode | null} parent
 * @property {Map<string, TreeNode>} children
 * @property {string} name
 * @property {number} kind
 * @property {number} self
 * @property {number} total
 */

export const FRAME_CHOICES = { own: 'Own code', user: 'No kernel', all: 'All' };

export class Tree {
  /**
   * @param {import('./data.js').Stacks} stacks
   * @param {number[]} leaves The stack of each row of data.
   * @param {keyof FRAME_CHOICES} frames
   * @param {boolean} dropsFirst Whether to leave out the outermost frame, which names the thread.
   */
  constructor(stacks, leaves, frames, dropsFirst) {
    this.stacks = stacks;
    this.hiddenKinds = { all: [], user: [FRAME_KERNEL], own: [FRAME_KERNEL, FRAME_SYSTEM] }[frames];
    this.dropsFirst = dropsFirst;
    /** @type {TreeNode[]} */
    this.nodes = [];
    this.root = this.add(null, 0, 'all');
    this.byStack = new Map([[0, this.root]]);
    this.leaves = leaves.map(stack => this.place(stack));
  }

  /** @param {TreeNode | null} parent @param {number} stack @param {string} name @returns {TreeNode} */
  add(parent, stack, name) {
    const kind = this.stacks.kind(stack);
    const node = { index: this.nodes.length, stack, parent, children: new Map(), name, kind, self: 0, total: 0 };
    parent?.children.set(name, node);
    this.nodes.push(node);
    return node;
  }

  /** @param {number} leaf */
  place(leaf) {
    const { stacks } = this, missing = [];
    let node;
    for (let stack = leaf; !(node = this.byStack.get(stack)); stack = stacks.parent(stack)) missing.push(stack);
    for (const stack of missing.reverse()) {
      const name = stacks.name(stack);
      const isHidden = this.hiddenKinds.some(kind => kind === stacks.kind(stack));
      if (!isHidden && !(this.dropsFirst && !stacks.parent(stack)))
        node = node.children.get(name) ?? this.add(node, stack, name);
      this.byStack.set(stack, node);
    }
    return node;
  }

  /** @param {ArrayLike<number>} amounts One for each row of data. */
  weigh(amounts) {
    for (const node of this.nodes) node.self = node.total = 0;
    this.leaves.forEach((node, row) => { node.self += amounts[row]; });
    for (let i = this.nodes.length; i-- > 0;) {
      const node = this.nodes[i];
      node.total += node.self;
      if (node.parent) node.parent.total += node.total;
    }
  }

  /** The amount in and under nodes whose names hold the text, counted once. @param {string} text In lower case. */
  totalMatching(text) {
    const covered = new Uint8Array(this.nodes.length);
    let total = 0;
    for (const node of this.nodes) {
      if (!node.parent) continue;
      covered[node.index] = Number(covered[node.parent.index] || node.name.toLowerCase().includes(text));
      total += covered[node.index] * node.self;
    }
    return total;
  }
}
