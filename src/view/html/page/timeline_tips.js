// What the tooltip says about the things on the timeline.
import { el, hint } from './dom.js';
import { formatMoment, formatTime } from './format.js';
import { PIECE_ESTIMATED, PIECE_MERGED, STATE_BLOCKED } from './lanes.js';
import { stackList } from './tooltip.js';

/** @param {import('./lanes.js').Scene} scene @param {number} stack @param {number} flags */
function stackWithDoubts(scene, stack, flags) {
  return !scene.overview.has_stacks ? [] : [
    flags & PIECE_MERGED ? hint('This is the stack of the longest of the merged stretches.') : null,
    flags & PIECE_ESTIMATED ? hint('No stack was taken here. This one comes from a like stretch.') : null,
    stackList(scene.stacks, stack),
  ];
}

/** @param {import('./lanes.js').Tracks} tracks @param {number} piece */
function extentOf(tracks, piece) {
  const ns = tracks.duration[piece];
  return `${formatTime(ns)}, from ${formatMoment(tracks.start[piece], ns / 10)}`;
}

/** @param {import('./lanes.js').Scene} scene @param {number} piece A blocked one. */
function wakerOf(scene, piece) {
  const { pieces, lanes, waits } = scene.data, lane = pieces.waker[piece] - 1;
  if (lane < 0) {
    const cause = scene.stacks.names[pieces.outsider[piece]] || waits[pieces.wait[piece]];
    return cause !== 'unknown' && el('p', '', `Woken by: ${cause}`);
  }
  const waking = scene.lanes.at(lane, scene.lanes.end(piece) - 1);
  const isKnown = waking >= 0 && scene.overview.has_stacks && !pieces.flags[waking];
  return el('p', '', `Woken by ${scene.laneName(lane)} ${lanes.tid[lane]}`,
    isKnown && [', last seen in ', el('span', 'name', scene.stacks.culprit(pieces.stack[waking]))]);
}

/** @param {import('./lanes.js').Scene} scene @param {number} lane @param {number} piece */
export function pieceTip(scene, lane, piece) {
  const { pieces, lanes } = scene.data, flags = pieces.flags[piece], isMerged = Boolean(flags & PIECE_MERGED);
  const states = ['Running', 'Waiting for a CPU', scene.overview.has_schedule ? 'Blocked' : 'Not sampled'];
  return [
    el('b', '', `${scene.laneName(lane)} ${lanes.tid[lane]}`),
    el('p', '', isMerged ? 'Merged stretches' : states[pieces.state[piece]], ` for ${extentOf(scene.lanes, piece)}`),
    isMerged && el('p', '', `${pieces.running[piece]}% running, ${pieces.runnable[piece]}% waiting for a CPU`),
    !isMerged && pieces.state[piece] === STATE_BLOCKED && wakerOf(scene, piece),
    ...stackWithDoubts(scene, pieces.stack[piece], flags),
  ];
}

/** @param {import('./lanes.js').Scene} scene @param {number} segment */
export function segmentTip(scene, segment) {
  const { segments } = scene.data, lane = segments.lane[segment] - 1;
  return [
    el('b', '', `Critical path${lane < 0 ? '' : `, in ${scene.laneName(lane)}`}`),
    el('p', '', `${scene.executions.states[segments.state[segment]].name}: ${extentOf(scene.paths, segment)}`),
    ...stackWithDoubts(scene, segments.stack[segment], segments.flags[segment]),
  ];
}

/** @param {import('./lanes.js').Scene} scene @param {number} index */
export function executionTip(scene, index) {
  const { id, duration, thread } = scene.executions.list;
  return [el('b', '', `Execution #${id[index]}`),
    el('p', '', `${formatTime(duration[index])} on ${scene.stacks.names[thread[index]]}`),
    hint('Click to draw its critical path.')];
}
