// The differential flame graph: chains of blame, coloured by how the slow group differs from the fast.
import { differenceOf } from './comparison.js';
import { card, el, hint, legend, searchBox, switcher } from './dom.js';
import { Flame } from './flame.js';
import { clamp, formatChange, formatTime } from './format.js';
import { FRAME_CHOICES, Tree } from './tree.js';

const GREY_UP_TO_Z = 1, FULL_FROM_Z = 3;

/** @param {import('./data.js').Stacks} stacks @param {number[]} chainStacks */
export function differentialGraph(stacks, chainStacks) {
  const width = switcher('Width', 'width', { slow: 'Slow', fast: 'Fast' });
  const frames = switcher('Frames', 'frames', FRAME_CHOICES), search = searchBox();
  let tree = new Tree(stacks, [], 'all', false), shape = '';
  /** @type {(node: import('./tree.js').TreeNode) => ReturnType<typeof differenceOf>} */
  let differenceAt;
  /** @type {import('./comparison.js').Comparison | null} */
  let scored = null;

  const flame = new Flame((node, element) => {
    const { z } = differenceAt(node), heat = clamp((Math.abs(z) - GREY_UP_TO_Z) / (FULL_FROM_Z - GREY_UP_TO_Z), 0, 1);
    element.classList.add('differential');
    element.style.setProperty('--tint', z > 0 ? 'var(--grew)' : 'var(--shrank)');
    element.style.setProperty('--heat', `${100 * heat}%`);
  }, node => {
    const { deltaNs, fastNs, slowNs, z } = differenceAt(node);
    return [el('p', '', `${formatChange(deltaNs)} per execution`),
      hint(`${formatTime(slowNs)} slow, ${formatTime(fastNs)} fast, z = ${z.toFixed(1)}`)];
  });

  /** @param {import('./comparison.js').Comparison} comparison */
  function draw(comparison) {
    const { fast, slow } = comparison;
    if (shape !== frames.sync()) {
      shape = frames.sync();
      tree = new Tree(stacks, chainStacks, frames.sync(), false);
      scored = null;
    }
    if (scored !== comparison) {
      const nodeOf = Uint32Array.from(tree.leaves, node => node.index);
      const parentOf = Uint32Array.from(tree.nodes, node => node.parent?.index ?? 0);
      const [a, b] = [fast, slow].map(group => group.momentsBy(nodeOf, parentOf.length, parentOf));
      differenceAt = node => differenceOf(a(node.index), fast, b(node.index), slow, 0);
      scored = comparison;
    }
    tree.weigh(comparison[width.sync()].chainMeansNs);
    flame.draw(tree, search.sync());
  }

  return {
    draw,
    element: card('',
      el('div', 'toolbar', el('h2', '', 'Differential flame graph'), search.element),
      el('div', 'toolbar', width.element, frames.element),
      flame.element,
      legend(['grew', 'more time in the slow group'], ['shrank', 'less time'],
        ['label', "within the fast group's standard deviation"]),
      hint('The mean execution of one group. Beneath a wait comes the thread that it waited for.')),
  };
}
