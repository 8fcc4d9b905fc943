// The answer for two groups. For those that whyslow chose, it is the command's own. For others it is only sums.
import { bar, choice, el, hint, link, scrollBox, table } from '../base/dom.js';
import { counted, formatChange, formatCount, formatTime } from '../base/format.js';
import { adjust, route, routeNumber } from '../base/route.js';

const LEADING_SUMS = 8, LISTED_SUMS = 200;

/** @param {number} ns */
function changeCell(ns) {
  return el('data', { value: String(ns) }, formatChange(ns));
}

/** @param {[name: string, fastNs: number, slowNs: number][]} rows */
function stateTable(rows) {
  return el('div', 'states',
    table(['On the critical path', '>Fast', '>Slow', '>Difference'], rows.map(([name, fastNs, slowNs]) =>
    [name, formatTime(fastNs), formatTime(slowNs), changeCell(slowNs - fastNs)])));
}

/** A table that is made when it is asked for. @param {string} title @param {() => Child[]} make */
function disclosure(title, make) {
  const isOpen = route().has('all'),
    toggle = choice(`${isOpen ? '▾' : '▸'} ${title}`, () => adjust({ all: isOpen ? null : 1 }), 'all');
  toggle.setAttribute('aria-expanded', String(isOpen));
  return el('div', 'disclosure', toggle, isOpen && scrollBox(title, make()));
}

/** @param {Comparison} comparison @param {number} index @param {string} noun */
function themeRow({ themes, delta_ns: totalNs, fast, slow }, index, noun) {
  const { delta_ns: ns, sentence, outline, example } = themes[index], isChosen = routeNumber('cause') === index + 1;
  const mark = choice('Mark in the flame graph', () => adjust({ cause: isChosen ? null : index + 1 }),
    `cause ${index}`);
  mark.setAttribute('aria-pressed', String(isChosen));
  return el('div', isChosen ? 'cause chosen' : 'cause',
    el('div', '', el('b', '', changeCell(ns)), bar([ns > 0 ? 'slow' : 'fast', Math.min(Math.abs(ns / totalNs), 1)])),
    el('div', '', el('p', 'sentence', sentence), hint(outline),
      el('div', 'links', example
        && link(`Example: ${noun} ${example.id}`, { view: 'timeline', fast, slow, cause: index + 1, path: example.id }),
        mark)));
}

/** @param {Comparison} comparison @param {string} noun */
export function toldAnswer(comparison, noun) {
  const { themes, scores } = comparison;
  /** @param {boolean} causes */
  const rows = causes => themes.flatMap((theme, i) => theme.is_cause === causes ? [themeRow(comparison, i, noun)] : []);
  const moved = rows(false);
  return [
    el('p', 'headline', comparison.headline), ...rows(true), comparison.remainder && el('p', '', comparison.remainder),
    moved.length > 0 && el('h3', '', 'Time that only moved'), ...moved,
    stateTable(comparison.states), hint(comparison.split, ' ', comparison.estimate),
    disclosure('The largest differences, with their statistics', () => [
      table(['Where', '>Fast', '>Slow', '>Difference', '>z', '>p', 'Verdict'], scores.map(score => [
        score.phrase, formatTime(score.fast_ns), formatTime(score.slow_ns), changeCell(score.delta_ns),
          score.z.toFixed(1),
        score.p < 0.001 ? '<0.001' : score.p.toFixed(3), score.verdict,
      ]))]),
  ];
}

/**
 * @param {import('./executions.js').Executions} executions
 * @param {Record<'fast' | 'slow', import('./executions.js').Group>} groups
 * @param {Sections['executions']['states']} states
 * @param {string} noun
 */
export function summedAnswer({ trees: { chains, causes }, names }, { fast, slow }, states, noun) {
  const [fastNs, slowNs] = [fast, slow].map(group => group.meansBy(chains.cause, causes.phrase.length));
  const [fastStateNs, slowStateNs] = [fast, slow].map(group => group.meansBy(chains.state, states.length));
  /** @param {number} cause */
  const size = cause => Math.abs(slowNs[cause] - fastNs[cause]);
  const places = [...fastNs.keys()].filter(cause => fastNs[cause] || slowNs[cause]).sort((a, b) => size(b) - size(a));
  /** @param {number} count */
  const sums = count => table(['Where', '>Fast', '>Slow', '>Difference'], places.slice(0, count).map(cause => [
    el('span', { 'data-function': names[causes.function[cause]], 'data-thread': names[causes.thread[cause]] },
      names[causes.phrase[cause]]),
    formatTime(fastNs[cause]), formatTime(slowNs[cause]), changeCell(slowNs[cause] - fastNs[cause]),
  ]));
  return [
    el('p', 'headline',
      `Sums for your groups: ${counted(slow.count, `slow ${noun}`)} of ${formatTime(slow.meanNs)} on average, `
      + `and ${formatCount(fast.count)} fast of ${formatTime(fast.meanNs)}.`),
    hint(`Each row is the mean time per ${noun} in one call path. These are sums alone: the command below joins like `
      + 'places into causes, and tells them from chance.'),
    el('div', 'sums', sums(LEADING_SUMS)),
    stateTable([
      ...states.flatMap(({ name }, i) => fastStateNs[i] || slowStateNs[i]
        ? [/** @type {[string, number, number]} */ ([name, fastStateNs[i], slowStateNs[i]])] : []),
      ['total', fast.meanNs, slow.meanNs]]),
    places.length > LEADING_SUMS
      && disclosure(`The ${Math.min(places.length, LISTED_SUMS)} largest differences`, () => [sums(LISTED_SUMS)]),
  ];
}
