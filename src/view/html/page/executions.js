// The executions in the page, their trees, and the metrics by which they can be grouped.
import { offsetsOf } from './data.js';

export const GROUP_FAST = 1, GROUP_SLOW = 2;

/**
 * @typedef {object} Metric
 * @property {string} key As a filter spells it.
 * @property {string} title
 * @property {boolean} isTime
 * @property {ArrayLike<number>} values By execution.
 */

const OWN_STATES = [['running', 'Running'], ['runnable', 'Waiting for a CPU'], ['blocked', 'Blocked']];

export class Executions {
  /** @param {Sections['executions']} section @param {Sections['trees']} trees */
  constructor({ list, states }, trees) {
    this.list = list;
    this.trees = trees;
    this.count = list.id.length;
    this.firstLeaf = offsetsOf(list.leaves);
    const own = this.timesBy(trees.chains.own_state, OWN_STATES.length);
    const path = this.timesBy(trees.chains.state, states.length);
    /** @type {Metric[]} */
    this.metrics = [
      { key: 'duration', title: 'Duration', isTime: true, values: list.duration },
      { key: 'start', title: 'Start time', isTime: true, values: list.start },
      ...OWN_STATES.map(([key, title], i) => ({ key, title, isTime: true, values: own[i] })),
      ...states.map(({ key, name }, i) => ({
        key: OWN_STATES.some(([taken]) => taken === key) ? `path.${key}` : key,
        title: `Critical path: ${name}`, isTime: true, values: path[i],
      })),
      { key: 'switches', title: 'Context switches', isTime: false, values: list.switches },
      { key: 'faults', title: 'Page faults', isTime: false, values: list.faults },
      { key: 'id', title: '', isTime: false, values: list.id },
      { key: 'tid', title: '', isTime: false, values: list.tid },
    ];
  }

  /** For each class of chains, the time of each execution in it. @param {number[]} classOf @param {number} classes */
  timesBy(classOf, classes) {
    const { chain, ns } = this.trees.leaves;
    const times = Array.from({ length: classes }, () => new Float64Array(this.count));
    for (let i = 0; i < this.count; i++)
      for (let leaf = this.firstLeaf[i]; leaf < this.firstLeaf[i + 1]; leaf++)
        times[classOf[chain[leaf]]][i] += ns[leaf];
    return times;
  }
}

/** Some executions. Where the page holds only a sample, each weighs as much as those that it stands for. */
export class Group {
  /** @param {Executions} executions @param {Uint8Array} groupOf @param {number} wanted */
  constructor(executions, groupOf, wanted) {
    const { list, firstLeaf, trees: { leaves, chains } } = executions;
    this.executions = executions;
    this.members = [...groupOf.keys()].filter(i => groupOf[i] === wanted);
    this.count = this.members.length;
    this.represented = this.members.reduce((sum, i) => sum + list.weight[i], 0);
    this.meanNs = this.members.reduce((sum, i) => sum + list.weight[i] * list.duration[i], 0) / this.represented;
    this.chainMeansNs = new Float64Array(chains.cause.length);
    for (const i of this.members)
      for (let leaf = firstLeaf[i]; leaf < firstLeaf[i + 1]; leaf++)
        this.chainMeansNs[leaves.chain[leaf]] += leaves.ns[leaf] * list.weight[i] / this.represented;
  }

  /**
   * Sums each execution's time by class, and returns the moments of those sums. With `parentOf`, the classes form a
   * tree whose root is its own parent, and each includes those below it.
   * @param {ArrayLike<number>} classOf By chain.
   * @param {number} classes
   * @param {ArrayLike<number>} [parentOf]
   * @returns {(index: number) => import('./comparison.js').Moments}
   */
  momentsBy(classOf, classes, parentOf) {
    const { list, firstLeaf, trees: { leaves: { chain, ns } } } = this.executions;
    const [pending, sums, squares, present] = [0, 1, 2, 3].map(() => new Float64Array(classes));
    const touched = new Uint32Array(classes);
    for (const i of this.members) {
      let count = 0;
      for (let leaf = firstLeaf[i]; leaf < firstLeaf[i + 1]; leaf++) {
        for (let at = classOf[chain[leaf]]; ; at = parentOf[at]) {
          if (!pending[at]) touched[count++] = at;
          pending[at] += ns[leaf];
          if (!parentOf || !at) break;
        }
      }
      const weight = list.weight[i] * this.count / this.represented;
      while (count) {
        const at = touched[--count];
        sums[at] += weight * pending[at];
        squares[at] += weight * pending[at] * pending[at];
        present[at] += list.weight[i];
        pending[at] = 0;
      }
    }
    return index => ({ sum: sums[index], squares: squares[index], present: present[index] });
  }
}
