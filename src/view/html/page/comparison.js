// Scores the causes for any two groups, as analysis/compare.c and compare_statistics.c do for the command.
// The page needs its own copy to follow a drag. A browser test holds the two to the same figures and verdicts.
import { findThemes } from './themes.js';

/** @typedef {{sum: number, squares: number, present: number}} Moments */
/** @typedef {import('./executions.js').Group} Side */
/** @typedef {ReturnType<typeof differenceOf> & {index: number, verdict: string}} Score */
/** @typedef {ReturnType<typeof compareGroups>} Comparison */

const SIGNIFICANCE = 0.05, LARGE_CHANGE = 0.2, DEVIATION_FLOOR = 0.01, ASSUMED_SPREAD = 0.02;
export const LEAST_CHANGE = 0.05;

/** @param {Moments} a @param {Side} fast @param {Moments} b @param {Side} slow @param {number} resolutionNs */
export function differenceOf(a, fast, b, slow, resolutionNs) {
  /** @param {Moments} moments @param {Side} group */
  const deviations = ({ sum, squares }, group) => Math.max(squares - sum * sum / group.count, 0);
  /** @param {number} meanNs @param {Side} group */
  const sampling = (meanNs, group) =>
    resolutionNs * meanNs * Math.max(1 - meanNs / Math.max(group.meanNs, 1), 0) / group.count;

  const fastNs = a.sum / fast.count, slowNs = b.sum / slow.count, deltaNs = slowNs - fastNs;
  const floorNs = DEVIATION_FLOOR * Math.max(fast.meanNs, 1), freedom = fast.count + slow.count - 2;
  const fromSampling = sampling(fastNs, fast) + sampling(slowNs, slow);
  const pooled = freedom ? (deviations(a, fast) + deviations(b, slow)) / freedom
    : (ASSUMED_SPREAD * Math.max(fastNs, slowNs)) ** 2;
  const variance = Math.max(pooled, floorNs ** 2) * (1 / fast.count + 1 / slow.count);
  const tSquared = deltaNs ** 2 / Math.max(variance, fromSampling);
  return {
    fastNs, slowNs, deltaNs, fastPresent: a.present, slowPresent: b.present,
    z: deltaNs / Math.max(Math.sqrt(deviations(a, fast) / fast.count), floorNs),
    p: freedom ? (1 + tSquared / freedom) ** (-freedom / 2) : Math.exp(-tSquared / 2),
    samplingErrorNs: Math.sqrt(fromSampling),
  };
}

/**
 * @param {Side} fast
 * @param {Side} slow
 * @param {number[]} classOf By chain: its cause, or its theme.
 * @param {number} classes
 * @returns {Score[]}
 */
function scoreAll(fast, slow, classOf, classes) {
  const { chains, sample_period_ns: periodNs } = fast.executions.trees;
  const leastEffectNs = Math.max(0.02 * Math.abs(slow.meanNs - fast.meanNs), 0.01 * fast.meanNs);
  const totalNs = new Float64Array(classes), uncertainNs = new Float64Array(classes);
  classOf.forEach((index, chain) => {
    if (!fast.chainMeansNs[chain] && !slow.chainMeansNs[chain]) return;
    totalNs[index] += chains.ns[chain];
    uncertainNs[index] += chains.uncertain_ns[chain] * periodNs;
  });
  const a = fast.momentsBy(classOf, classes), b = slow.momentsBy(classOf, classes), indices = [...totalNs.keys()];
  const smaller = Math.min(fast.count, slow.count);
  const tests = indices.filter(index => (a(index).sum + b(index).sum) / smaller >= leastEffectNs).length;
  return indices.map(index => {
    const difference = differenceOf(a(index), fast, b(index), slow, uncertainNs[index] / Math.max(totalNs[index], 1));
    const p = Math.min(difference.p * Math.max(tests, 1), 1);
    const isReal = p < SIGNIFICANCE && Math.abs(difference.deltaNs) >= leastEffectNs;
    return Object.assign(difference, { p, index, verdict: isReal ? 'real' : 'noise' });
  });
}

/** @param {Side} fast @param {Side} slow */
function compareTotals(fast, slow) {
  const oneClass = new Uint8Array(fast.chainMeansNs.length);
  const total = differenceOf(fast.momentsBy(oneClass, 1)(0), fast, slow.momentsBy(oneClass, 1)(0), slow, 0);
  const change = Math.abs(total.deltaNs / Math.max(total.fastNs, 1));
  return { total, change, differs: change >= LARGE_CHANGE || (change >= LEAST_CHANGE && total.p < SIGNIFICANCE) };
}

/** @param {Score} theme @param {ReturnType<typeof compareTotals>} totals */
function judgeTheme(theme, { total, change, differs }) {
  if (theme.verdict === 'real') return differs ? 'real' : 'moved';
  const isMeasured = Math.abs(theme.deltaNs) > 2 * theme.samplingErrorNs;
  return change >= LARGE_CHANGE && theme.deltaNs / (total.deltaNs || 1) >= 0.5 && isMeasured ? 'likely' : 'noise';
}

/** @param {Score} score */
export function isCause(score) {
  return score.verdict === 'real' || score.verdict === 'likely';
}

/** The causes and themes come by falling difference. @param {Side} fast @param {Side} slow Neither may be empty. */
export function compareGroups(fast, slow) {
  const { trees } = fast.executions, causeOf = trees.chains.cause, count = trees.causes.key.length;
  const everyCause = scoreAll(fast, slow, causeOf, count);
  const causes = everyCause.filter(score => score.fastPresent + score.slowPresent);
  const smallNs = 0.1 * Math.max(Math.abs(slow.meanNs - fast.meanNs), LARGE_CHANGE * fast.meanNs);
  const { themeOf, callers } = findThemes(trees, causes.map(score => score.index),
    Float64Array.from(everyCause, score => score.deltaNs), smallNs);
  const themes = scoreAll(fast, slow, causeOf.map(cause => themeOf[cause]), callers.length);

  const totals = compareTotals(fast, slow);
  for (const cause of causes) {
    const theme = themes[themeOf[cause.index]], ratio = theme.deltaNs / cause.deltaNs;
    if (cause.verdict === 'real' && ratio > 0.5 && ratio < 2) theme.verdict = 'real';
  }
  for (const theme of themes) theme.verdict = judgeTheme(theme, totals);
  for (const cause of causes) cause.verdict = themes[themeOf[cause.index]].verdict;
  for (const scores of [causes, themes]) scores.sort((a, b) => b.deltaNs - a.deltaNs || a.index - b.index);
  return { fast, slow, ...totals, causes, themes, themeOf, callers };
}
