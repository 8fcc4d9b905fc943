// The comparison of fast and slow executions.
import { load, loadStacks } from '../base/data.js';
import { button, card, command, el, fill, hint, notice, refill, scrollBox, switcher } from '../base/dom.js';
import { capitalized, formatCount, shellWord } from '../base/format.js';
import { navigate, routeNumber } from '../base/route.js';
import { summedAnswer, toldAnswer } from './answer.js';
import { groupChooser } from './chooser.js';
import { differentialGraph } from './differential.js';
import { Executions, GROUP_FAST, GROUP_SLOW, Group, comparisonFor, fieldOf } from './executions.js';
import { countedExecutions, lackingExecutions, slowestTable } from './executions_view.js';
import { FilterError, assignGroups, parseFilter } from './filters.js';
import { Histogram } from './histogram.js';

const NEGLIGIBLE_SHARE = 0.001;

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

/** @param {'fast' | 'slow'} side @param {string} title */
function filterBox(side, title) {
  const input = el('input', { type: 'text', name: side, spellcheck: 'false' });
  input.addEventListener('change', () => navigate({ [side]: input.value.trim(), cause: null }));
  return { input, element: el('label', 'grow', el('i', side), title, input) };
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function compareView(overview) {
  const section = await load('executions'), { noun } = overview;
  if (!section.count) return lackingExecutions(overview, section);
  const [trees, stacks] = await Promise.all([load('trees'), loadStacks()]);
  const executions = new Executions(section, trees, stacks.names);
  const graph = differentialGraph(stacks, trees.chains.stack, noun);
  const dragged = switcher('Dragging chooses', 'drag', { slow: 'Slow', fast: 'Fast' });
  const listed = switcher('Group', 'list', { slow: 'Slow', fast: 'Fast' });
  const choose = groupChooser(executions, dragged.sync);
  const histograms = metricsWorthShowing(executions).map(metric => new Histogram(metric, section.list.weight, choose));
  const boxes = [filterBox('fast', 'Fast'), filterBox('slow', 'Slow')];
  const answer = el('div', 'answer'), list = scrollBox('Members');
  const listCard = card('', el('div', 'toolbar', el('h2', '', 'The longest'), listed.element), list);
  list.classList.add('short', 'executions');

  /**
   * @param {string[]} texts The fast and the slow filter.
   * @param {number} told The index of their comparison, or -1.
   */
  function regroup(texts, told) {
    histograms.forEach(histogram => histogram.draw(new Uint8Array(executions.count), { fast: [], slow: [] }));
    if (told < 0 && !texts.some(Boolean)) {
      throw new FilterError(section.filtered_out
        ? `This part of the recording has too few ${noun}s to find the groups. Widen the window, or drag a group out.`
        : capitalized(section.problem ?? ''));
    }
    const [fast, slow] = texts.map(text => parseFilter(text, executions));
    const groupOf = told < 0 ? assignGroups(executions.count, fast, slow)
      : Uint8Array.from(section.list.groups, fields => fieldOf(fields, told));
    histograms.forEach(histogram => histogram.draw(groupOf, { fast, slow }));
    const groups =
      { fast: new Group(executions, groupOf, GROUP_FAST), slow: new Group(executions, groupOf, GROUP_SLOW) };
    if (told < 0 && !(groups.fast.count && groups.slow.count))
      throw new FilterError(`The ${groups.fast.count ? 'slow' : 'fast'} group is empty. Choose another range.`);
    return groups;
  }

  /** @type {ReturnType<typeof regroup> | FilterError} */
  let groups = new FilterError();
  let shownFilters = '';
  /** @param {URLSearchParams} fields */
  function update(fields) {
    const texts = boxes.map(({ input }) => input.value = fields.get(input.name)?.trim() ?? '');
    const told = comparisonFor(section, fields), comparison = section.comparisons[told],
      cause = routeNumber('cause') ?? 0;
    boxes.forEach(({ input }) => { input.placeholder = texts.some(Boolean) ? 'the rest' : 'found unaided'; });
    dragged.sync();
    try {
      if (shownFilters !== texts.join('\n')) groups = regroup(texts, told);
    } catch (error) {
      if (!(error instanceof FilterError)) throw error;
      groups = error;
    }
    shownFilters = texts.join('\n');
    graph.element.hidden = listCard.hidden = groups instanceof FilterError;
    const flags = texts.map((text, i) => text && ` --${boxes[i].input.name} ${shellWord(text)}`).join('');
    if (groups instanceof FilterError) {
      fill(answer, el('div', { role: 'alert' }, notice(groups.message)));
      return undefined;
    }
    refill(answer, comparison ? toldAnswer(comparison, noun) : summedAnswer(executions, groups, section.states, noun),
      command(`whyslow compare${overview.arguments}${flags}`));
    graph.draw(groups, comparison?.themes[cause - 1]
      ? trees.chains.themes.map(themes => Number(fieldOf(themes, told) === cause)) : null);
    fill(list, slowestTable(section.list, groups[listed.sync()].members, stacks.names, noun));
    return answer.querySelector('.chosen');
  }

  return {
    update,
    element: el('div', '',
      card('',
        el('div', 'toolbar', dragged.element, boxes.map(box => box.element),
          button('Reset', () => navigate({ fast: null, slow: null, zoom: null, callers: null, cause: null }))),
        el('div', 'histograms', histograms.map(histogram => histogram.element)),
        hint(countedExecutions(overview, section), '. Drag across a histogram to choose a group, and hold Shift to '
          + 'narrow it. Keys: arrows move, and Enter chooses all from there up.'),
        executions.count < section.count && notice('Aggregated to keep the page small: it holds '
          + `${formatCount(executions.count)} ${noun}s, the slowest and an even sample of the others. The histograms, `
          + 'the flame graph and the sums for your own groups are estimates from those.'),
        section.caveats.map(caveat => notice(caveat))),
      el('div', 'columns', el('div', '', card('', answer), listCard), graph.element)),
  };
}
