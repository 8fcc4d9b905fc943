// The one tooltip of the page.
import { FRAME_KERNEL, FRAME_OWN } from './data.js';
import { el, fill } from './dom.js';
import { clamp, counted } from './format.js';

const TIP_FRAMES = 16, TIP_OFFSET = 14;

export const tooltip = el('div', { class: 'tooltip', role: 'status', hidden: 'hidden' });

/** @param {{clientX: number, clientY: number}} point @param {(Child | Child[])[]} children */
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

/** @param {HTMLElement} element @param {() => Child[]} describe */
export function withTip(element, describe) {
  element.addEventListener('pointermove', event => showTip(event, describe()));
  element.addEventListener('pointerleave', hideTip);
  return element;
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
      stacks.name(frame), stacks.kind(frame) === FRAME_KERNEL && ' [kernel]')),
    frames.length > TIP_FRAMES && el('li', '', `and ${counted(frames.length - TIP_FRAMES, 'outer frame')}`));
}
