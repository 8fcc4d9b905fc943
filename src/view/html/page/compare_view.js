// The comparison of fast and slow executions.
import { causeList } from './causes.js';
import { compareGroups } from './comparison.js';
import { load, loadStacks } from './data.js';
import { differentialGraph } from './differential.js';
import { button, card, command, el, fill, hint, lacking, link, notice, switcher, table } from './dom.js';
import { Executions, GROUP_FAST, GROUP_SLOW, Group } from './executions.js';
import { FilterError, assignGroups, meetsAll, parseFilter } from './filters.js';
import { counted, formatCount, formatExactTime, formatTime } from './format.js';
import { Histogram } from './histogram.js';
import { adjust, navigate, route } from './route.js';

const LISTED_EXECUTIONS = 100, NEGLIGIBLE_SHARE = 0.001;

/** Metrics that never vary, or that only repeat another, would be clutter. @param {Executions} executions */
function metricsWorthShowing({ metrics, list }) {
  const totalNs = list.duration.reduce((sum, ns) => sum + ns, 0);
  /** @param {ArrayLike<number>} values @param {(index: number) => number} other */
  const distance = (values, other) => list.id.reduce((sum, _, i) => sum + Math.abs(values[i] - other(i)), 0);
  return metrics.filter(({ key, title, isTime, values }) => {
    if (key === 'duration' || key === 'start' || !title) return Boolean(title);
    const twin = metrics.find(other => key === `path.${other.key}`), least = isTime ? NEGLIGIBLE_SHARE * totalNs : 0;
    return distance(values, () => values[0]) > least && (!twin || distance(values, i => twin.values[i]) > least);
  });
}

/** The filter that stands for a group which was found unaided. @param {Executions} executions @param {string} side */
function unaidedFilter({ list }, side) {
  const durations = list.duration.filter((_, i) => list.group[i] === (side === 'fast' ? GROUP_FAST : GROUP_SLOW));
  if (!durations.length) return '';
  return side === 'fast' ? `duration<=${formatExactTime(durations.reduce((a, b) => Math.max(a, b)))}`
    : `duration>=${formatExactTime(durations.reduce((a, b) => Math.min(a, b)))}`;
}

/**
 * Returns what a drag calls. The other group stays, unless it would overlap: then it becomes the rest.
 * @param {Executions} executions
 * @param {() => string} draggedSide
 * @returns {(filter: string, event: PointerEvent) => void}
 */
function groupChooser(executions, draggedSide) {
  let before = route();
  /** @param {string} text */
  const conditionsOf = text => {
    try {
      return parseFilter(text, executions.metrics);
    } catch {
      return [];
    }
  };
  return (filter, event) => {
    const begins = event.type === 'pointerdown';
    if (begins) before = route();
    const side = draggedSide(), otherSide = side === 'fast' ? 'slow' : 'fast';
    const isUnaided = !before.get('fast') && !before.get('slow');
    /** @param {string} name */
    const earlier = name => conditionsOf(isUnaided ? unaidedFilter(executions, name) : before.get(name) ?? '');
    const dragged = conditionsOf(filter), other = earlier(otherSide);
    const kept = event.shiftKey ? earlier(side).filter(({ metric }) => metric !== dragged[0].metric) : [];
    const own = [...kept, ...dragged];
    const overlaps = executions.list.id.some((_, i) => meetsAll(own, i) && meetsAll(other, i));
    const [ownText, otherText] = [own, other].map(conditions => conditions.map(({ text }) => text).join(','));
    (begins ? navigate : adjust)({ [side]: ownText, [otherSide]: overlaps ? null : otherText });
  };
}

/** @param {'fast' | 'slow'} side @param {string} title */
function filterBox(side, title) {
  const input = el('input', { type: 'text', name: side, spellcheck: 'false' });
  input.addEventListener('change', () => navigate({ [side]: input.value.trim() }));
  return { input, element: el('label', 'grow', el('i', side), title, input) };
}

/** @param {Group} group @param {string[]} names */
function executionTable({ members, represented, executions: { list } }, names) {
  const slowest = [...members].sort((a, b) => list.duration[b] - list.duration[a] || a - b).slice(0, LISTED_EXECUTIONS);
  return [
    el('div', 'scroll short', table(['Execution', 'Thread', '>Start', '>Duration'], slowest.map(i => [
      [link(`#${list.id[i]}`, { view: 'timeline', path: list.id[i] }), list.lost[i] > 0 && ' (lost events)'],
      names[list.thread[i]], formatTime(list.start[i]), formatTime(list.duration[i]),
    ]))),
    hint(represented > slowest.length && `The ${slowest.length} longest of ${formatCount(represented)}. `,
      'Each links to its critical path.'),
  ];
}

/** @param {Sections['executions']} section */
function lackingExecutions({ caveats }) {
  return lacking('This trace has no finished executions',
    `${caveats.join(' ')} To see why some requests, frames or jobs are slower than others, name the function that `
    + 'handles one, or the points where one begins and ends:',
    'sudo whyslow record --execution FUNCTION -- PROGRAM', 'sudo whyslow record --begin POINT --end POINT -- PROGRAM');
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function compareView(overview) {
  const section = await load('executions');
  if (!section.count) return lackingExecutions(section);
  const [trees, stacks] = await Promise.all([load('trees'), loadStacks()]);
  const executions = new Executions(section, trees), graph = differentialGraph(stacks, trees.chains.stack);
  const dragged = switcher('Dragging chooses', 'drag', { slow: 'Slow', fast: 'Fast' });
  const listed = switcher('Group', 'list', { slow: 'Slow', fast: 'Fast' });
  const choose = groupChooser(executions, dragged.sync);
  const histograms = metricsWorthShowing(executions).map(metric => new Histogram(metric, section.list.weight, choose));
  const boxes = [filterBox('fast', 'Fast'), filterBox('slow', 'Slow')];
  const answer = el('div', { class: 'answer', 'aria-live': 'polite' }), list = el('div', 'executions');
  const listCard = card('', el('div', 'toolbar', el('h2', '', 'Executions'), listed.element), list);

  /** @param {string[]} texts The fast and the slow filter. */
  function regroup(texts) {
    const [fast, slow] = texts.map(text => parseFilter(text, executions.metrics));
    const groupOf = assignGroups(executions, fast, slow), isUnaided = !fast.length && !slow.length;
    histograms.forEach(histogram => histogram.draw(groupOf, { fast, slow }));
    const groups = [GROUP_FAST, GROUP_SLOW].map(wanted => new Group(executions, groupOf, wanted));
    if (groups.some(group => !group.count))
      throw new FilterError(isUnaided ? 'These are too few executions to find the groups unaided. Drag one out.'
        : `The ${groups[0].count ? 'slow' : 'fast'} group is empty. Choose another range.`);
    const result = compareGroups(groups[0], groups[1]);
    const flags = texts.map((text, i) => text && ` --${boxes[i].input.name} '${text}'`).join('');
    fill(answer, causeList(result, stacks.names), isUnaided && hint(section.split),
      command(`whyslow compare${overview.arguments}${flags}`));
    return result;
  }

  /** @type {import('./comparison.js').Comparison | null} */
  let comparison = null;
  let shownFilters = '';
  /** @param {URLSearchParams} fields */
  function update(fields) {
    const texts = boxes.map(({ input }) => input.value = fields.get(input.name)?.trim() ?? '');
    boxes.forEach(({ input }) => { input.placeholder = texts.some(Boolean) ? 'the rest' : 'found unaided'; });
    try {
      if (shownFilters !== texts.join('\n')) comparison = regroup(texts);
    } catch (error) {
      if (!(error instanceof FilterError)) throw error;
      comparison = null;
      fill(answer, notice(error.message));
    }
    shownFilters = texts.join('\n');
    dragged.sync();
    graph.element.hidden = listCard.hidden = !comparison;
    if (!comparison) return;
    graph.draw(comparison);
    fill(list, executionTable(comparison[listed.sync()], stacks.names));
  }

  histograms.forEach(histogram => histogram.draw(new Uint8Array(executions.count), {}));
  return {
    update,
    element: el('div', '',
      card('',
        el('div', 'toolbar', dragged.element, boxes.map(box => box.element),
          button('Reset', () => navigate({ fast: null, slow: null, zoom: null }))),
        el('div', 'histograms', histograms.map(histogram => histogram.element)),
        hint(counted(section.count, 'execution'), section.definition && ` (${section.definition})`,
          '. Drag across a histogram to choose a group; hold Shift to narrow it by a second metric.'),
        executions.count < section.count && notice('Aggregated to keep the page small: it holds '
          + `${formatCount(executions.count)} executions, the slowest and an even sample of the others. Figures `
          + 'here are estimates from those. The command below gives exact ones.'),
        section.caveats.map(caveat => notice(caveat))),
      el('div', 'columns', el('div', '', card('', answer), listCard), graph.element)),
  };
}
