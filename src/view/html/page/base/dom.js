// The elements from which views are made. Text only ever becomes text nodes.
import { adjust, fragmentFor, navigate, route, routeChoice } from './route.js';

/** @param {ParentNode} parent @param {Child} child */
function appendAll(parent, child) {
  if (Array.isArray(child)) child.forEach(each => appendAll(parent, each));
  else if (child) parent.append(child);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  appendAll(fragment, children);
  parent.replaceChildren(fragment);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes A string is the class.
 * @param {Child[]} children
 */
export function el(tag, attributes = '', ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes))
    if (value) element.setAttribute(key, value);
  appendAll(element, children);
  return element;
}

/** @param {Child} text @param {import('./route.js').RouteFields} fields */
export function link(text, fields) {
  return el('a', { href: fragmentFor(fields) }, text);
}

/** @param {string} text @param {() => void} act @param {string} label For a button whose text is a symbol. */
export function button(text, act, label = '') {
  const element = el('button', { type: 'button', 'aria-label': label, title: label }, text);
  element.addEventListener('click', act);
  return element;
}

/** A button that looks like a link. @param {Child} text @param {() => void} act @param {string} key See refill(). */
export function choice(text, act, key) {
  const element = el('button', { type: 'button', class: 'plain', 'data-key': key }, text);
  element.addEventListener('click', act);
  return element;
}

/** Like fill(), but the focus passes to the new element with the same `data-key`. @type {typeof fill} */
export function refill(parent, ...children) {
  const key = parent.querySelector(':focus')?.getAttribute('data-key');
  fill(parent, ...children);
  const heir = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** A box whose scroll position is remembered. @param {string} name @param {Child[]} children */
export function scrollBox(name, ...children) {
  return el('div', { class: 'scroll', tabindex: '0', role: 'group', 'aria-label': name, 'data-scroll': name },
    ...children);
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return el('section', 'card', title && el('h2', '', title), ...children);
}

/** @param {Child[]} children */
export function hint(...children) {
  return el('p', 'hint', ...children);
}

/** What the page left out or merged, or what weakens a result. @param {Child[]} children */
export function notice(...children) {
  return el('p', 'notice', ...children);
}

/** @param {string} text */
export function command(text) {
  return el('code', 'command', text);
}

/** @param {[colour: string, share: number][]} parts */
export function bar(...parts) {
  return el('span', { class: 'bar', 'aria-hidden': 'true' }, parts.map(([colour, share]) => {
    const part = el('i', colour);
    part.style.width = `${100 * share || 0}%`;
    return part;
  }));
}

/** @param {[colour: string, meaning: string][]} entries */
export function legend(...entries) {
  return el('div', 'legend', entries.map(([colour, meaning]) => el('span', '', el('i', colour), meaning)));
}

/**
 * A heading that starts with > is that of a column of numbers.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const alignment = headings.map(heading => heading.startsWith('>') ? 'number' : '');
  return el('table', '',
    el('thead', '', el('tr', '', headings.map((heading, i) =>
      el(heading ? 'th' : 'td', alignment[i], heading.replace(/^>/, ''))))),
    el('tbody', '', rows.map(cells => el('tr', '', cells.map((cell, i) => el('td', alignment[i], cell))))));
}

/**
 * Buttons that set one field of the fragment. `sync` shows the field's value, and returns it.
 * @template {string} Choice
 * @param {string} title
 * @param {string} key
 * @param {Record<Choice, string>} choices
 * @param {NoInfer<Choice>} [usual]
 */
export function switcher(title, key, choices, usual) {
  const names = /** @type {Choice[]} */ (Object.keys(choices));
  const buttons = names.map(name => button(choices[name], () => navigate({ [key]: name })));
  return {
    element: el('div', { class: 'switcher', role: 'group', 'aria-label': title }, el('span', '', title), buttons),
    sync() {
      const chosen = routeChoice(key, choices, usual);
      buttons.forEach((element, i) => element.setAttribute('aria-pressed', String(names[i] === chosen)));
      return chosen;
    },
  };
}

/** The box for the fragment's `search`. `sync` returns its text, trimmed and in lower case. */
export function searchBox(what = 'functions') {
  const element = el('input', { type: 'search', placeholder: `Search ${what}  ( / )`, 'aria-label': `Search ${what}` });
  element.addEventListener('input', () => adjust({ search: element.value }));
  return {
    element,
    sync() {
      const text = route().get('search') ?? '';
      if (element.value !== text) element.value = text;
      return text.trim().toLowerCase();
    },
  };
}

/**
 * A box that sets a field of the fragment to `value`, and otherwise removes it. `sync` returns whether it is set.
 * @param {string} title
 * @param {string} key
 * @param {string} value
 */
export function checkBox(title, key, value, isInverted = false) {
  const input = el('input', { type: 'checkbox' });
  input.addEventListener('change', () => adjust({ [key]: input.checked === isInverted ? null : value }));
  return {
    element: el('label', '', input, title),
    sync: () => input.checked = (route().get(key) === value) !== isInverted,
  };
}
