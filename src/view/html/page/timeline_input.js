// Mouse and keyboard on the timeline.
import { clamp } from './format.js';
import { GUTTER_PX, LANE_PX } from './lanes.js';
import { adjust, navigate } from './route.js';
import { executionTip, pieceTip, segmentTip } from './timeline_tips.js';
import { hideTip, showTip } from './tooltip.js';

const NARROWEST_VIEW_NS = 200, LEAST_DRAG_PX = 4;

export class TimelineInput {
  /**
   * @param {import('./lanes.js').Scene} scene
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

  /** @param {number} lane -1 for the critical path. @param {number} ns */
  pieceAt(lane, ns) {
    const { scene } = this, row = lane < 0 ? scene.path : lane;
    const piece = row < 0 || lane >= scene.laneCount ? -1 : (lane < 0 ? scene.paths : scene.lanes).at(row, ns);
    return piece < 0 ? null : { lane, piece };
  }

  /** @param {PointerEvent} event */
  under({ offsetX, offsetY }) {
    const { scene } = this, { rows, height } = scene.header(), ns = scene.timeAt(offsetX);
    const row = Object.keys(rows).find(name => offsetY < rows[name].top + rows[name].height);
    const lane = row === 'path' ? -1
      : offsetY < height ? Infinity : Math.floor((offsetY - height + scene.scrollTop) / LANE_PX);
    return offsetX < GUTTER_PX ? { picked: null, execution: -1 }
      : { picked: this.pieceAt(lane, ns), execution: row === 'executions' ? scene.executionAt(ns) : -1 };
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
      const { picked, execution } = this.under(event);
      this.pick(picked, event);
      if (execution >= 0) showTip(event, executionTip(scene, execution));
      return;
    }
    this.pick(null);
    if (drag.pans) this.show(drag.fromNs - (event.offsetX - drag.x) * scene.nsPerPixel, scene.toNs - scene.fromNs);
    else scene.band = [Math.min(drag.x, event.offsetX), Math.max(drag.x, event.offsetX)];
    this.repaint();
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { scene } = this, [left, right] = scene.band ?? [0, 0], { execution } = this.under(event);
    scene.band = null;
    if (right - left >= LEAST_DRAG_PX) this.show(scene.timeAt(left), (right - left) * scene.nsPerPixel, navigate);
    else if (execution >= 0 && !this.drag.pans)
      navigate({ path: scene.executions.list.id[execution], from: null, to: null });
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
   * Moves the pick to a neighbour in time, or to the nearest lane alive at its time.
   * @param {number} across
   * @param {number} down
   */
  step(across, down) {
    const { scene, scroller } = this, { picked } = scene;
    let ns = this.focusNs(), next = null;
    if (picked && across) {
      const tracks = picked.lane < 0 ? scene.paths : scene.lanes;
      ns = across > 0 ? tracks.end(picked.piece) : tracks.start[picked.piece] - 1;
      next = this.pieceAt(picked.lane, ns);
    } else {
      const way = picked ? down : 1;
      for (let lane = (picked?.lane ?? -2) + way; !next && lane >= -1 && lane < scene.laneCount; lane += way)
        next = this.pieceAt(lane, ns);
    }
    if (!next) return;
    const lengthNs = scene.toNs - scene.fromNs, { height } = scene.header(), top = Math.max(next.lane, 0) * LANE_PX;
    if (ns < scene.fromNs || ns > scene.toNs) this.show(ns - lengthNs / 2, lengthNs);
    scroller.scrollTop = clamp(scroller.scrollTop, top + LANE_PX + height - scene.height, top);
    const box = this.canvas.getBoundingClientRect(), y = height + top + LANE_PX / 2 - scroller.scrollTop;
    this.pick(next, { clientX: box.left + scene.x(ns), clientY: box.top + y });
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const stride = this.scene.plotWidth / 5;
    /** @type {Record<string, () => void>} */
    const actions = {
      w: () => this.zoom(0.5), '+': () => this.zoom(0.5), s: () => this.zoom(2), '-': () => this.zoom(2),
      a: () => this.pan(-stride), d: () => this.pan(stride), Escape: () => this.show(0, Infinity, navigate),
      ArrowLeft: () => this.step(-1, 0), ArrowRight: () => this.step(1, 0),
      ArrowUp: () => this.step(0, -1), ArrowDown: () => this.step(0, 1),
    };
    if (event.ctrlKey || event.altKey || event.metaKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }
}
