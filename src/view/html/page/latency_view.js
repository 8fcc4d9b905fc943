// Inferred calls by calling context, and the heat map of the hot paths.
import { FRAME_KERNEL, FRAME_OWN, load, loadStacks } from './data.js';
import { bar, button, card, command, el, fill, hint, lacking, legend, notice, searchBox, switcher, table } from './dom.js';
import { HOW_TO_RECORD } from './flame_view.js';
import { counted, formatCount, formatShare, formatTime } from './format.js';
import { adjust, routeNumber } from './route.js';
import { withTip } from './tooltip.js';
import { FRAME_CHOICES } from './tree.js';

/** @typedef {import('./data.js').Stacks} LatencyStacks */

const MAX_LATENCY_ROWS = 400, MAX_INDENT = 24, NAMED_HEAT = 0.1, NAMED_OWN_FRAMES = 3;

/** @param {Sections['latency']} latency @param {LatencyStacks} stacks */
function heatMap({ paths, total_ns: totalNs }, stacks) {
  const shown = paths.filter(path => path.total_ns >= totalNs / 1000);
  const hottest = shown.flatMap(path => path.self_ns).reduce((a, b) => Math.max(a, b), 1);
  return table(['>Time', '>Share', 'Path, from the outermost function'], shown.map(path => {
    const frames = stacks.frames(path.stack);
    const named = frames.filter(frame => stacks.kind(frame) === FRAME_OWN).slice(0, NAMED_OWN_FRAMES);
    const cells = frames.map((frame, i) => {
      const ns = path.self_ns[i], isNamed = named.includes(frame) || ns >= NAMED_HEAT * path.total_ns;
      const cell = el('span', isNamed ? 'named' : '', isNamed && stacks.name(frame));
      cell.style.setProperty('--heat', `${100 * Math.sqrt(ns / hottest)}%`);
      return withTip(cell, () => [el('b', 'name', stacks.name(frame)), el('p', '', `${formatTime(ns)} in itself`),
        path.copies > 0 && hint(`The path's time includes ${counted(path.copies, 'similar path')}.`)]);
    });
    return [formatTime(path.total_ns), formatShare(path.total_ns, totalNs), el('div', 'heat', cells.reverse())];
  }));
}

/** @param {ContextLatency} context @param {boolean} isLarge */
function distribution({ bins }, isLarge) {
  const most = Math.max(1, ...bins.map(([, , count]) => count));
  return el('div', isLarge ? 'bins' : 'bins spark', bins.map(([from, to, count]) => {
    const part = el('i', 'running');
    part.style.height = `${100 * Math.sqrt(count / most)}%`;
    const bin = el('span', '', part);
    return isLarge ? withTip(bin, () => [`${counted(count, 'call')}: ${formatTime(from)} to ${formatTime(to)}`]) : bin;
  }));
}

/** @param {ContextLatency} context */
function contextDetail(context) {
  const { bins } = context, ends = bins.length ? [bins[0][0], bins[bins.length - 1][1]] : [];
  return el('tr', 'detail', el('td', { colspan: '9' },
    el('div', 'histogram', distribution(context, true),
      el('div', 'ends', ends.map(ns => el('span', '', formatTime(ns))))),
    hint(`The lengths of calls, on a logarithmic scale. In all they took ${formatTime(context.total_ns)}: at least `
      + `${formatTime(context.low_ns)}, and at most ${formatTime(context.high_ns)}.`)));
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

/** @param {ContextLatency} context @param {number} depth @param {LatencyStacks} stacks @param {number} totalNs */
function contextCells(context, depth, stacks, totalNs) {
  const isOpen = routeNumber('context') === context.stack;
  const name = button(stacks.name(context.stack), () => adjust({ context: isOpen ? null : context.stack }));
  name.className = stacks.kind(context.stack) === FRAME_OWN ? 'plain name' : 'plain name hint';
  name.style.marginLeft = `${Math.min(depth, MAX_INDENT) * 0.75}em`;
  name.title = stacks.name(context.stack);
  name.setAttribute('aria-expanded', String(isOpen));
  name.dataset.stack = String(context.stack);
  const [running, runnable, blocked] = context.state_ns.map(ns => ns / totalNs);
  const calls = [(context.doubtful ? '~' : '') + formatCount(context.calls),
    ...[context.p50_ns, context.p99_ns, context.max_ns].map(formatTime)];
  return [name, formatTime(context.total_ns), bar(['running', running], ['runnable', runnable], ['blocked', blocked]),
    context.self_ns > 0 && formatTime(context.self_ns),
    ...calls.map(text => context.calls > 0 && el('span', context.doubtful ? 'hint' : '', text)),
    context.bins.length > 2 && distribution(context, false)];
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function latencyView(overview) {
  const [latency, stacks] = await Promise.all([load('latency'), loadStacks()]);
  if (latency.problem) return lacking('No calls can be inferred', `The reason: ${latency.problem}`, HOW_TO_RECORD);
  const hasOwnCode = latency.contexts.some(context => stacks.kind(context.stack) === FRAME_OWN);
  const frames = switcher('Frames', 'frames', FRAME_CHOICES, hasOwnCode ? 'own' : 'all');
  const search = searchBox(), holder = el('div', 'contexts');

  function update() {
    const all = visibleContexts(latency.contexts, stacks, frames.sync(), search.sync());
    const leastNs = all.map(row => row.context.total_ns).sort((a, b) => b - a)[MAX_LATENCY_ROWS] ?? 0;
    const rows = all.filter(row => row.context.total_ns >= leastNs);
    const widest = Math.max(1, ...rows.map(row => row.context.total_ns));
    const grid = table(['Function', '>Total', '', '>Self', '>Calls', '>Median', '>p99', '>Longest', 'Distribution'],
      rows.map(({ context, depth }) => contextCells(context, depth, stacks, widest)));
    const open = rows.findIndex(row => row.context.stack === routeNumber('context'));
    grid.tBodies[0].rows[open]?.after(contextDetail(rows[open].context));
    const focused = holder.querySelector('button:focus')?.getAttribute('data-stack');
    fill(holder, rows.length ? grid : hint('Nothing matches.'), rows.length < all.length
      && notice(`${counted(all.length - rows.length, 'context')} under ${formatTime(leastNs)} are hidden.`,
        ' Search finds them.'));
    [...holder.querySelectorAll('button')].find(name => name.dataset.stack === focused)?.focus();
  }

  return {
    update,
    element: el('div', '',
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
