// Filters on executions, spelled as `whyslow compare --fast` and `--slow` take them.
import { TIME_UNITS, formatExactTime } from '../base/format.js';
import { GROUP_FAST, GROUP_SLOW } from './executions.js';

/**
 * @typedef {object} Condition
 * @property {string} text
 * @property {(index: number) => boolean} holds For an execution.
 * @property {import('./executions.js').Metric} [metric] With `admits`, if it compares a metric with a fixed number.
 * @property {(value: number) => boolean} [admits]
 */
/** @typedef {import('./executions.js').Executions} Filtered */

export class FilterError extends Error {}

const FILTER_UNITS = new Map([...TIME_UNITS, ['µs', 1e3], ['m', 6e10], ['min', 6e10], ['h', 3.6e12]]);
const JOINT = /^\s*(?:,|&&|and\s)\s*/;
// Names hold commas too, so one parts conditions only before another's beginning.
const BEFORE_CONDITION =
  /\s*(?:,|&&|\sand\s)\s*(?=under:|(?:name|thread)!?=|[a-z_.]*\s*[<>=!]+[^<>=,()?]+(?:,|&&|\sand\s|$))/;
/** @type {Record<string, string>} */
const OPPOSITES = { '<': '>=', '>=': '<', '>': '<=', '<=': '>' };

/** @param {import('./executions.js').Metric} metric @param {number} value */
export function filterValue(metric, value) {
  return metric.isTime ? formatExactTime(value) : String(value);
}

/**
 * By name of request, as a percentile is that of an execution's own kind.
 * @param {Filtered} executions
 * @param {ArrayLike<number>} values
 * @param {number} percent
 */
function percentiles({ list }, values, percent) {
  /** @type {Map<number, number>} */
  const counts = new Map(), limits = new Map(), passed = new Map();
  list.name.forEach((name, i) => counts.set(name, (counts.get(name) ?? 0) + list.weight[i]));
  for (const i of [...list.id.keys()].sort((a, b) => values[a] - values[b])) {
    const name = list.name[i], before = passed.get(name) ?? 0;
    if (!before || before < (counts.get(name) ?? 0) * percent / 100 - 1e-9) limits.set(name, values[i]);
    passed.set(name, before + list.weight[i]);
  }
  return limits;
}

/** @param {string} text @param {Filtered} executions @returns {Condition | null} */
function parseNameCondition(text, { list, names }) {
  const [, key, operator, glob] = /^(name|thread)\s*(==|!=|=)\s*(\S.*)$/.exec(text) ?? [];
  if (!key) return null;
  const pattern =
    new RegExp(`^${glob.replace(/[$()+.[\\\]^{|}]/g, '\\$&').replace(/\*+/g, '.*').replaceAll('?', '.')}$`, 'su');
  const column = key === 'name' ? list.name : list.thread;
  const matching = new Set([...new Set(column)].filter(name => pattern.test(names[name])));
  return { text, holds: index => matching.has(column[index]) !== (operator === '!=') };
}

/** @param {string} text @param {Filtered} executions @returns {Condition} */
function parseNumberCondition(text, executions) {
  const [, key, operator, percentile, digits, unit] =
    /^([a-z_.]*)\s*(<=|>=|==|!=|<|>|=)\s*(p?)((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-zµ]*)$/.exec(text) ?? [];
  const { metrics, list } = executions, number = Number(digits);
  const metric = metrics.find(known => known.key === (key === '' ? 'duration' : key))
    ?? metrics.find(known => `path.${known.key}` === key && known.title.startsWith('Critical'));
  const isTime = metric?.isTime && !percentile,
    size = isTime && (unit || number) ? FILTER_UNITS.get(unit) : Number(!unit);
  if (!metric || !size || (percentile && number > 100))
    throw new FilterError(`The page cannot read '${text}'. Write conditions like >10ms, disk>0 or switches>=p90, `
      + `parted by commas. Its metrics are ${metrics.map(known => known.key).join(', ')}, thread and name. The `
      + 'command also has under:.');
  const isUnequal = operator === '!=', { values } = metric;
  /** @param {number} value @param {number} limit */
  const compare = (value, limit) => value === limit ? !isUnequal && operator.includes('=')
    : isUnequal || operator[0] === (value < limit ? '<' : '>');
  if (percentile) {
    const limits = percentiles(executions, values, number);
    return { text, holds: index => compare(values[index], limits.get(list.name[index])) };
  }
  const limit = isTime ? Math.round(number * size) : number;
  return { text, metric, admits: value => compare(value, limit), holds: index => compare(values[index], limit) };
}

/** The index just past the bracket that closes the "not(" with which the text begins. @param {string} text */
function endOfExclusion(text) {
  for (let at = 3, depth = 0; at < text.length; at++)
    if (!(depth += Number(text[at] === '(') - Number(text[at] === ')'))) return at + 1;
  throw new FilterError(`'${text}' lacks a closing bracket.`);
}

/** @param {string} text @param {Filtered} executions @returns {Condition[]} */
export function parseFilter(text, executions) {
  text = text.trim();
  if (!text) return [];
  if (!text.startsWith('not('))
    return text.split(BEFORE_CONDITION)
      .map(part => parseNameCondition(part, executions) ?? parseNumberCondition(part, executions));
  const end = endOfExclusion(text), excluded = parseFilter(text.slice(4, end - 1), executions);
  return [{ text: text.slice(0, end), holds: index => !meetsAll(excluded, index) },
    ...parseFilter(text.slice(end).replace(JOINT, ''), executions)];
}

/** @param {Condition[]} conditions */
export function filterText(conditions) {
  return conditions.map(({ text }) => text).join(',');
}

/** The filter for all other executions. @param {Condition[]} conditions */
export function oppositeFilter(conditions) {
  const text = filterText(conditions),
    operator = conditions.length === 1 && conditions[0].metric && /[<>]=?/.exec(text)?.[0];
  return operator ? text.replace(operator, OPPOSITES[operator]) : `not(${text})`;
}

/** @param {Condition[]} conditions @param {number} index */
export function meetsAll(conditions, index) {
  return conditions.every(({ holds }) => holds(index));
}

/**
 * The group of each execution. As with the command, a group without a filter is the rest.
 * @param {number} count
 * @param {Condition[]} fast
 * @param {Condition[]} slow
 */
export function assignGroups(count, fast, slow) {
  return new Uint8Array(count).map((_, i) => {
    const isFast = fast.length ? meetsAll(fast, i) : !meetsAll(slow, i);
    const isSlow = slow.length ? meetsAll(slow, i) : !isFast;
    if (isFast && isSlow) throw new FilterError('Some executions match both filters. Make them exclude each other.');
    return isFast ? GROUP_FAST : isSlow ? GROUP_SLOW : 0;
  });
}
