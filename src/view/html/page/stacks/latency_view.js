// Inferred calls by calling context, and the heat map of the hot paths.
import { HOW_TO_RECORD, lacking, limitationNotices, noStackNotice } from '../base/advice.js';
import { FRAME_KERNEL, FRAME_OWN, load, loadStacks } from '../base/data.js';
import { bar, card, choice, command, el, hint, legend, notice, refill, searchBox, switcher, table } from '../base/dom.js';
import { capitalized, counted, formatCount, formatShare, formatTime } from '../base/format.js';
import { nameLabels, nameSpan } from '../base/names.js';
import { adjust, routeNumber } from '../base/route.js';
import { columnChart, withTips } from '../base/tooltip.js';
import { FRAME_CHOICES } from './tree.js';

/** @typedef {import('../base/data.js').Stacks} LatencyStacks */

const MAX_LATENCY_ROWS = 400, MAX_INDENT = 24, NAMED_HEAT = 0.1, NAMED_OWN_FRAMES = 3;
const HEAT_NAME_LENGTH = 32, CONTEXT_NAME_LENGTH = 56;

/** @param {Sections['latency']} latency @param {LatencyStacks} stacks */
function heatMap({ paths, total_ns: totalNs }, stacks) {
  const shown = paths.filter(path => path.total_ns >= totalNs / 1000);
  const hottest = shown.flatMap(path => path.self_ns).reduce((a, b) => Math.max(a, b), 1);
  return table(['>Time', '>Share', 'Path, from the outermost function'], shown.map(path => {
    const frames = stacks.frames(path.stack);
    const named = frames.filter(frame => stacks.kind(frame) === FRAME_OWN).slice(0, NAMED_OWN_FRAMES);
    const labels = nameLabels(frames.map(frame => stacks.name(frame)), () => HEAT_NAME_LENGTH);
    const cells = frames.map((frame, i) => {
      const ns = path.self_ns[i], isNamed = named.includes(frame) || ns >= NAMED_HEAT * path.total_ns;
      const cell = el('span', isNamed ? 'named' : '', isNamed && labels[i]);
      cell.style.setProperty('--heat', `${100 * Math.sqrt(ns / hottest)}%`);
      return cell;
    });
    const heat = withTips(el('div', 'heat', cells.reverse()), 'Path', index => [
      el('b', 'name', stacks.name(frames[frames.length - 1 - index])),
      el('p', '', `${formatTime(path.self_ns[frames.length - 1 - index])} in itself`),
      path.copies > 0 && hint(`The path's time includes ${counted(path.copies, 'similar path')}.`)]);
    return [formatTime(path.total_ns), formatShare(path.total_ns, totalNs), heat];
  }));
}

/** @param {ContextLatency} context */
function distribution({ bins }) {
  return columnChart(bins.map(([, , count]) => Math.sqrt(count)), 'running');
}

/** @param {ContextLatency} context */
export function callLengths(context) {
  const { bins } = context, ends = bins.length ? [bins[0][0], bins[bins.length - 1][1]] : [];
  return [
    bins.length > 0 && el('div', 'histogram lengths',
      withTips(distribution(context), 'Lengths of calls',
        i => [`${counted(bins[i][2], 'call')}: ${formatTime(bins[i][0])} to ${formatTime(bins[i][1])}`]),
      el('div', 'ends', ends.map(ns => el('span', '', formatTime(ns))))),
    hint(`The lengths of calls, on a logarithmic scale. In all they took ${formatTime(context.total_ns)}: at least `
      + `${formatTime(context.low_ns)}, and at most ${formatTime(context.high_ns)}.`),
  ];
}

/**
 * The contexts that pass the filters, each with its depth among them.
 * @param {ContextLatency[]} contexts
 * @param {LatencyStacks} stacks
 * @param {keyof FRAME_CHOICES} frames
 * @param {string} search
 */
function visibleContexts(contexts, stacks, frames, search) {
  /** @type {number[]} The levels of the shown contexts above the current one. */
  const open = [];
  return contexts.flatMap(context => {
    while (open.length && open[open.length - 1] >= context.level) open.pop();
    const kind = stacks.kind(context.stack), isCalledByOwn = stacks.kind(stacks.parent(context.stack)) === FRAME_OWN;
    const isShown = search && !open.length ? stacks.name(context.stack).toLowerCase().includes(search)
      : { all: true, user: kind !== FRAME_KERNEL, own: kind === FRAME_OWN || isCalledByOwn }[frames];
    return isShown ? [{ context, depth: open.push(context.level) - 1 }] : [];
  });
}

/**
 * @param {{context: ContextLatency, depth: number}} row
 * @param {string} label
 * @param {LatencyStacks} stacks
 * @param {number} totalNs
 */
function contextCells({ context, depth }, label, stacks, totalNs) {
  const isOpen = routeNumber('context') === context.stack;
  const name = choice(nameSpan(stacks.name(context.stack), label),
    () => adjust({ context: isOpen ? null : context.stack }), String(context.stack));
  name.classList.add(stacks.kind(context.stack) === FRAME_OWN ? 'own-name' : 'hint');
  name.style.marginLeft = `${Math.min(depth, MAX_INDENT) * 0.75}em`;
  name.setAttribute('aria-expanded', String(isOpen));
  const [running, runnable, blocked] = context.state_ns.map(ns => ns / totalNs);
  const calls = [(context.doubtful ? '~' : '') + formatCount(context.calls),
    ...[context.p50_ns, context.p99_ns, context.max_ns].map(formatTime)];
  return [name, formatTime(context.total_ns), bar(['running', running], ['runnable', runnable], ['blocked', blocked]),
    context.self_ns > 0 && formatTime(context.self_ns),
    ...calls.map(text => context.calls > 0 && el('span', context.doubtful ? 'hint' : '', text)),
    context.bins.length > 2 && el('div', 'spark', distribution(context))];
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function latencyView(overview) {
  const [latency, stacks] = await Promise.all([load('latency'), loadStacks()]);
  if (latency.problem) {
    return lacking(overview, 'No calls can be inferred', {
      topics: ['stacks', 'samples'], inWindow: overview.has_stacks, why: `${capitalized(latency.problem)}.`,
      commands: [HOW_TO_RECORD],
    });
  }
  const hasOwnCode = latency.contexts.some(context => stacks.kind(context.stack) === FRAME_OWN);
  const frames = switcher('Frames', 'frames', FRAME_CHOICES, hasOwnCode ? 'own' : 'all');
  const search = searchBox(), holder = el('div', 'contexts');

  function update() {
    const all = visibleContexts(latency.contexts, stacks, frames.sync(), search.sync());
    const leastNs = all.map(row => row.context.total_ns).sort((a, b) => b - a)[MAX_LATENCY_ROWS] ?? 0;
    const rows = all.filter(row => row.context.total_ns >= leastNs);
    const widest = Math.max(1, ...rows.map(row => row.context.total_ns));
    const labels = nameLabels(rows.map(row => stacks.name(row.context.stack)), () => CONTEXT_NAME_LENGTH);
    const grid = table(['Function', '>Total', '', '>Self', '>Calls', '>Median', '>p99', '>Longest', 'Distribution'],
      rows.map((row, i) => contextCells(row, labels[i], stacks, widest)));
    const open = rows.findIndex(row => row.context.stack === routeNumber('context'));
    const openRow = grid.tBodies[0].rows[open];
    openRow?.after(el('tr', '', el('td', { colspan: '9' }, callLengths(rows[open].context))));
    refill(holder, rows.length ? grid : hint('Nothing matches.'), rows.length < all.length
      && notice(`${counted(all.length - rows.length, 'context')} under ${formatTime(leastNs)} are hidden.`,
        ' Search finds them.'));
    return openRow;
  }

  return {
    update,
    element: el('div', '',
      limitationNotices(overview, 'stacks', 'samples', 'symbols'),
      latency.contexts.some(context => stacks.name(context.stack) === '[no stack]') && noStackNotice(overview),
      card('Hot paths',
        hint('Each cell is a frame. The stronger its colour, the more time that function spent in itself.'),
        heatMap(latency, stacks)),
      card('Latency by calling context', el('div', 'toolbar', frames.element, search.element), holder,
        legend(['running', 'running'], ['runnable', 'waiting for a CPU'], ['blocked', 'blocked']),
        hint('Click a function for its distribution. Calls are inferred from stacks. '
          + '~ marks calls too short or too close together to count; their total still '
          + `holds. Contexts with less than ${100 * latency.least_share}% of the time are left out.`),
        latency.context_count > latency.contexts.length && notice(`The page holds the first `
          + `${formatCount(latency.contexts.length)} of ${formatCount(latency.context_count)} contexts.`),
        command(`whyslow latency${overview.arguments}`))),
  };
}
