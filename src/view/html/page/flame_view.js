// The flame graph of the whole recording.
import { load, loadStacks } from './data.js';
import { card, el, fill, hint, lacking, legend, notice, searchBox, switcher } from './dom.js';
import { Flame } from './flame.js';
import { formatShare, formatTime } from './format.js';
import { FRAME_CHOICES, Tree } from './tree.js';

const WEIGHT_NAMES = { wall: 'Wall', cpu: 'CPU', wait: 'Wait', criticality: 'Criticality' };
const WEIGHT_MEANINGS = {
  wall: 'Width is the time of all threads, running or waiting.',
  cpu: 'Width is time on a CPU.',
  wait: 'Width is time spent blocked or waiting for a CPU.',
  criticality: 'Width is a share of the wall time: each moment is divided among the threads that were active, or '
    + 'goes to the wait that held them all up.',
};
const FRAME_CLASSES = ['own', 'system', 'kernel', 'label'];

export const HOW_TO_RECORD = 'sudo whyslow record -- PROGRAM';

/** @param {Overview} overview @returns {Promise<View>} */
export async function flameView(overview) {
  if (!overview.has_stacks)
    return lacking('This trace has no stacks', 'A flame graph needs them. Either of these records them:',
      HOW_TO_RECORD, 'perf record --call-graph dwarf -- PROGRAM && whyslow import perf.data -o whyslow.trace');
  const [{ weights, least_share: leastShare }, stacks] = await Promise.all([load('flame'), loadStacks()]);
  const weight = switcher('Time', 'weight', WEIGHT_NAMES);
  const frames = switcher('Frames', 'frames', FRAME_CHOICES, 'user');
  const threads = switcher('Threads', 'threads', { apart: 'By name', merged: 'Merged' });
  const search = searchBox(), status = hint(), warning = el('div');

  let tree = new Tree(stacks, [], 'all', false), shape = '';
  const flame = new Flame((node, element) => element.classList.add(FRAME_CLASSES[node.kind]), node => [
    el('p', '', `${formatTime(node.total)}, ${formatShare(node.total, tree.root.total)} of all`),
    node.self > 0 && hint(`${formatTime(node.self)} in itself or in hidden frames`),
  ]);

  function update() {
    if (shape !== frames.sync() + threads.sync())
      tree = new Tree(stacks, weights.stack, frames.sync(), threads.sync() === 'merged');
    shape = frames.sync() + threads.sync();
    const chosen = weight.sync(), text = search.sync();
    tree.weigh(weights[chosen]);
    const found = text ? tree.totalMatching(text) : 0;
    fill(status, WEIGHT_MEANINGS[chosen], ` In all: ${formatTime(tree.root.total)}. `, text && el('b', 'found',
      found ? `The search matches ${formatTime(found)} (${formatShare(found, tree.root.total)}).`
        : 'Nothing matches.'));
    fill(warning, !overview.has_schedule && chosen !== 'cpu' && notice('This trace has no context switches, so only '
      + `its CPU time has stacks. '${HOW_TO_RECORD}' records the waits.`));
    flame.draw(tree, text);
  }

  return {
    update,
    element: card('',
      el('div', 'toolbar', weight.element, frames.element, threads.element, search.element), status, warning,
      leastShare > 0 && notice('Aggregated to keep the page small: calls with less than '
        + `${(100 * leastShare).toPrecision(2)}% of every kind of time are merged into [small calls].`),
      flame.element,
      legend(['own', 'own code'], ['system', 'libc and runtimes'], ['kernel', 'kernel'], ['label', 'thread or state']),
      hint('Callers are on top. Click a frame to zoom. Keys: arrows move, Enter zooms, Escape zooms out.')),
  };
}
