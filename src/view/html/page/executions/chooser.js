// What a drag across a histogram does to the two groups.
import { formatExactTime } from '../base/format.js';
import { adjust, navigate, route } from '../base/route.js';
import { GROUP_FAST, GROUP_SLOW, fieldOf } from './executions.js';
import { filterText, meetsAll, oppositeFilter, parseFilter } from './filters.js';

/**
 * The filter that stands for a group which was found unaided.
 * @param {import('./executions.js').Executions} executions
 * @param {string} side
 */
function unaidedFilter({ list, names }, side) {
  const members =
    [...list.id.keys()].filter(i => fieldOf(list.groups[i], 0) === (side === 'fast' ? GROUP_FAST : GROUP_SLOW));
  if (!members.length) return '';
  const durations = members.map(i => list.duration[i]), name = list.name[members[0]];
  const isOneKind = members.every(i => list.name[i] === name) && list.name.some(other => other !== name);
  return (side === 'fast' ? `duration<=${formatExactTime(durations.reduce((a, b) => Math.max(a, b)))}`
    : `duration>=${formatExactTime(durations.reduce((a, b) => Math.min(a, b)))}`)
      + (isOneKind ? `,name=${names[name]}` : '');
}

/**
 * A group's conditions, even if it is the rest or was found unaided. None if its filter cannot be read.
 * @param {import('./executions.js').Executions} executions
 * @param {URLSearchParams} fields
 * @param {string} side
 */
function conditionsOf(executions, fields, side) {
  const own = fields.get(side)?.trim(), other = fields.get(side === 'fast' ? 'slow' : 'fast')?.trim();
  try {
    return parseFilter(own
      || (other ? oppositeFilter(parseFilter(other, executions)) : unaidedFilter(executions, side)), executions);
  } catch {
    return [];
  }
}

/**
 * A drag replaces one group, or narrows it. The other keeps its members, unless they overlap: then it becomes the rest.
 * @param {import('./executions.js').Executions} executions
 * @param {() => string} draggedSide
 * @returns {import('./histogram.js').RangeChooser}
 */
export function groupChooser(executions, draggedSide) {
  let before = route();
  const indices = [...executions.list.id.keys()];
  return (filter, { begins, narrows }) => {
    if (begins) before = route();
    const side = draggedSide(), otherSide = side === 'fast' ? 'slow' : 'fast';
    const dragged = parseFilter(filter, executions), other = conditionsOf(executions, before, otherSide);
    const kept = (narrows ? conditionsOf(executions, before, side) : []).filter(({ metric, holds }) =>
      metric !== dragged[0].metric || indices.some(i => meetsAll(dragged, i) && !holds(i)));
    const own = [...kept, ...dragged], overlaps = indices.some(i => meetsAll(own, i) && meetsAll(other, i));
    (begins ? navigate
      : adjust)({ [side]: filterText(own), [otherSide]: overlaps ? null : filterText(other), cause: null });
  };
}
