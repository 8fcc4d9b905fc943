// The one tooltip of the page.
import { FRAME_KERNEL, FRAME_OWN } from './data.js';
import { el, fill } from './dom.js';
import { clamp, counted } from './format.js';
import { shortName } from './names.js';

const TIP_FRAMES = 16, TIP_OFFSET = 14, TIP_NAME_LENGTH = 72;

export const tooltip = el('div', { class: 'tooltip', role: 'status', hidden: 'hidden' });

/** @param {{clientX: number, clientY: number}} point @param {Child[]} children */
export function showTip({ clientX, clientY }, ...children) {
  fill(tooltip, ...children);
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const below = clientY + TIP_OFFSET;
  tooltip.style.left = `${clamp(clientX + TIP_OFFSET, 0, document.documentElement.clientWidth - width - 4)}px`;
  tooltip.style.top = `${below + height < innerHeight ? below : Math.max(0, clientY - TIP_OFFSET - height)}px`;
}

export function hideTip() {
  tooltip.hidden = true;
}

/** @param {Element} element @param {Child[]} children */
export function showTipAt(element, children) {
  const box = element.getBoundingClientRect();
  showTip({ clientX: box.left, clientY: box.bottom - 8 }, children);
}

/**
 * Gives each child of `row` a tip, which the pointer and the arrow keys both show.
 * @param {HTMLElement} row
 * @param {string} label
 * @param {(index: number) => Child[]} describe
 * @param {(index: number, event: KeyboardEvent) => void} [choose] Called on Enter.
 */
export function withTips(row, label, describe, choose) {
  let current = 0;
  /** @param {number} index -1 for none. */
  const point = index => {
    [...row.children].forEach((child, i) => child.classList.toggle('current', i === index));
    if (index < 0) hideTip();
    else showTipAt(row.children[current = index], describe(index));
  };
  Object.assign(row, { tabIndex: 0, role: 'application', ariaLabel: `${label}. The arrow keys show its figures.` });
  row.addEventListener('pointermove', event => {
    const index = [...row.children].findIndex(child => event.target instanceof Node && child.contains(event.target));
    if (index >= 0 && !event.buttons) showTip(event, describe(index));
  });
  row.addEventListener('pointerleave', hideTip);
  row.addEventListener('focus', () => row.matches(':focus-visible') && point(current));
  row.addEventListener('blur', () => point(-1));
  row.addEventListener('keydown', event => {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: Infinity }[event.key];
    if (event.key === 'Enter') choose?.(current, event);
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    point(clamp(next, 0, row.children.length - 1));
  });
  return row;
}

/** Columns of these heights, each as a share of the greatest. @param {number[]} heights @param {string} colour */
export function columnChart(heights, colour) {
  const most = Math.max(...heights);
  return el('div', 'bins', heights.map(height => {
    const part = el('i', colour);
    part.style.height = `${height && Math.max(100 * height / most, 3)}%`;
    return el('span', '', part);
  }));
}

/**
 * A stack, innermost first. Each run of kernel frames shows only its ends.
 * @param {import('./data.js').Stacks} stacks
 * @param {number} stack
 */
export function stackList(stacks, stack) {
  const all = stacks.frames(stack);
  const frames = all.filter((_, i) => !i || all.slice(i - 1, i + 2).some(near => stacks.kind(near) !== FRAME_KERNEL));
  return el('ol', 'stack',
    frames.slice(0, TIP_FRAMES).map(frame => el('li', stacks.kind(frame) === FRAME_OWN ? 'own' : '',
      shortName(stacks.name(frame), TIP_NAME_LENGTH), stacks.kind(frame) === FRAME_KERNEL && ' [kernel]')),
    frames.length > TIP_FRAMES && el('li', '', `and ${counted(frames.length - TIP_FRAMES, 'outer frame')}`));
}
