// Filters on executions, spelled as `whyslow compare --fast` and `--slow` take them.
import { GROUP_FAST, GROUP_SLOW } from './executions.js';
import { TIME_UNITS, formatExactTime } from './format.js';

/** @typedef {{metric: import('./executions.js').Metric, holds: (value: number) => boolean, text: string}} Condition */

export class FilterError extends Error {}

/** @param {import('./executions.js').Metric} metric @param {number} value */
export function filterValue(metric, value) {
  return metric.isTime ? formatExactTime(value) : String(value);
}

/** @param {string} text @param {import('./executions.js').Metric[]} metrics @returns {Condition} */
function parseCondition(text, metrics) {
  const [, key, operator, digits, unit] =
    /^([a-z_.]+)\s*(<=|>=|==|!=|<|>|=)\s*(\d+(?:\.\d+)?)\s*([a-z]*)$/.exec(text) ?? [];
  const metric = metrics.find(candidate => candidate.key === key), number = Number(digits);
  const size = metric?.isTime && (unit || number) ? TIME_UNITS.find(([name]) => name === unit)?.[1] : unit ? 0 : 1;
  if (!metric || !size)
    throw new FilterError(`The page cannot read '${text}'. Write conditions like duration>10ms or switches>=2, parted `
      + `by commas. Its metrics are ${metrics.map(known => known.key).join(', ')}; the command has more.`);
  const limit = metric.isTime ? Math.round(number * size) : number, isUnequal = operator === '!=';
  const [below, above, equal] = [isUnequal || operator[0] === '<', isUnequal || operator[0] === '>',
    !isUnequal && operator.includes('=')];
  return { metric, text, holds: value => value < limit ? below : value > limit ? above : equal };
}

/** @param {string} text @param {import('./executions.js').Metric[]} metrics */
export function parseFilter(text, metrics) {
  return text.trim() ? text.split(',').map(part => parseCondition(part.trim(), metrics)) : [];
}

/** @param {Condition[]} conditions @param {number} index */
export function meetsAll(conditions, index) {
  return conditions.every(({ metric, holds }) => holds(metric.values[index]));
}

/**
 * The group of each execution. As with the command, a group without a filter is the rest, and with no filter at all
 * the groups are those found unaided.
 * @param {import('./executions.js').Executions} executions
 * @param {Condition[]} fast
 * @param {Condition[]} slow
 */
export function assignGroups(executions, fast, slow) {
  if (!fast.length && !slow.length) return Uint8Array.from(executions.list.group);
  return new Uint8Array(executions.count).map((_, i) => {
    const isFast = fast.length ? meetsAll(fast, i) : !meetsAll(slow, i);
    const isSlow = slow.length ? meetsAll(slow, i) : !isFast;
    if (isFast && isSlow) throw new FilterError('Some executions match both filters. Make them exclude each other.');
    return isFast ? GROUP_FAST : isSlow ? GROUP_SLOW : 0;
  });
}
