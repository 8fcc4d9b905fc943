// Draws a tree as a flame graph, callers on top, and lets mouse and keyboard zoom into it.
import { el, fill } from './dom.js';
import { navigate, routeNumber } from './route.js';
import { hideTip, showTip } from './tooltip.js';

/** @typedef {import('./tree.js').TreeNode} FlameNode */

const FLAME_ROW_PX = 21, NARROWEST_FRAME = 0.0012, NARROWEST_LABEL = 0.025;

export class Flame {
  /**
   * @param {(node: FlameNode, element: HTMLElement) => void} colour
   * @param {(node: FlameNode) => Child[]} describe
   */
  constructor(colour, describe) {
    this.colour = colour;
    this.describe = describe;
    /** @type {Map<EventTarget | null, FlameNode>} */
    this.drawn = new Map();
    /** @type {Map<FlameNode, HTMLElement>[]} Left to right. */
    this.rows = [];
    this.element = el('div', { class: 'flame', role: 'group', 'aria-label': 'Flame graph' });
    this.element.addEventListener('click', event => this.zoom(this.drawn.get(event.target)));
    this.element.addEventListener('pointermove', event => this.tip(event, this.drawn.get(event.target)));
    this.element.addEventListener('pointerleave', hideTip);
    this.element.addEventListener('focusout', hideTip);
    this.element.addEventListener('keydown', event => this.press(event));
  }

  /** @param {FlameNode | undefined} node */
  zoom(node) {
    if (node) navigate({ zoom: node.stack || null });
  }

  /** @param {{clientX: number, clientY: number}} point @param {FlameNode | undefined} node */
  tip(point, node) {
    if (node) showTip(point, el('b', 'name', node.name), this.describe(node));
    else hideTip();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const node = this.drawn.get(event.target);
    if (!node) return;
    const depth = this.rows.findIndex(row => row.has(node)), row = [...this.rows[depth].keys()];
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.focus(depth - 1, node.parent),
      ArrowDown: () => this.focus(depth + 1, [...this.rows[depth + 1]?.keys() ?? []].find(n => n.parent === node)),
      ArrowLeft: () => this.focus(depth, row[row.indexOf(node) - 1]),
      ArrowRight: () => this.focus(depth, row[row.indexOf(node) + 1]),
      Enter: () => this.zoom(node),
      Escape: () => navigate({ zoom: null }),
    };
    if (event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {number} depth @param {FlameNode | null | undefined} node */
  focus(depth, node) {
    const element = node && this.rows[depth].get(node);
    if (!element) return;
    element.focus();
    const box = element.getBoundingClientRect();
    this.tip({ clientX: box.left, clientY: box.bottom - 8 }, node);
  }

  /** @param {FlameNode} node @param {number} depth @param {number} left @param {number} width @param {string} search */
  addFrame(node, depth, left, width, search) {
    const element = el('div', { class: 'frame', role: 'button', tabindex: '-1', 'aria-label': node.name },
      width >= NARROWEST_LABEL && node.name);
    element.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * FLAME_ROW_PX}px`;
    this.colour(node, element);
    if (search) element.classList.add(node.parent && node.name.toLowerCase().includes(search) ? 'match' : 'faded');
    this.drawn.set(element, node);
    (this.rows[depth] ??= new Map()).set(node, element);
    return element;
  }

  /** @param {import('./tree.js').Tree} tree @param {string} search In lower case. */
  draw(tree, search) {
    const wanted = tree.byStack.get(routeNumber('zoom') ?? 0), top = wanted?.total ? wanted : tree.root;
    const hadFocus = this.element.contains(document.activeElement);
    this.drawn.clear();
    this.rows = [];
    const above = [];
    for (let node = top.parent; node; node = node.parent) above.unshift(node);
    above.forEach((node, depth) => this.addFrame(node, depth, 0, 1, search).classList.add('above'));

    const pending = [{ node: top, depth: above.length, left: 0 }];
    for (const { node, depth, left } of pending) {
      this.addFrame(node, depth, left, node === top ? 1 : node.total / top.total, search);
      const visible = [...node.children.values()].filter(child => child.total > NARROWEST_FRAME * top.total);
      let next = left;
      for (const child of visible.sort((a, b) => b.total - a.total || a.index - b.index)) {
        pending.push({ node: child, depth: depth + 1, left: next });
        next += child.total / top.total;
      }
    }
    fill(this.element, this.rows.flatMap(row => [...row.values()]));
    this.element.style.height = `${this.rows.length * FLAME_ROW_PX}px`;
    const entry = this.rows[above.length].get(top);
    entry?.setAttribute('tabindex', '0');
    if (hadFocus) entry?.focus({ preventScroll: true });
  }
}
