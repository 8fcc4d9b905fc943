// A comparison in words: the headline and the ranked causes.
import { LEAST_CHANGE, isCause } from './comparison.js';
import { bar, el, hint, table } from './dom.js';
import { counted, formatChange, formatCount, formatShare, formatTime } from './format.js';

const MAX_THEMES = 5, MAX_DETAILED_CAUSES = 200, LEAST_THEME_SHARE = 0.05, NEARLY_ALL = 0.9;

/** @param {import('./comparison.js').Comparison} comparison */
function headlineOf({ fast, slow, total, change, differs }) {
  if (!differs)
    return `No real difference: a slow execution takes ${formatTime(slow.meanNs)} on average, against `
      + `${formatTime(fast.meanNs)} for a fast one. That is ${formatShare(change, 1)}, `
      + `${change < LEAST_CHANGE ? 'too little to act on' : 'which chance can explain'}.`;
  const isOne = slow.represented === 1;
  return `The ${counted(slow.represented, 'slow execution')} ${isOne ? 'takes' : 'take'} `
    + `${formatTime(Math.abs(total.deltaNs))} ${total.deltaNs > 0 ? 'longer' : 'less'}: ${formatTime(slow.meanNs)}`
    + `${isOne ? '' : ' on average'}, against ${formatTime(fast.meanNs)} for the `
    + `${counted(fast.represented, 'fast one')}.`;
}

/**
 * The words for the chain that adds most to a cause's difference.
 * @param {import('./comparison.js').Comparison} comparison
 * @param {import('./comparison.js').Score} cause
 */
function phraseOf({ fast, slow }, cause) {
  const { chains } = fast.executions.trees;
  let phrase = 0, mostNs = -Infinity;
  chains.cause.forEach((index, chain) => {
    const ns = Math.sign(cause.deltaNs) * (slow.chainMeansNs[chain] - fast.chainMeansNs[chain]);
    if (index === cause.index && ns > mostNs) [phrase, mostNs] = [chains.phrase[chain], ns];
  });
  return phrase;
}

/**
 * @param {import('./comparison.js').Comparison} comparison
 * @param {import('./comparison.js').Score} theme
 * @param {string[]} names
 */
function themeRow(comparison, theme, names) {
  const { causes, themeOf, callers, total, fast, slow } = comparison, grew = theme.deltaNs > 0;
  const parts = causes.filter(cause => themeOf[cause.index] === theme.index), main = parts[grew ? 0 : parts.length - 1];
  const phrase = names[phraseOf(comparison, main)], caller = callers[theme.index];
  const place = el('b', 'name', names[caller]);
  const [present, group, side] = grew ? [theme.slowPresent, slow, 'slow'] : [theme.fastPresent, fast, 'fast'];
  return el('div', 'cause',
    el('div', '', el('b', '', formatChange(theme.deltaNs)),
      bar([grew ? 'slow' : 'fast', Math.min(Math.abs(theme.deltaNs / total.deltaNs), 1)])),
    el('div', '',
      el('p', '', main.deltaNs / theme.deltaNs >= NEARLY_ALL ? `${phrase[0].toUpperCase()}${phrase.slice(1)}.`
        : [`Spread over ${counted(parts.length, 'similar place')}`, caller > 0 && ' under ', caller > 0 && place,
          `. The largest part, ${formatTime(Math.abs(main.deltaNs))}, is ${phrase}.`]),
      hint(`Seen in ${formatCount(present)} of ${counted(group.represented, `${side} execution`)}.`,
        theme.verdict === 'likely' && ' The evidence is too thin to rule out chance.')));
}

/** @param {import('./comparison.js').Comparison} comparison @param {string[]} names */
function scoreTable({ causes, fast }, names) {
  const { function: functionOf, thread } = fast.executions.trees.causes;
  const bySize = [...causes].sort((a, b) => Math.abs(b.deltaNs) - Math.abs(a.deltaNs));
  const largest = new Set(bySize.slice(0, MAX_DETAILED_CAUSES));
  const scores = causes.filter(score => largest.has(score));
  const headings = ['Function', 'Thread', '>Fast', '>Slow', '>Difference', '>z', '>p', 'Verdict'];
  const grid = table(headings, scores.map(score => [
    el('span', 'name', names[functionOf[score.index]]), names[thread[score.index]],
    formatTime(score.fastNs), formatTime(score.slowNs),
    el('data', { value: String(score.deltaNs) }, formatChange(score.deltaNs)),
    el('data', { value: String(score.z) }, score.z.toFixed(1)),
    el('data', { value: String(score.p) }, score.p < 0.001 ? '<0.001' : score.p.toFixed(3)), score.verdict,
  ]));
  return el('div', 'scroll', grid, causes.length > scores.length && hint(`The ${scores.length} largest differences.`));
}

/** @param {import('./comparison.js').Comparison} comparison @param {string[]} names */
export function causeList(comparison, names) {
  const { total, differs } = comparison, themes = comparison.themes.filter(isCause);
  const restNs = themes.reduce((ns, theme) => ns - theme.deltaNs, total.deltaNs);
  const large = themes.filter(theme => Math.abs(theme.deltaNs) >= LEAST_THEME_SHARE * Math.abs(total.deltaNs));
  const sides = [large.filter(theme => theme.deltaNs > 0), large.filter(theme => theme.deltaNs < 0).reverse()];
  const details = el('details', '', el('summary', '', 'All differences, with their statistics'));
  details.addEventListener('toggle', () => details.append(scoreTable(comparison, names)), { once: true });
  return [
    el('p', 'headline', headlineOf(comparison)),
    ...(total.deltaNs < 0 ? sides.reverse() : sides).flatMap(side => side.slice(0, MAX_THEMES))
      .map(theme => themeRow(comparison, theme, names)),
    differs && restNs / total.deltaNs >= 0.2
      && hint(`${formatTime(Math.abs(restNs))} is too scattered or too irregular to pin on one place.`),
    details,
  ];
}
