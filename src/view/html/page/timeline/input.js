// Mouse and keyboard on the timeline.
import { clamp } from '../base/format.js';
import { adjust, navigate } from '../base/route.js';
import { hideTip, showTip } from '../base/tooltip.js';
import { GUTTER_PX, LANE_PX } from './scene.js';
import { executionTip, laneTip, pieceTip, segmentTip } from './tips.js';

const NARROWEST_VIEW_NS = 200, LEAST_DRAG_PX = 4, SNAP_PX = 6, LIFE_MARGIN = 0.08;

export class TimelineInput {
  /**
   * @param {import('./scene.js').Scene} scene
   * @param {HTMLElement} scroller
   * @param {HTMLCanvasElement} canvas
   * @param {() => void} repaint
   */
  constructor(scene, scroller, canvas, repaint) {
    this.scene = scene;
    this.scroller = scroller;
    this.canvas = canvas;
    this.repaint = repaint;
    this.drag = { x: 0, fromNs: 0, pans: false };
    canvas.addEventListener('pointerdown', event => this.press(event));
    canvas.addEventListener('pointermove', event => this.move(event));
    canvas.addEventListener('pointerup', event => this.release(event));
    canvas.addEventListener('dblclick', () => scene.selected >= 0 && this.showLife(scene.selected));
    canvas.addEventListener('pointerleave', () => this.pick(null));
    canvas.addEventListener('wheel', event => this.wheel(event), { passive: false });
    scroller.addEventListener('keydown', event => this.key(event));
    scroller.addEventListener('blur', () => this.pick(null));
  }

  /** @param {number} fromNs @param {number} lengthNs */
  show(fromNs, lengthNs, go = adjust) {
    const { start_ns: startNs, end_ns: endNs } = this.scene.overview;
    lengthNs = Math.min(Math.max(Math.round(lengthNs), NARROWEST_VIEW_NS), endNs - startNs);
    const from = Math.round(clamp(fromNs, startNs, endNs - lengthNs));
    go({ from, to: from + lengthNs });
  }

  /** @param {number} lane */
  showLife(lane) {
    const [startNs, endNs] = this.scene.lanes.extent(lane), marginNs = LIFE_MARGIN * (endNs - startNs);
    this.show(startNs - marginNs, endNs - startNs + 2 * marginNs, navigate);
  }

  /** Chooses a lane, and brings it into sight. @param {number} lane */
  select(lane, go = navigate) {
    go({ lane: lane + 1 });
    // The lane gets a row only once the view has followed the fragment.
    requestAnimationFrame(() => this.scrollToLane(lane));
  }

  /** @param {number} lane */
  scrollToLane(lane) {
    const { scene, scroller } = this, top = Math.max(scene.rowOf[lane] ?? 0, 0) * LANE_PX;
    scroller.scrollTop = clamp(scroller.scrollTop, top + LANE_PX + scene.header().height - scene.height, top);
  }

  /** The middle of the picked piece, kept within the view, or else of the view. */
  focusNs() {
    const { fromNs, toNs, picked, lanes, paths } = this.scene;
    return picked ? clamp((picked.lane < 0 ? paths : lanes).middle(picked.piece), fromNs, toNs) : (fromNs + toNs) / 2;
  }

  /** @param {number} factor Below 1 zooms in. */
  zoom(factor, aroundNs = this.focusNs()) {
    const { fromNs, toNs } = this.scene;
    this.show(aroundNs - (aroundNs - fromNs) * factor, (toNs - fromNs) * factor);
  }

  /** @param {number} pixels */
  pan(pixels) {
    const { fromNs, toNs, nsPerPixel } = this.scene;
    this.show(fromNs + pixels * nsPerPixel, toNs - fromNs);
  }

  /** @param {{lane: number, piece: number} | null} picked @param {{clientX: number, clientY: number}} [point] */
  pick(picked, point) {
    const { scene } = this;
    if (picked?.lane !== scene.picked?.lane || picked?.piece !== scene.picked?.piece) this.repaint();
    scene.picked = picked;
    if (!picked || !point) hideTip();
    else showTip(point, picked.lane < 0 ? segmentTip(scene, picked.piece) : pieceTip(scene, picked.lane, picked.piece));
  }

  /** The piece at a moment, or within reach of it. @param {number} lane -1 for the critical path. @param {number} ns */
  pieceAt(lane, ns, reachNs = 0) {
    const { scene } = this, row = lane < 0 ? scene.path : lane, tracks = lane < 0 ? scene.paths : scene.lanes;
    if (row < 0 || lane >= scene.laneCount) return null;
    const [startNs, endNs] = tracks.extent(row), nearestNs = clamp(ns, startNs, endNs - 1);
    const piece = Math.abs(nearestNs - ns) <= reachNs ? tracks.at(row, nearestNs) : -1;
    return piece < 0 ? null : { lane, piece };
  }

  /** The whole row of a lane is its target, however short its life. @param {PointerEvent} event */
  under({ offsetX, offsetY }) {
    const { scene } = this, { rows, height } = scene.header(), ns = scene.timeAt(offsetX),
      isPlot = offsetX >= GUTTER_PX;
    const row = Object.keys(rows).find(name => offsetY < rows[name].top + rows[name].height);
    const lane = offsetY < height ? -1 : scene.shown[Math.floor((offsetY - height + scene.scrollTop) / LANE_PX)] ?? -1;
    return {
      lane,
      picked: isPlot && (lane >= 0 || row === 'path') ? this.pieceAt(lane, ns, SNAP_PX * scene.nsPerPixel) : null,
      execution: isPlot && row === 'executions' ? scene.executionAt(ns) : -1,
    };
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button || event.offsetX < GUTTER_PX) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = { x: event.offsetX, fromNs: this.scene.fromNs, pans: event.shiftKey };
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { scene, drag } = this;
    if (!this.canvas.hasPointerCapture(event.pointerId)) {
      const { lane, picked, execution } = this.under(event);
      this.pick(picked, event);
      if (execution >= 0) showTip(event, executionTip(scene, execution));
      else if (lane >= 0 && !picked) showTip(event, laneTip(scene, lane));
      return;
    }
    this.pick(null);
    if (drag.pans) this.show(drag.fromNs - (event.offsetX - drag.x) * scene.nsPerPixel, scene.toNs - scene.fromNs);
    else scene.band = [Math.min(drag.x, event.offsetX), Math.max(drag.x, event.offsetX)];
    this.repaint();
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { scene } = this, [left, right] = scene.band ?? [0, 0], { lane, execution } = this.under(event);
    scene.band = null;
    if (event.button) return;
    if (right - left >= LEAST_DRAG_PX) this.show(scene.timeAt(left), (right - left) * scene.nsPerPixel, navigate);
    else if (execution >= 0 && !event.shiftKey)
      navigate({ path: scene.executions.list.id[execution], from: null, to: null, cause: null });
    else if (lane >= 0 && !event.shiftKey) adjust({ lane: lane + 1 });
    this.repaint();
  }

  /** A pinch arrives as a wheel event with Ctrl. @param {WheelEvent} event */
  wheel(event) {
    const factor = 1.01 ** clamp(event.deltaY, -40, 40);
    if (event.ctrlKey || event.metaKey) this.zoom(factor, this.scene.timeAt(event.offsetX));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX || event.deltaY);
    else return;
    event.preventDefault();
  }

  /**
   * Picks a lane's piece that is nearest to a moment.
   * @param {number} lane -1 for the critical path.
   * @param {number} ns
   */
  reach(lane, ns) {
    const { scene, scroller } = this, next = this.pieceAt(lane, ns, Infinity);
    if (lane >= 0) adjust({ lane: lane + 1 });
    this.scrollToLane(lane);
    const box = this.canvas.getBoundingClientRect(), tracks = lane < 0 ? scene.paths : scene.lanes;
    const x = next ? scene.x(clamp(ns, tracks.start[next.piece], tracks.end(next.piece))) : 0;
    const y = scene.header().height + ((scene.rowOf[lane] ?? -1) + 0.5) * LANE_PX - scroller.scrollTop;
    this.pick(next, { clientX: box.left + x, clientY: box.top + y });
  }

  /** Goes up or down the rows, whether or not their threads are alive at the picked time. @param {number} rows */
  stepDown(rows) {
    const { scene } = this, highest = scene.path < 0 ? 0 : -1, lane = scene.picked?.lane ?? scene.selected;
    const from = scene.picked || lane >= 0 ? scene.rowOf[lane] ?? -1 : highest - 1;
    const row = clamp(from + rows, highest, scene.shown.length - 1);
    this.reach(scene.shown[row] ?? -1, this.focusNs());
  }

  /** @param {number} way */
  stepAcross(way) {
    const { scene } = this, { picked } = scene;
    if (!picked) {
      this.stepDown(0);
      return;
    }
    const tracks = picked.lane < 0 ? scene.paths : scene.lanes, lengthNs = scene.toNs - scene.fromNs;
    const ns = way > 0 ? tracks.end(picked.piece) : tracks.start[picked.piece] - 1;
    if (!this.pieceAt(picked.lane, ns)) return;
    if (ns < scene.fromNs || ns > scene.toNs) this.show(ns - lengthNs / 2, lengthNs);
    this.reach(picked.lane, ns);
  }

  selectCreator() {
    const creator = this.scene.data.lanes.creator[this.scene.selected];
    this.pick(null);
    if (creator) this.select(creator - 1);
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { scene } = this, stride = scene.plotWidth / 5,
      page = Math.floor((scene.height - scene.header().height) / LANE_PX);
    /** @type {Record<string, () => void>} */
    const actions = {
      w: () => this.zoom(0.5), '+': () => this.zoom(0.5), s: () => this.zoom(2), '-': () => this.zoom(2),
      a: () => this.pan(-stride), d: () => this.pan(stride), Escape: () => this.show(0, Infinity, navigate),
      ArrowLeft: () => this.stepAcross(-1), ArrowRight: () => this.stepAcross(1),
      ArrowUp: () => this.stepDown(-1), ArrowDown: () => this.stepDown(1),
      PageUp: () => this.stepDown(-page), PageDown: () => this.stepDown(page),
      Home: () => this.stepDown(-Infinity), End: () => this.stepDown(Infinity),
      p: () => this.selectCreator(), Enter: () => scene.selected >= 0 && this.showLife(scene.selected),
    };
    if (event.ctrlKey || event.altKey || event.metaKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }
}
