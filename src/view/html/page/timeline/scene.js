// The timeline's model: where each piece lies in time, and which row of the picture shows what.
import { lastAtMost, offsetsOf } from '../base/data.js';

export const PIECE_MERGED = 1, PIECE_ESTIMATED = 2;
export const STATE_RUNNING = 0, STATE_RUNNABLE = 1, STATE_BLOCKED = 2;

/** Rows of pieces, in each of which one piece follows the other without a gap. */
export class Tracks {
  /** @param {number[]} rowStarts @param {number[]} counts @param {number[]} durations */
  constructor(rowStarts, counts, durations) {
    this.first = offsetsOf(counts);
    this.duration = durations;
    this.start = new Float64Array(durations.length);
    rowStarts.forEach((ns, row) => {
      for (let piece = this.first[row]; piece < this.first[row + 1]; ns += durations[piece++]) this.start[piece] = ns;
    });
  }

  /** @param {number} piece */
  end(piece) { return this.start[piece] + this.duration[piece]; }

  /** @param {number} piece */
  middle(piece) { return this.start[piece] + this.duration[piece] / 2; }

  /** @param {number} row @returns {[number, number]} */
  extent(row) { return [this.start[this.first[row]] ?? 0, this.end(this.first[row + 1] - 1) || 0]; }

  /** The pieces of a row that touch an interval. @param {number} row @param {number} fromNs @param {number} toNs */
  between(row, fromNs, toNs) {
    const low = this.first[row], high = this.first[row + 1];
    if (low === high || toNs < this.start[low] || fromNs >= this.end(high - 1)) return { first: low, end: low };
    return { first: lastAtMost(this.start, fromNs, low, high), end: lastAtMost(this.start, toNs, low, high) + 1 };
  }

  /** The piece at a moment, or -1. @param {number} row @param {number} ns */
  at(row, ns) {
    const { first, end } = this.between(row, ns, ns);
    return first < end ? first : -1;
  }
}

export const GUTTER_PX = 220, LANE_PX = 28;
const HEADER_ROWS_PX = { axis: 24, parallelism: 50, executions: 24, path: 28 };

/** All that the picture is drawn from. */
export class Scene {
  /**
   * @param {Overview} overview
   * @param {Sections['timeline']} data
   * @param {Sections['executions']} executions
   * @param {Sections['criticality']['parallelism']} parallelism
   * @param {import('../base/data.js').Stacks} stacks
   */
  constructor(overview, data, executions, parallelism, stacks) {
    this.overview = overview;
    this.data = data;
    this.executions = executions;
    this.parallelism = parallelism;
    this.stacks = stacks;
    this.laneCount = data.lanes.tid.length;
    this.lanes = new Tracks(data.lanes.start, data.lanes.pieces, data.pieces.duration);
    this.paths = new Tracks(data.paths.start, data.paths.segments, data.segments.duration);

    this.fromNs = overview.start_ns;
    this.toNs = overview.end_ns;
    this.width = this.height = this.scrollTop = 0;
    this.path = -1; // A row of `paths`.
    this.execution = -1;
    this.showsWakeUps = true;
    /** @type {number[]} The lanes that are shown, from the top. */
    this.shown = [];
    this.rowOf = new Int32Array(this.laneCount); // -1 for a hidden lane.
    this.selected = -1; // A lane.
    /** @type {((piece: number) => boolean) | null} For the pieces of a finding or a lock. */
    this.isMarked = null;
    /** @type {Set<number>} The stacks that a cause has on the critical path. */
    this.markedSteps = new Set();
    /** @type {{lane: number, piece: number} | null} Lane -1 is the critical path. */
    this.picked = null;
    /** @type {[number, number] | null} The range being dragged out, in pixels. */
    this.band = null;
  }

  /** The rows above the lanes. */
  header() {
    const isShown = { axis: true, parallelism: true, executions: this.executions.count > 0, path: this.path >= 0 };
    /** @type {Record<string, {top: number, height: number}>} */
    const rows = {};
    let top = 0;
    for (const name of /** @type {(keyof HEADER_ROWS_PX)[]} */ (Object.keys(HEADER_ROWS_PX))) {
      if (!isShown[name]) continue;
      rows[name] = { top, height: HEADER_ROWS_PX[name] };
      top += HEADER_ROWS_PX[name];
    }
    return { rows, height: top + 4 };
  }

  get plotWidth() { return Math.max(this.width - GUTTER_PX, 1); }

  get nsPerPixel() { return (this.toNs - this.fromNs) / this.plotWidth; }

  /** Far beyond the edges a canvas loses precision, so the result stops just outside them. @param {number} ns */
  x(ns) { return Math.max(GUTTER_PX - 8, Math.min(this.width + 8, GUTTER_PX + (ns - this.fromNs) / this.nsPerPixel)); }

  /** @param {number} x */
  timeAt(x) { return this.fromNs + (x - GUTTER_PX) * this.nsPerPixel; }

  /** The longest execution that comes within a pixel or two of a moment, or -1. @param {number} ns */
  executionAt(ns) {
    const { start, duration } = this.executions.list, slackNs = 2 * this.nsPerPixel;
    let found = -1;
    for (let i = 0; i < start.length && start[i] <= ns + slackNs; i++)
      if (start[i] + duration[i] >= ns - slackNs && (found < 0 || duration[i] > duration[found])) found = i;
    return found;
  }

  /** @param {number[]} lanes */
  showLanes(lanes) {
    this.shown = lanes;
    this.rowOf.fill(-1);
    lanes.forEach((lane, row) => { this.rowOf[lane] = row; });
    if (this.picked && this.picked.lane >= 0 && this.rowOf[this.picked.lane] < 0) this.picked = null;
  }

  /** @param {number} lane */
  laneCommand(lane) { return this.stacks.names[this.data.lanes.command[lane]]; }

  /** "cc1 4711" @param {number} lane */
  laneTitle(lane) { return `${this.laneName(lane)} ${this.data.lanes.tid[lane]}`; }

  /** The title of the thread that started a lane's, or nothing if that was there first. @param {number} lane */
  creatorTitle(lane) {
    const { creator, stranger } = this.data.lanes;
    return creator[lane] ? this.laneTitle(creator[lane] - 1) : this.stacks.names[stranger[lane]];
  }

  /** @param {number} lane */
  laneName(lane) { return this.stacks.names[this.data.lanes.name[lane]]; }
}
