// Each execution as a dot, by its start and its duration, with the percentiles of each period on top.
import { el, hint } from '../base/dom.js';
import { formatExactTime, formatMoment, formatTime } from '../base/format.js';
import { visit } from '../base/route.js';
import { hideTip, showTip } from '../base/tooltip.js';
import { GROUP_SLOW, fieldOf } from './executions.js';

const SCATTER_PX = 300, SCATTER_MARGIN_PX = 10, REACH_PX = 8;

export class Scatter {
  /** @param {Overview} overview @param {Sections['executions']} section @param {string[]} names */
  constructor(overview, section, names) {
    this.overview = overview;
    this.section = section;
    this.names = names;
    const { duration } = section.list;
    this.low = Math.log(duration.reduce((a, b) => Math.min(a, b)) + 1) - 0.1;
    this.high = Math.log(duration.reduce((a, b) => Math.max(a, b)) + 1) + 0.1;
    this.width = 1;
    /** @type {{x: number, y: number} | null} */
    this.anchor = null;
    this.canvas =
      el('canvas', { class: 'scatter', role: 'img', 'aria-label': `Each ${overview.noun} by start and duration` });
    this.canvas.addEventListener('pointerdown', event => {
      if (event.button) return;
      this.canvas.setPointerCapture(event.pointerId);
      this.anchor = { x: event.offsetX, y: event.offsetY };
    });
    this.canvas.addEventListener('pointermove', event => this.move(event));
    this.canvas.addEventListener('pointerup', event => this.release(event));
    this.canvas.addEventListener('pointercancel', () => { this.anchor = null; });
    this.canvas.addEventListener('pointerleave', hideTip);
  }

  /** @param {number} ns */
  x(ns) { return this.width * (ns - this.overview.start_ns) / (this.overview.end_ns - this.overview.start_ns); }

  /** @param {number} ns */
  y(ns) { return SCATTER_MARGIN_PX
    + (SCATTER_PX - 2 * SCATTER_MARGIN_PX) * (this.high - Math.log(ns + 1)) / (this.high - this.low); }

  /** The dot nearest to the pointer, or -1. @param {PointerEvent} event */
  dotAt({ offsetX, offsetY }) {
    const { start, duration } = this.section.list;
    let nearest = -1, least = REACH_PX;
    start.forEach((ns, i) => {
      const across = Math.abs(this.x(ns) - offsetX);
      const distance = across < least ? Math.hypot(across, this.y(duration[i]) - offsetY) : across;
      if (distance < least) [nearest, least] = [i, distance];
    });
    return nearest;
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { anchor, names, section: { list } } = this, dot = anchor ? -1 : this.dotAt(event);
    if (anchor) this.paint()?.strokeRect(anchor.x, anchor.y, event.offsetX - anchor.x, event.offsetY - anchor.y);
    if (dot < 0) hideTip();
    else showTip(event, el('b', '', `#${list.id[dot]}: ${formatTime(list.duration[dot])}`),
      el('p', '', names[list.name[dot]] || names[list.thread[dot]],
        `, from ${formatMoment(list.start[dot], list.duration[dot] + 1)}`),
      hint('Click for its critical path.'));
  }

  /** A click opens one execution, and a box compares those in it with the rest. @param {PointerEvent} event */
  release(event) {
    const { anchor, section: { list } } = this, { offsetX, offsetY } = event;
    this.anchor = null;
    this.paint();
    if (!anchor) return;
    if (Math.hypot(offsetX - anchor.x, offsetY - anchor.y) < REACH_PX) {
      const dot = this.dotAt(event);
      if (dot >= 0) visit(new URLSearchParams({ view: 'timeline', path: String(list.id[dot]) }), 'link');
      return;
    }
    const inside =
      [...list.id.keys()].filter(i => (this.x(list.start[i]) - anchor.x) * (this.x(list.start[i]) - offsetX) <= 0
      && (this.y(list.duration[i]) - anchor.y) * (this.y(list.duration[i]) - offsetY) <= 0);
    if (!inside.length) return;
    const slow = /** @type {const} */ (['start', 'duration']).map(key => {
      const values = inside.map(i => list[key][i]).sort((a, b) => a - b);
      return `${key}>=${formatExactTime(values[0])},${key}<=${formatExactTime(values[values.length - 1])}`;
    });
    visit(new URLSearchParams({ view: 'compare', slow: slow.join(',') }), 'link');
  }

  paint() {
    const { canvas, section: { list, periods, period_ns: periodNs } } = this, pen = canvas.getContext('2d');
    if (!pen) return null;
    const style = getComputedStyle(canvas);
    /** @param {string} name */
    const use = name => { pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${name}`); };
    this.width = canvas.clientWidth;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = SCATTER_PX * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.getPropertyValue('--sans')}`;
    const factors = this.high - this.low > 5 ? [1] : this.high - this.low > 1.5
      ? [1, 2, 5] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
    const ticks = Array.from({ length: 15 }, (_, power) => factors.map(factor => factor * 10 ** power)).flat();
    use('line');
    for (const ns of ticks) pen.fillRect(0, Math.round(this.y(ns)), this.width, 1);
    for (const isSlow of [false, true]) {
      use(isSlow ? 'slow' : 'other');
      const size = isSlow || list.id.length < 500 ? 4 : 2;
      list.start.forEach((ns, i) => (fieldOf(list.groups[i], 0) === GROUP_SLOW) === isSlow
        && pen.fillRect(this.x(ns) - size / 2, this.y(list.duration[i]) - size / 2, size, size));
    }
    use('fast');
    periods.p50.forEach((ns, i) => periods.count[i] > 1
      && pen.fillRect(this.x(this.overview.start_ns + i * periodNs), this.y(ns) - 1, this.width / periods.p50.length,
        2));
    use('text');
    for (const ns of ticks) pen.fillText(formatTime(ns), 2, this.y(ns) - 3);
    return pen;
  }
}
