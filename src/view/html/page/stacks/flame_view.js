// The flame graph of the whole window.
import { HOW_TO_RECORD, lacking, limitationNotices, noStackNotice } from '../base/advice.js';
import { load, loadStacks } from '../base/data.js';
import { card, el, fill, hint, link, notice, switcher } from '../base/dom.js';
import { Explorer, frameLegend } from './explorer.js';

export const WEIGHT_NAMES = { wall: 'Wall', cpu: 'CPU', wait: 'Wait', criticality: 'Share of the run' };
export const WEIGHT_MEANINGS = {
  wall: 'The time of all threads, running or waiting.',
  cpu: 'Time on a CPU.',
  wait: 'Time spent blocked or waiting for a CPU.',
  criticality: 'Each moment is divided among the active threads, or goes to the wait that held them all up. A '
    + "thread's share is its criticality plus its runnable share.",
};
export const STACK_TOPICS = ['stacks', 'samples', 'symbols', 'kernel', 'jit'];

/** @param {Overview} overview */
export function lackingStacks(overview) {
  return lacking(overview, overview.has_stacks ? 'No thread is alive here' : 'This trace has no stacks', {
    topics: ['stacks'], inWindow: overview.has_stacks, why: 'This view needs stacks. Either of these records them:',
    commands: [HOW_TO_RECORD, 'perf record --call-graph dwarf -- PROGRAM && whyslow import perf.data -o whyslow.trace'],
  });
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function flameView(overview) {
  const [{ weights, least_share: leastShare }, stacks] = await Promise.all([load('flame'), loadStacks()]);
  if (!overview.has_stacks || !weights.stack.length) return lackingStacks(overview);
  const weight = switcher('Time', 'weight', WEIGHT_NAMES, overview.has_schedule ? 'wall' : 'cpu');
  const explorer = new Explorer(stacks, true,
    name => link('Its callers and callees', { view: 'functions', weight: weight.sync(), function: name }));
  const meaning = el('span'), warning = el('div');
  const bare = [...weights.stack.keys()].filter(row => stacks.name(weights.stack[row]) === '[no stack]');

  function update() {
    const chosen = weight.sync(), amounts = weights[chosen], allNs = amounts.reduce((sum, ns) => sum + ns, 0);
    explorer.draw(weights.stack, amounts);
    fill(meaning, WEIGHT_MEANINGS[chosen]);
    fill(warning, bare.reduce((sum, row) => sum + amounts[row], 0) > allNs / 100 && noStackNotice(overview),
      !allNs && overview.is_narrowed && notice('This part of the recording has no such time. Widen the window.'));
  }

  return {
    update,
    element: card('',
      el('div', 'toolbar', weight.element, explorer.controls), hint(meaning, ' In all: ', explorer.total, '.'),
      limitationNotices(overview, ...STACK_TOPICS), warning,
      leastShare > 0 && notice('Aggregated to keep the page small: calls with less than '
        + `${(100 * leastShare).toPrecision(2)}% of every kind of time are merged into [small calls]. `,
      link('Functions', { view: 'functions' }), ' still counts them under their own names.'),
      explorer.matches, explorer.flame.element, frameLegend(), explorer.help),
  };
}
