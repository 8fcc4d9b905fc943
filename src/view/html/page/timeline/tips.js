// What the tooltip says about the things on the timeline.
import { el, hint } from '../base/dom.js';
import { capitalized, formatMoment, formatTime } from '../base/format.js';
import { nameSpan } from '../base/names.js';
import { stackList } from '../base/tooltip.js';
import { PIECE_ESTIMATED, PIECE_MERGED, STATE_BLOCKED } from './scene.js';

/** @param {import('./scene.js').Scene} scene @param {number} stack @param {number} flags */
function stackWithDoubts(scene, stack, flags) {
  return !scene.overview.has_stacks ? [] : [
    flags & PIECE_MERGED ? hint('This is the stack of the longest of the merged stretches.') : null,
    flags & PIECE_ESTIMATED ? hint('No stack was taken here. This one comes from a like stretch.') : null,
    stackList(scene.stacks, stack),
  ];
}

/** @param {import('./scene.js').Tracks} tracks @param {number} piece */
function extentOf(tracks, piece) {
  const ns = tracks.duration[piece];
  return `${formatTime(ns)}, from ${formatMoment(tracks.start[piece], ns / 10)}`;
}

/** @param {import('./scene.js').Scene} scene @param {number} piece A blocked one. */
function wakerOf(scene, piece) {
  const { pieces, waits } = scene.data, lane = pieces.waker[piece] - 1;
  if (lane < 0) {
    const cause = scene.stacks.names[pieces.outsider[piece]] || scene.stacks.names[waits.end[pieces.wait[piece]]];
    return cause !== 'unknown' && el('p', '', `Woken by: ${cause}`);
  }
  const waking = scene.lanes.at(lane, scene.lanes.end(piece) - 1);
  const isKnown = waking >= 0 && scene.overview.has_stacks && !pieces.flags[waking];
  return el('p', '', `Woken by ${scene.laneTitle(lane)}`,
    isKnown && [', last seen in ', nameSpan(scene.stacks.culprit(pieces.stack[waking]))]);
}

/** @param {import('./scene.js').Scene} scene @param {number} lane */
export function laneTip(scene, lane) {
  const creator = scene.creatorTitle(lane), [startNs, endNs] = scene.lanes.extent(lane);
  return [el('p', '', el('b', '', scene.laneTitle(lane)), creator && `, started by ${creator}`,
    el('span', 'hint', `, alive for ${formatTime(endNs - startNs)}`))];
}

/** @param {import('./scene.js').Scene} scene @param {number} lane @param {number} piece */
export function pieceTip(scene, lane, piece) {
  const { pieces, waits } = scene.data, flags = pieces.flags[piece], isMerged = Boolean(flags & PIECE_MERGED);
  const blocked = scene.overview.has_schedule
    ? `Blocked, ${scene.stacks.names[waits.phrase[pieces.wait[piece]]]},` : 'Not sampled';
  const states = ['Running', 'Waiting for a CPU', blocked.replace(', waiting,', '')];
  return [
    ...laneTip(scene, lane),
    el('p', '', isMerged ? 'Merged stretches' : states[pieces.state[piece]], ` for ${extentOf(scene.lanes, piece)}`),
    isMerged && el('p', '', `${pieces.running[piece]}% running, ${pieces.runnable[piece]}% waiting for a CPU`),
    !isMerged && pieces.state[piece] === STATE_BLOCKED && wakerOf(scene, piece),
    ...stackWithDoubts(scene, pieces.stack[piece], flags),
  ];
}

/** @param {import('./scene.js').Scene} scene @param {number} segment */
export function segmentTip(scene, segment) {
  const { segments } = scene.data, lane = segments.lane[segment] - 1;
  return [
    el('b', '', `Critical path${lane < 0 ? '' : `, in ${scene.laneName(lane)}`}`),
    el('p', '', `${scene.executions.states[segments.state[segment]].name}: ${extentOf(scene.paths, segment)}`),
    ...stackWithDoubts(scene, segments.stack[segment], segments.flags[segment]),
  ];
}

/** @param {import('./scene.js').Scene} scene @param {number} index */
export function executionTip(scene, index) {
  const { id, duration, thread, name } = scene.executions.list;
  return [el('b', '', `${capitalized(scene.overview.noun)} #${id[index]} `, scene.stacks.names[name[index]]),
    el('p', '', `${formatTime(duration[index])} on ${scene.stacks.names[thread[index]]}`),
    hint('Click to draw its critical path.')];
}
