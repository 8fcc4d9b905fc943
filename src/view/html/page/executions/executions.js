// The executions in the page, the metrics by which they can be grouped, and the sums of a group.
import { offsetsOf } from '../base/data.js';

export const GROUP_FAST = 1, GROUP_SLOW = 2;

/**
 * @typedef {object} Metric
 * @property {string} key As a filter spells it.
 * @property {string} title
 * @property {boolean} isTime
 * @property {ArrayLike<number>} values By execution.
 */

const OWN_STATES = [['running', 'Running'], ['runnable', 'Waiting for a CPU'], ['blocked', 'Blocked']];

/** One comparison's part of a number that has a byte for each. @param {number} fields @param {number} comparison */
export function fieldOf(fields, comparison) {
  return fields >> (8 * comparison) & 255;
}

/**
 * The index of the comparison that whyslow made for the fragment's groups, or -1.
 * @param {Sections['executions']} section
 * @param {URLSearchParams} fields
 */
export function comparisonFor({ comparisons }, fields) {
  return comparisons.findIndex(comparison =>
    comparison?.fast === (fields.get('fast')?.trim() ?? '') && comparison.slow === (fields.get('slow')?.trim() ?? ''));
}

export class Executions {
  /** @param {Sections['executions']} section @param {Sections['trees']} trees @param {string[]} names */
  constructor({ list, states }, trees, names) {
    this.list = list;
    this.trees = trees;
    this.names = names;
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
  constructor({ list, firstLeaf, trees: { leaves, chains } }, groupOf, wanted) {
    this.members = [...groupOf.keys()].filter(i => groupOf[i] === wanted);
    this.count = this.members.reduce((sum, i) => sum + list.weight[i], 0);
    this.meanNs = this.members.reduce((sum, i) => sum + list.weight[i] * list.duration[i], 0) / this.count;
    this.chainMeansNs = new Float64Array(chains.cause.length);
    for (const i of this.members)
      for (let leaf = firstLeaf[i]; leaf < firstLeaf[i + 1]; leaf++)
        this.chainMeansNs[leaves.chain[leaf]] += leaves.ns[leaf] * list.weight[i] / this.count;
  }

  /** @param {number[]} classOf By chain. @param {number} classes */
  meansBy(classOf, classes) {
    const meansNs = new Float64Array(classes);
    this.chainMeansNs.forEach((ns, chain) => { meansNs[classOf[chain]] += ns; });
    return meansNs;
  }
}
