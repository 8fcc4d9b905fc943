// The differential flame graph: chains of blame, coloured by how the slow group differs from the fast.
import { card, el, hint, legend, switcher } from '../base/dom.js';
import { formatChange, formatTime } from '../base/format.js';
import { Explorer } from '../stacks/explorer.js';

/** @param {import('../base/data.js').Stacks} stacks @param {number[]} chainStacks @param {string} noun */
export function differentialGraph(stacks, chainStacks, noun) {
  const width = switcher('Width', 'width', { slow: 'Slow', fast: 'Fast' }), explorer = new Explorer(stacks, false);

  /**
   * @param {Record<'fast' | 'slow', import('./executions.js').Group>} groups
   * @param {number[] | null} isMarked By chain: 1 for those of the chosen cause. Frames that are mostly others fade.
   */
  function draw(groups, isMarked) {
    explorer.draw(chainStacks, groups[width.sync()].chainMeansNs, tree => {
      const fast = tree.weigh(groups.fast.chainMeansNs), slow = tree.weigh(groups.slow.chainMeansNs);
      const marked = isMarked && tree.weigh(isMarked.map((mark, chain) => mark * groups.slow.chainMeansNs[chain]));
      return {
        colour(node, element) {
          const fastNs = node.amount(fast), slowNs = node.amount(slow);
          element.classList.add('differential');
          element.classList.toggle('faded', Boolean(marked && node.amount(marked) <= slowNs / 2));
          element.style.setProperty('--tint', slowNs > fastNs ? 'var(--grew)' : 'var(--shrank)');
          element.style.setProperty('--heat', `${100 * Math.abs(slowNs - fastNs) / Math.max(slowNs, fastNs, 1)}%`);
        },
        describe: node => [el('p', '', `${formatChange(node.amount(slow) - node.amount(fast))} per ${noun}`),
          hint(`${formatTime(node.amount(slow))} slow, ${formatTime(node.amount(fast))} fast`),
          marked && hint(`${formatTime(node.amount(marked))} of the slow time is the marked cause`)],
      };
    });
  }

  return {
    draw,
    element: card('',
      el('div', 'toolbar', el('h2', '', 'Differential flame graph'), explorer.search.element),
      el('div', 'toolbar', width.element, explorer.direction.element, explorer.frames.element),
      hint(`The mean ${noun} of one group, which takes `, explorer.total,
        '. Beneath a wait comes the thread that it waited for.'),
      explorer.matches, explorer.flame.element,
      legend(['grew', 'more time in the slow group'], ['shrank', 'less time'], ['label', 'the same'])),
  };
}
