// Draws a tree as a flame graph, its root on top, and lets mouse and keyboard zoom into it.
import { el, fill } from '../base/dom.js';
import { nameLabels } from '../base/names.js';
import { hideTip, showTip, showTipAt } from '../base/tooltip.js';

/** @typedef {import('./tree.js').FlameNode} DrawnNode */

const FLAME_ROW_PX = 21, NARROWEST_FRAME = 0.0012, CHARACTER_PX = 7, FEWEST_CHARACTERS = 4;

export class Flame {
  /**
   * @param {(node: DrawnNode) => string} nameOf
   * @param {(node: DrawnNode) => Child[]} describe
   * @param {(key: string) => void} zoom
   */
  constructor(nameOf, describe, zoom) {
    this.nameOf = nameOf;
    this.zoom = zoom;
    /** @type {Map<EventTarget | null, DrawnNode>} */
    this.drawn = new Map();
    /** @type {Map<DrawnNode, HTMLElement>[]} Left to right. */
    this.rows = [];
    this.element = el('div', { class: 'flame', role: 'group', 'aria-label': 'Flame graph' });
    /** @param {DrawnNode} node */
    const tipOf = node => [el('b', 'name', nameOf(node)), ...describe(node)];
    this.listen('click', node => zoom(node.key));
    this.listen('pointermove', (node, event) => showTip(event, tipOf(node)));
    this.listen('focusin', (node, { target }) =>
      target instanceof Element && target.matches(':focus-visible') && showTipAt(target, tipOf(node)));
    this.listen('keydown', (node, event) => this.press(node, event));
    this.element.addEventListener('pointerout', hideTip);
    this.element.addEventListener('focusout', hideTip);
  }

  /**
   * @template {keyof HTMLElementEventMap} Type
   * @param {Type} type
   * @param {(node: DrawnNode, event: HTMLElementEventMap[Type]) => unknown} act
   */
  listen(type, act) {
    this.element.addEventListener(type, event => {
      const node = this.drawn.get(event.target);
      if (node) act(node, event);
    });
  }

  /** @param {DrawnNode} node @param {KeyboardEvent} event */
  press(node, event) {
    const depth = this.rows.findIndex(row => row.has(node)), row = [...this.rows[depth].keys()];
    /** @param {number} at @param {DrawnNode | null | undefined} other */
    const focus = (at, other) => other && this.rows[at].get(other)?.focus();
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => focus(depth - 1, node.parent),
      ArrowDown: () => focus(depth + 1, [...this.rows[depth + 1]?.keys() ?? []].find(n => n.parent === node)),
      ArrowLeft: () => focus(depth, row[row.indexOf(node) - 1]),
      ArrowRight: () => focus(depth, row[row.indexOf(node) + 1]),
      Enter: () => this.zoom(node.key),
      Escape: () => this.zoom(''),
    };
    if (event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** Where each frame that is wide enough lies. @param {DrawnNode} top @param {import('./tree.js').TreeSums} sums */
  static layOut(top, sums) {
    const above = [], whole = top.amount(sums);
    for (let node = top.parent; node; node = node.parent) above.unshift(node);
    const places = [{ node: top, depth: above.length, left: 0, width: 1 }];
    for (const { node, depth, left } of places) {
      const children = node.children()
        .map(child => ({ node: child, depth: depth + 1, left, width: child.amount(sums) / whole }));
      let next = left;
      for (const child of children.filter(({ width }) => width > NARROWEST_FRAME).sort((a, b) => b.width - a.width)) {
        places.push({ ...child, left: next });
        next += child.width;
      }
    }
    return [...above.map((node, depth) => ({ node, depth, left: 0, width: 1 })), ...places];
  }

  /**
   * @param {DrawnNode} top
   * @param {import('./tree.js').TreeSums} sums
   * @param {(node: DrawnNode, element: HTMLElement) => void} colour
   */
  draw(top, sums, colour) {
    const hadFocus = this.element.contains(document.activeElement), places = Flame.layOut(top, sums);
    const widthPx = this.element.clientWidth, topDepth = places.findIndex(place => place.node === top);
    /** @param {{width: number}} place */
    const room = ({ width }) => Math.floor((width * widthPx - 8) / CHARACTER_PX);
    const labelled = places.filter(place => room(place) >= FEWEST_CHARACTERS);
    const labels = nameLabels(labelled.map(({ node }) => this.nameOf(node)), i => room(labelled[i]));
    const labelOf = new Map(labelled.map(({ node }, i) => [node, labels[i]]));
    this.drawn.clear();
    this.rows = [];
    for (const { node, depth, left, width } of places) {
      const element = el('div', {
        class: depth < topDepth ? 'frame above' : 'frame', role: 'button', tabindex: node === top ? '0' : '-1',
        'aria-label': this.nameOf(node) || '[unnamed]',
      }, labelOf.get(node));
      element.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * FLAME_ROW_PX}px`;
      colour(node, element);
      this.drawn.set(element, node);
      (this.rows[depth] ??= new Map()).set(node, element);
    }
    fill(this.element, this.rows.flatMap(row => [...row.values()]));
    this.element.style.height = `${this.rows.length * FLAME_ROW_PX}px`;
    if (hadFocus) this.rows[topDepth].get(top)?.focus({ preventScroll: true });
  }
}
