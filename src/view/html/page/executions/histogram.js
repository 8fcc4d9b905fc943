// A histogram of one metric, split by group, on which a range can be dragged out.
import { lastAtMost } from '../base/data.js';
import { el } from '../base/dom.js';
import { clamp, counted, formatCount, formatTime, roundStep } from '../base/format.js';
import { hideTip, withTips } from '../base/tooltip.js';
import { GROUP_FAST, GROUP_SLOW } from './executions.js';
import { filterValue } from './filters.js';

/** @typedef {(filter: string, how: {begins: boolean, narrows: boolean}) => void} RangeChooser */

/**
 * Round, whole and rising edges that enclose all values. They are logarithmic, with a bin for 0, unless `isLinear`.
 * @param {ArrayLike<number>} values
 * @param {number} bins At most about so many.
 * @param {boolean} isLinear
 */
function binEdges(values, bins, isLinear) {
  let least = Infinity, leastPositive = Infinity, most = 0;
  for (let i = 0; i < values.length; i++) {
    least = Math.min(least, values[i]);
    most = Math.max(most, values[i]);
    if (values[i] > 0) leastPositive = Math.min(leastPositive, values[i]);
  }
  if (isLinear || most < 3 * leastPositive || most < bins) {
    const step = roundStep((most - least + 1) / bins / 1.3), first = Math.floor(least / step) * step;
    return Array.from({ length: Math.floor((most - first) / step) + 2 }, (_, i) => first + i * step);
  }
  const low = leastPositive / 1.02, ratio = (1.02 * most + 1) / low;
  const edges = Array.from({ length: bins + 1 }, (_, i) =>
    Math.round(Number((low * ratio ** (i / bins)).toPrecision(3))));
  return [...new Set([...least ? [] : [0], ...edges])];
}

export class Histogram {
  /**
   * @param {import('./executions.js').Metric} metric
   * @param {number[]} weights By execution.
   * @param {RangeChooser} choose Called as the dragged range changes.
   */
  constructor(metric, weights, choose) {
    this.metric = metric;
    this.weights = weights;
    const edges = this.edges = binEdges(metric.values, metric.key === 'duration' ? 56 : 28, metric.key === 'start');
    this.binOf = Uint16Array.from(metric.values, value => lastAtMost(edges, value));
    this.bins = edges.slice(1).map(() => el('span', '', el('i', 'slow'), el('i', 'fast'), el('i', 'other')));
    /** @type {number[][]} By bin and group. */
    this.counts = [];
    this.plot = withTips(el('div', 'bins', this.bins), `Histogram: ${metric.title}`, bin => this.describe(bin),
      (bin, event) => choose(this.filterFor(bin, this.bins.length - 1), { begins: true, narrows: event.shiftKey }));
    const marks = [0, ...metric.key === 'duration' ? [0.25, 0.5, 0.75] : [], 1];
    this.element = el('figure', { class: 'histogram', 'data-metric': metric.key },
      el('figcaption', '', metric.title), this.plot,
      el('div', 'ends', marks.map(at => el('span', '', this.format(edges[Math.round(at * this.bins.length)])))));
    this.listen(choose);
  }

  /** @param {number} value */
  format(value) {
    return this.metric.isTime && value ? formatTime(value) : formatCount(value);
  }

  /** @param {number} bin */
  describe(bin) {
    const [neither, fast, slow] = this.counts[bin];
    return [el('b', '', `${this.format(this.edges[bin])} to under ${this.format(this.edges[bin + 1])}`),
      el('p', '', counted(neither + fast + slow, 'execution'),
        `: ${formatCount(fast)} fast, ${formatCount(slow)} slow`)];
  }

  /** The filter for the bins from `first` to `last`. @param {number} first @param {number} last */
  filterFor(first, last) {
    const { metric, edges } = this, isOpenAbove = last + 1 === this.bins.length;
    return [(first > 0 || isOpenAbove) && `${metric.key}>=${filterValue(metric, edges[first])}`,
      !isOpenAbove && `${metric.key}<${filterValue(metric, edges[last + 1])}`].filter(Boolean).join(',');
  }

  /** @param {RangeChooser} choose */
  listen(choose) {
    let anchor = 0, reached = -1;
    /** @param {PointerEvent} event */
    const binAt = event => {
      const { left, width } = this.plot.getBoundingClientRect();
      return clamp(Math.floor((event.clientX - left) / width * this.bins.length), 0, this.bins.length - 1);
    };
    /** @param {PointerEvent} event */
    const follow = event => {
      const bin = binAt(event), begins = reached < 0;
      if (!this.plot.hasPointerCapture(event.pointerId) || bin === reached) return;
      reached = bin;
      choose(this.filterFor(Math.min(anchor, bin), Math.max(anchor, bin)), { begins, narrows: event.shiftKey });
    };
    this.plot.addEventListener('pointerdown', event => {
      if (event.button) return;
      this.plot.setPointerCapture(event.pointerId);
      [anchor, reached] = [binAt(event), -1];
      hideTip();
      follow(event);
    });
    this.plot.addEventListener('pointermove', follow);
  }

  /**
   * Heights follow the square root of the count, so that a tail of a few executions shows.
   * @param {Uint8Array} groupOf
   * @param {Record<string, import('./filters.js').Condition[]>} filters
   */
  draw(groupOf, filters) {
    this.counts = this.bins.map(() => [0, 0, 0]);
    groupOf.forEach((group, i) => { this.counts[this.binOf[i]][group] += this.weights[i]; });
    const totals = this.counts.map(([neither, fast, slow]) => neither + fast + slow), most = Math.max(...totals);
    this.bins.forEach((bin, index) => {
      const height = Math.max(100 * Math.sqrt(totals[index] / most), 4);
      [GROUP_SLOW, GROUP_FAST, 0].forEach((group, part) => {
        /** @type {HTMLElement} */ (bin.children[part]).style.height =
          `${height * this.counts[index][group] / totals[index] || 0}%`;
      });
      for (const [side, conditions] of Object.entries(filters)) {
        const own = conditions.filter(condition => condition.metric === this.metric);
        bin.classList.toggle(`in-${side}`, own.length > 0 && own.every(({ admits }) => admits?.(this.edges[index])));
      }
    });
  }
}
