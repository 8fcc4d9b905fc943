// Paints the timeline on a canvas.
import { capitalized, clamp, formatMoment, roundStep } from '../base/format.js';
import { shortName } from '../base/names.js';
import { GROUP_SLOW, fieldOf } from '../executions/executions.js';
import { GUTTER_PX, LANE_PX, PIECE_MERGED, STATE_BLOCKED, STATE_RUNNABLE, STATE_RUNNING } from './scene.js';

const MAX_ARROWS = 100, NARROWEST_TEXT_PX = 44, BAR_INSET_PX = 5, BAR_PX = LANE_PX - 2 * BAR_INSET_PX;
const LETTER_PX = 7, NARROWEST_LIFE_PX = 3, MARK_PX = 4, INDENT_PX = 9, DEEPEST_INDENT = 8;

/** @type {Record<string, string>} By the key of a state on the critical path. The others are grey. */
export const PATH_COLOURS = {
  running: 'running', runnable: 'runnable', throttled: 'runnable', timer: 'timer', disk: 'disk', page_fault: 'disk',
  network: 'network',
};

export class Painter {
  /** @param {CanvasRenderingContext2D} pen @param {import('./scene.js').Scene} scene */
  constructor(pen, scene) {
    this.pen = pen;
    this.scene = scene;
    this.header = scene.header();
    this.style = getComputedStyle(document.documentElement);
    /** @type {Record<string, string>} */
    this.colours = {};
    this.inSight = scene.shown.slice(Math.floor(scene.scrollTop / LANE_PX),
      Math.ceil((scene.scrollTop + scene.height - this.header.height) / LANE_PX));
  }

  /** @param {string} name */
  use(name) {
    this.pen.fillStyle = this.pen.strokeStyle = this.colours[name] ??= this.style.getPropertyValue(`--${name}`);
  }

  /** @param {number} lane */
  laneTop(lane) { return this.header.height + this.scene.rowOf[lane] * LANE_PX - this.scene.scrollTop + BAR_INSET_PX; }

  /** @param {number} left @param {number} top @param {number} width @param {number} height @param {() => void} paint */
  within(left, top, width, height, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(left, top, width, height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  /** @param {string} text @param {string} colour @param {number} left @param {number} right @param {number} middle */
  label(text, colour, left, right, middle) {
    left = Math.max(left, left < GUTTER_PX && right > GUTTER_PX ? GUTTER_PX : 0);
    this.use(colour);
    this.within(left, middle - 10, right - left - 3, 20, () => this.pen.fillText(text, left + 5, middle + 1));
  }

  /**
   * The function of a stack.
   * @param {number} stack
   * @param {string} colour
   * @param {number} left
   * @param {number} right
   * @param {number} middle
   */
  culprit(stack, colour, left, right, middle) {
    const { scene } = this,
      room = Math.floor((Math.min(right, scene.width) - Math.max(left, GUTTER_PX) - 8) / LETTER_PX);
    if (scene.overview.has_stacks && room > 3)
      this.label(shortName(scene.stacks.culprit(stack), room), colour, left, right, middle);
  }

  /** For each pixel and state, how many of these lanes are in it. @param {number} firstLane @param {number} endLane */
  coverage(firstLane, endLane) {
    const { lanes, data: { pieces }, fromNs, toNs, nsPerPixel, plotWidth } = this.scene;
    const [running, runnable, alive] = [0, 1, 2].map(() => new Float32Array(Math.ceil(plotWidth)));
    for (let lane = firstLane; lane < endLane; lane++) {
      const { first, end } = lanes.between(lane, fromNs, toNs);
      for (let piece = first; piece < end; piece++) {
        const left = Math.max((lanes.start[piece] - fromNs) / nsPerPixel, 0);
        const right = Math.min((lanes.end(piece) - fromNs) / nsPerPixel, plotWidth);
        const isMerged = pieces.flags[piece] & PIECE_MERGED, state = pieces.state[piece];
        const runs = isMerged ? pieces.running[piece] / 100 : Number(state === STATE_RUNNING);
        const queues = isMerged ? pieces.runnable[piece] / 100 : Number(state === STATE_RUNNABLE);
        for (let x = Math.floor(left); x < right; x++) {
          const part = Math.min(right, x + 1) - Math.max(left, x);
          running[x] += part * runs;
          runnable[x] += part * queues;
          alive[x] += part;
        }
      }
    }
    return { running, runnable, alive };
  }

  /** @param {string} colour @param {(x: number) => number} heightAt @param {number} bottom */
  columns(colour, heightAt, bottom) {
    this.use(colour);
    for (let left = 0, x = 1, width = Math.ceil(this.scene.plotWidth), height = heightAt(0); x <= width; x++) {
      const next = x < width ? heightAt(x) : -1;
      if (Math.abs(next - height) < 0.1) continue;
      if (height > 0) this.pen.fillRect(GUTTER_PX + left, bottom - height, x - left, height);
      [left, height] = [x, next];
    }
  }

  /** Where a pixel holds several states, each gets its share of the height. @param {number} lane */
  lane(lane) {
    const { scene } = this, { lanes, data: { pieces } } = scene, top = this.laneTop(lane);
    const { running, runnable, alive } = this.coverage(lane, lane + 1);
    this.columns('blocked', x => alive[x] ? BAR_PX : 0, top + BAR_PX);
    this.columns('runnable', x => runnable[x] ? BAR_PX * Math.min(running[x] + runnable[x], 1) : 0, top + BAR_PX);
    this.columns('running', x => BAR_PX * running[x], top + BAR_PX);
    const { first, end } = lanes.between(lane, scene.fromNs, scene.toNs);
    for (let piece = first, leastNs = NARROWEST_TEXT_PX * scene.nsPerPixel; piece < end; piece++) {
      if (lanes.duration[piece] < leastNs || pieces.flags[piece] & PIECE_MERGED) continue;
      const left = scene.x(lanes.start[piece]), state = pieces.state[piece];
      this.use('card');
      this.pen.fillRect(Math.round(left), top, 1, BAR_PX);
      this.culprit(pieces.stack[piece], ['on-running', 'on-light', 'text'][state], left, scene.x(lanes.end(piece)),
        top + BAR_PX / 2);
    }
    if (first < end) this.life(lane);
    if (scene.isMarked) this.marks(lanes, first, end, scene.isMarked, top + BAR_PX);
  }

  /** Keeps a short life in sight, and writes a process's command where there is room beside it. @param {number} lane */
  life(lane) {
    const { scene } = this, { pid, tid } = scene.data.lanes, top = this.laneTop(lane);
    const [left, right] = scene.lanes.extent(lane).map(ns => scene.x(ns));
    this.use('running');
    if (right - left < NARROWEST_LIFE_PX) this.pen.fillRect(left, top, NARROWEST_LIFE_PX, BAR_PX);
    const text = pid[lane] === tid[lane] ? scene.laneCommand(lane) : '', width = this.pen.measureText(text).width + 10;
    if (scene.width - right >= Math.min(width, left - GUTTER_PX))
      this.label(text, 'hint', right + 2, scene.width, top + BAR_PX / 2);
    else this.label(text, 'hint', Math.max(left - width, GUTTER_PX), left, top + BAR_PX / 2);
  }

  /**
   * @param {import('./scene.js').Tracks} tracks
   * @param {number} first
   * @param {number} end
   * @param {(piece: number) => boolean} isMarked
   * @param {number} top
   */
  marks(tracks, first, end, isMarked, top) {
    this.use('marked');
    for (let piece = first, painted = 0; piece < end; piece++) {
      const left = this.scene.x(tracks.start[piece]), right = Math.max(this.scene.x(tracks.end(piece)), left + 1);
      if (right < painted + 1 || !isMarked(piece)) continue;
      this.pen.fillRect(left, top, right - left, MARK_PX);
      painted = right;
    }
  }

  /** From the lane that woke or started another. @param {number} waker @param {number} lane @param {number} ns */
  arrow(waker, lane, ns) {
    const { pen, scene } = this;
    if (!(scene.rowOf[waker] >= 0)) return;
    const x = Math.round(scene.x(ns)) + 0.5, way = Math.sign(lane - waker);
    const from = this.laneTop(waker) + BAR_PX / 2, to = this.laneTop(lane) + BAR_PX / 2 - way * (BAR_PX / 2 - 2);
    pen.fillRect(x - 0.5, from, 1, to - from);
    pen.fillRect(x - 2, from - 2, 4, 4);
    pen.fill(new Path2D(`M${x} ${to + way}l-3.5 ${-7 * way}h7z`));
  }

  /** @param {number} lane @param {number} piece A blocked one. */
  wakeUp(lane, piece) {
    this.arrow(this.scene.data.pieces.waker[piece] - 1, lane, this.scene.lanes.end(piece));
  }

  /** @param {number} lane */
  birth(lane) {
    const { creator, start } = this.scene.data.lanes;
    if (start[lane] > this.scene.overview.start_ns) this.arrow(creator[lane] - 1, lane, start[lane]);
  }

  /** Returns false if there are too many to draw. */
  wakeUps() {
    const { scene } = this, found = [];
    this.use('accent');
    for (const lane of this.inSight) this.birth(lane);
    for (const lane of this.inSight) {
      const { first, end } = scene.lanes.between(lane, scene.fromNs, scene.toNs);
      for (let piece = first; piece < end; piece++)
        if (scene.data.pieces.waker[piece] && found.push([lane, piece]) > MAX_ARROWS) return false;
    }
    this.use('hint');
    for (const [lane, piece] of found) this.wakeUp(lane, piece);
    return true;
  }

  /** Outlines the stretches of the lanes through which the critical path runs, and joins them. */
  pathOverLanes() {
    const { pen, scene } = this, laneOf = scene.data.segments.lane;
    const { first, end } = scene.paths.between(scene.path, scene.fromNs, scene.toNs);
    this.use('text');
    pen.lineWidth = 2;
    for (let segment = first, previous = null; segment < end; segment++) {
      const left = scene.x(scene.paths.start[segment]), lane = laneOf[segment] - 1;
      while (segment + 1 < end && laneOf[segment + 1] === lane + 1) segment++;
      const width = scene.x(scene.paths.end(segment)) - left, top = this.laneTop(lane);
      const isShown = scene.rowOf[lane] >= 0, isWide = isShown && width >= 6;
      if (isWide) pen.strokeRect(left, top - 1, width, BAR_PX + 2);
      else if (isShown) pen.fillRect(left, top - 2, width, 2);
      if (isWide && previous !== null) pen.fillRect(left - 1, top, 2, previous - top);
      previous = isWide ? top : null;
    }
  }

  /** @param {{top: number, height: number}} row */
  axis({ top, height }) {
    const { scene } = this, stepNs = roundStep(110 * scene.nsPerPixel);
    const firstNs = Math.ceil(scene.fromNs / stepNs) * stepNs;
    for (let tick = 0; tick * stepNs < scene.toNs - firstNs; tick++) {
      const ns = firstNs + tick * stepNs, x = Math.round(scene.x(ns));
      this.use('line');
      this.pen.fillRect(x, top + 4, 1, this.header.height);
      this.label(ns ? formatMoment(ns, stepNs) : '0', 'hint', x, x + 110, top + height / 2);
    }
  }

  /** The analysis gives a coarse curve. Close up, the lanes give a finer one. Returns the top of the scale. */
  parallelism() {
    const { scene } = this, { top, height } = this.header.rows.parallelism, curve = scene.parallelism;
    /** @param {number[]} points */
    const resample = points => Float32Array.from({ length: Math.ceil(scene.plotWidth) }, (_, x) =>
      points[Math.floor((scene.timeAt(GUTTER_PX + x) - scene.overview.start_ns) / curve.step_ns)] ?? 0);
    const { running, runnable } = curve.step_ns > 3 * scene.nsPerPixel && scene.laneCount === scene.data.thread_count
      ? this.coverage(0, scene.laneCount) : { running: resample(curve.running), runnable: resample(curve.runnable) };
    const most = Math.ceil(running.reduce((peak, count, x) => Math.max(peak, count + runnable[x]), 1) - 0.01);
    this.columns('runnable', x => runnable[x] ? (height - 8) * (running[x] + runnable[x]) / most : 0, top + height - 4);
    this.columns('running', x => (height - 8) * running[x] / most, top + height - 4);
    return most;
  }

  /** @param {{top: number, height: number}} row */
  executions({ top, height }) {
    const { scene } = this, { id, start, duration, groups } = scene.executions.list;
    /** @type {[string, (index: number) => boolean][]} */
    const layers = [['kernel', i => fieldOf(groups[i], 0) !== GROUP_SLOW],
      ['slow', i => fieldOf(groups[i], 0) === GROUP_SLOW]];
    for (const [colour, belongs] of layers) {
      for (let i = 0, painted = 0; i < start.length && start[i] < scene.toNs; i++) {
        if (!belongs(i) || start[i] + duration[i] < scene.fromNs) continue;
        const left = scene.x(start[i]), right = Math.max(scene.x(start[i] + duration[i]) - 1, left + 1);
        if (right < painted + 1) continue;
        painted = right;
        this.use(colour);
        this.pen.fillRect(left, top + 3, right - left, height - 6);
        if (right - left > NARROWEST_TEXT_PX)
          this.label(`#${id[i]}`, colour === 'slow' ? 'on-light' : 'text', left, right, top + height / 2);
      }
    }
  }

  /** @param {{top: number, height: number}} row */
  path({ top, height }) {
    const { scene } = this, { segments } = scene.data;
    const { first, end } = scene.paths.between(scene.path, scene.fromNs, scene.toNs);
    for (let segment = first; segment < end; segment++) {
      const left = scene.x(scene.paths.start[segment]), right = scene.x(scene.paths.end(segment));
      const colour = PATH_COLOURS[scene.executions.states[segments.state[segment]].key] ?? 'other';
      this.use(colour);
      this.pen.fillRect(left, top + 3, right - left - Number(right - left > 8), height - 6);
      if (right - left > NARROWEST_TEXT_PX)
        this.culprit(segments.stack[segment], colour === 'running' ? 'on-running' : 'on-light', left, right,
          top + height / 2);
    }
    this.marks(scene.paths, first, end, segment => scene.markedSteps.has(segments.stack[segment]), top + height - 3);
  }

  /** Lost events, the piece under the pointer, and the range being dragged out. */
  overlays() {
    const { pen, scene } = this, { gaps } = scene.data;
    this.use('slow');
    pen.globalAlpha = 0.25;
    gaps.start.forEach((ns, i) =>
      pen.fillRect(scene.x(ns), 0, Math.max(scene.x(gaps.end[i]) - scene.x(ns), 1), scene.height));
    this.use('accent');
    if (scene.band) pen.fillRect(scene.band[0], 0, scene.band[1] - scene.band[0], scene.height);
    pen.globalAlpha = 1;
    if (!scene.picked) return;
    const { lane, piece } = scene.picked, tracks = lane < 0 ? scene.paths : scene.lanes;
    const left = scene.x(tracks.start[piece]), height = lane < 0 ? this.header.rows.path.height - 6 : BAR_PX;
    const top = lane < 0 ? this.header.rows.path.top + 3 : this.laneTop(lane);
    this.use('text');
    pen.lineWidth = 1;
    pen.strokeRect(left, top + 0.5, scene.x(tracks.end(piece)) - left, height - 1);
    if (lane >= 0 && scene.data.pieces.state[piece] === STATE_BLOCKED) this.wakeUp(lane, piece);
  }

  /** @param {number} most The top of the scale of active threads. */
  gutter(most) {
    const { scene, header } = this;
    /** @type {Record<string, string>} */
    const titles = { parallelism: `Active threads, 0 to ${most}`, executions: `${capitalized(scene.overview.noun)}s`,
      path: 'Critical path' };
    for (const [name, { top, height }] of Object.entries(header.rows))
      this.label(titles[name] ?? '', 'hint', 3, GUTTER_PX, top + height / 2);
    this.use('line');
    this.pen.fillRect(0, header.height - 1, scene.width, 1);
    this.within(0, header.height, GUTTER_PX, scene.height, () => {
      for (const lane of this.inSight) {
        const tid = String(scene.data.lanes.tid[lane]), middle = this.laneTop(lane) + BAR_PX / 2;
        const split = GUTTER_PX - 12 - clamp(this.pen.measureText(tid).width, 0, 70);
        this.label(scene.laneName(lane), 'text', 3 + INDENT_PX * Math.min(scene.data.lanes.depth[lane], DEEPEST_INDENT),
          split, middle);
        this.label(tid, 'hint', split, GUTTER_PX, middle);
      }
    });
  }

  /** Returns false if there were too many wake-ups to draw. */
  paint() {
    const { pen, scene, header: { rows, height } } = this;
    let mostActive = 0, arrowsFit = true;
    pen.font = `12px ${this.style.getPropertyValue('--sans')}`;
    pen.textBaseline = 'middle';
    pen.clearRect(0, 0, scene.width, scene.height);
    this.use('notice');
    if (this.inSight.includes(scene.selected))
      this.within(0, height, scene.width, scene.height,
        () => pen.fillRect(0, this.laneTop(scene.selected) - BAR_INSET_PX, scene.width, LANE_PX));
    this.within(GUTTER_PX, height, scene.plotWidth, scene.height, () => {
      for (const lane of this.inSight) this.lane(lane);
      arrowsFit = !scene.showsWakeUps || this.wakeUps();
      if (rows.path) this.pathOverLanes();
    });
    this.within(GUTTER_PX, 0, scene.plotWidth, height, () => {
      this.axis(rows.axis);
      mostActive = this.parallelism();
      if (rows.executions) this.executions(rows.executions);
      if (rows.path) this.path(rows.path);
    });
    this.within(GUTTER_PX, 0, scene.plotWidth, scene.height, () => this.overlays());
    this.gutter(mostActive);
    return arrowsFit;
  }
}
