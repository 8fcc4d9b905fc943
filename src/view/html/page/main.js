// The frame of the page: its heading, tabs, theme, and where each view was left.
import { hasSection, load } from './base/data.js';
import { button, card, el, fill } from './base/dom.js';
import { capitalized, counted } from './base/format.js';
import { adjust, followRoute, memory, remember, route, routeChoice, visit } from './base/route.js';
import { hideTip, tooltip } from './base/tooltip.js';
import { criticalityView } from './criticality_view.js';
import { evidenceView } from './evidence_view.js';
import { compareView } from './executions/compare_view.js';
import { executionsView } from './executions/executions_view.js';
import { findingsView } from './findings_view.js';
import { locksView } from './locks_view.js';
import { sourceView } from './source_view.js';
import { flameView } from './stacks/flame_view.js';
import { functionsView } from './stacks/functions_view.js';
import { latencyView } from './stacks/latency_view.js';
import { timelineView } from './timeline/timeline_view.js';

/**
 * By their names in the fragment, which links that people have kept rely on. One without a title has no tab.
 * @param {Overview} overview
 * @returns {Record<string, [title: string, make: (overview: Overview) => Promise<View>]>}
 */
const viewsOf = overview => ({
  findings: ['Findings', findingsView],
  flame: ['Flame graph', flameView],
  timeline: ['Timeline', timelineView],
  compare: ['Compare', compareView],
  ...hasSection('latency') && { latency: ['Latency', latencyView] },
  threads: ['Criticality', criticalityView],
  source: ['Source', sourceView],
  functions: ['Functions', functionsView],
  locks: ['Locks', locksView],
  executions: [`${capitalized(overview.noun)}s`, executionsView],
  evidence: ['', evidenceView],
});

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

function applyTheme() {
  const isDark = memory.theme ? memory.theme === 'dark' : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
}

function toggleTheme() {
  memory.theme = document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
  adjust({});
}

/** @param {string} name */
function rememberedFragment(name) {
  return memory.fragments[name] ?? `view=${name}`;
}

/** @param {string} name @param {string} title @param {number} index */
function makeTab(name, title, index) {
  const tab = el('a', { href: `#${rememberedFragment(name)}`, title: `Key: ${(index + 1) % 10}`, 'data-view': name },
    title);
  tab.addEventListener('click', event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(new URLSearchParams(rememberedFragment(name)), 'return');
  });
  return tab;
}

/** @param {HTMLElement} main @param {HTMLElement[]} tabs */
function listenForShortcuts(main, tabs) {
  document.addEventListener('keydown', event => {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    if (event.target instanceof HTMLInputElement && event.target.type !== 'checkbox') {
      if (event.key !== 'Escape') return;
      event.preventDefault(); // It would also clear the box.
      event.target.blur();
      const graph = main.querySelector('.frame[tabindex="0"], .lanes');
      if (graph instanceof HTMLElement) graph.focus({ preventScroll: true });
    } else if (/^\d$/.test(event.key)) {
      event.preventDefault();
      tabs[(Number(event.key) + 9) % 10]?.click();
    } else if (event.key === '/' && main.querySelector('input[type=search]')) {
      event.preventDefault();
      /** @type {HTMLInputElement} */ (main.querySelector('input[type=search]')).select();
    }
  });
}

/** The window, and each box of the view that scrolls, by its key in `memory`. @param {HTMLElement} main */
function scrollersOf(main) {
  return new Map([document.documentElement, ...main.querySelectorAll('[data-scroll]')]
    .map(box => [`${main.dataset.view}/${box.getAttribute('data-scroll') ?? ''}`, box]));
}

/** @param {HTMLElement} main */
function rememberScrolls(main) {
  if (!main.dataset.view) return;
  scrollersOf(main).forEach((box, key) => { memory.scrolls[key] = box.scrollTop; });
  remember();
}

/** @param {Element} target */
function reveal(target) {
  if (!(target instanceof HTMLElement)) return;
  if (!target.hasAttribute('tabindex')) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: 'nearest' });
}

/** @param {Overview} overview */
function startPage(overview) {
  const views = viewsOf(overview), main = el('main');
  const tabs = Object.keys(views).filter(name => views[name][0]).map((name, i) => makeTab(name, views[name][0], i));
  document.title = `whyslow: ${overview.headline}`;
  document.body.append(
    el('header', '',
      el('div', 'heading', el('h1', '', 'whyslow'), el('p', '', overview.headline),
        button('◐', toggleTheme, 'Switch between light and dark')),
      el('nav', { 'aria-label': 'Views' }, tabs)),
    main,
    el('footer', 'hint', `whyslow ${overview.version}, from ${counted(overview.events, 'event')}. This file uses no `
      + 'network. Before you share it: it holds the command lines of the recorded processes, the names of threads, '
      + 'functions, files and requests, and source lines and machine code of the findings and the hottest functions.'),
    tooltip);
  listenForShortcuts(main, tabs);
  document.addEventListener('scroll', () => rememberScrolls(main), true);

  /** @type {Map<string, Promise<View>>} */
  const made = new Map();
  /** @param {import('./base/route.js').Arrival} arrival */
  async function show(arrival) {
    applyTheme();
    const name = routeChoice('view', views);
    route().set('view', name);
    memory.fragments[name] = String(route());
    for (const tab of tabs) {
      tab.setAttribute('aria-current', tab.dataset.view === (views[name][0] ? name : 'findings') ? 'page' : 'false');
      tab.href = `#${rememberedFragment(tab.dataset.view ?? '')}`;
    }
    main.setAttribute('aria-busy', 'true');
    const making = made.get(name) ?? views[name][1](overview);
    made.set(name, making);
    const view = await making;
    if (name !== routeChoice('view', views)) return;
    const isSwapped = main.firstChild !== view.element;
    if (isSwapped) {
      rememberScrolls(main);
      hideTip();
      fill(main, view.element);
      main.dataset.view = name;
    }
    const target = view.update?.(route());
    if (isSwapped && arrival === 'return')
      scrollersOf(main).forEach((box, key) => { box.scrollTop = memory.scrolls[key] ?? 0; });
    else if (isSwapped) scrollTo(0, 0);
    if (target && arrival === 'link') reveal(target);
    main.setAttribute('aria-busy', 'false');
  }
  systemIsDark.addEventListener('change', () => show('control'));
  window.addEventListener('resize', () => show('control'));
  followRoute(show);
}

window.addEventListener('unhandledrejection', event => {
  fill(document.querySelector('main') ?? document.body, card('This cannot be shown',
    el('p', '', `The file may be damaged, or the browser older than 2023. ${event.reason}`)));
});
applyTheme();
load('overview').then(startPage);
