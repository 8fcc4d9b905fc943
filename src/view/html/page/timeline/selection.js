// Which lanes are shown, and what is said of the chosen one.
import { choice, el, hint } from '../base/dom.js';
import { counted, formatMoment, formatTime } from '../base/format.js';
import { PIECE_MERGED, STATE_BLOCKED } from './scene.js';

/**
 * Every word must be in a name or the arguments. A number may also be the id of the thread or of its process.
 * @param {import('./scene.js').Scene} scene
 * @param {string} search In lower case.
 */
export function searchLanes({ data: { lanes }, stacks: { names } }, search) {
  const words = search.split(/\s+/).filter(Boolean);
  return [...lanes.tid.keys()].filter(lane => words.every(word => {
    const text = [lanes.name, lanes.former, lanes.command].map(column => names[column[lane]]).join(' ').toLowerCase();
    return /^\d+$/.test(word)
      ? [lanes.pid[lane], lanes.tid[lane]].includes(Number(word)) || text.split(/\D+/).includes(word)
      : text.includes(word);
  }));
}

/** @param {import('./scene.js').Scene} scene @param {number} lane @param {(piece: number) => boolean} test */
function hasPiece(scene, lane, test) {
  const { first, end } = scene.lanes.between(lane, scene.fromNs, scene.toNs);
  for (let piece = first; piece < end; piece++) if (test(piece)) return true;
  return false;
}

/**
 * The lanes that have marked pieces in the window, and those for which these waited.
 * @param {import('./scene.js').Scene} scene
 * @param {(piece: number) => boolean} isMarked
 */
function markedLanes(scene, isMarked) {
  const found = new Set();
  for (let lane = 0; lane < scene.laneCount; lane++) {
    const { first, end } = scene.lanes.between(lane, scene.fromNs, scene.toNs);
    for (let piece = first; piece < end; piece++)
      if (isMarked(piece)) found.add(lane).add(scene.data.pieces.waker[piece] - 1);
  }
  return found;
}

/**
 * Of the candidates, those with something in the window. A thread that only waits for work has nothing, unless it was
 * searched for, lies on the critical path, or no other has more.
 * @param {import('./scene.js').Scene} scene
 * @param {number[]} candidates
 * @param {boolean} wasSearched
 */
export function lanesInWindow(scene, candidates, wasSearched) {
  const { pieces, waits, segments } = scene.data, alive = candidates.filter(lane => hasPiece(scene, lane, () => true));
  if (wasSearched) return alive;
  const { first, end } = scene.path < 0
    ? { first: 0, end: 0 } : scene.paths.between(scene.path, scene.fromNs, scene.toNs);
  const onPath = new Set(segments.lane.slice(first, end)),
    marked = scene.isMarked && markedLanes(scene, scene.isMarked);
  /** @param {number} piece */
  const isAtWork = piece =>
    pieces.state[piece] !== STATE_BLOCKED
      || Boolean(pieces.flags[piece] & PIECE_MERGED || waits.stalls[pieces.wait[piece]]);
  const busy = alive.filter(lane => onPath.has(lane + 1)
    || (marked ? marked.has(lane) : hasPiece(scene, lane, isAtWork)));
  return busy.length ? busy : alive;
}

/** From the first marked piece to the last, or null. @param {import('./scene.js').Scene} scene */
export function markedExtent({ lanes, isMarked }) {
  let fromNs = Infinity, toNs = 0;
  for (let piece = 0; isMarked && piece < lanes.start.length; piece++) {
    if (!isMarked(piece)) continue;
    fromNs = Math.min(fromNs, lanes.start[piece]);
    toNs = Math.max(toNs, lanes.end(piece));
  }
  return toNs ? [fromNs, toNs] : null;
}

/** @param {import('./scene.js').Scene} scene @param {import('./input.js').TimelineInput} input */
export function selectedThread(scene, input) {
  const { selected: lane, data: { lanes } } = scene;
  if (lane < 0) return hint('Click a lane, or use the arrow keys, to see its command and who started it.');
  const [startNs, endNs] = scene.lanes.extent(lane), creator = scene.creatorTitle(lane),
    former = scene.stacks.names[lanes.former[lane]];
  const started = lanes.creator.filter(other => other === lane + 1).length;
  return [
    el('p', '', el('b', 'title', scene.laneTitle(lane)),
      lanes.pid[lane] !== lanes.tid[lane] && ` of process ${lanes.pid[lane]}`,
      former && ` (earlier ${former})`,
      creator ? [', started by ',
        el('span', 'creator', lanes.creator[lane] ? choice(creator, () => input.selectCreator(), 'creator') : creator)]
        : ', whose start the trace does not show',
      '. ', choice(`Alive for ${formatTime(endNs - startNs)}`, () => input.showLife(lane), 'life'),
      ` from ${formatMoment(startNs, (endNs - startNs) / 10 + 1)}: ${formatTime(lanes.running[lane])} running`,
      scene.overview.has_schedule
        && `, ${formatTime(lanes.runnable[lane])} waiting for a CPU, ${formatTime(lanes.blocked[lane])} blocked`,
      '.', started > 0 && ` It started ${counted(started, 'other')}.`),
    scene.laneCommand(lane) && el('code', { class: 'hint', tabindex: '0' }, scene.laneCommand(lane)),
  ];
}
