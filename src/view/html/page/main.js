// The frame of the page: its heading, tabs and theme.
import { compareView } from './compare_view.js';
import { hasSection, load } from './data.js';
import { button, el, fill, lacking } from './dom.js';
import { findingsView } from './findings_view.js';
import { flameView } from './flame_view.js';
import { counted } from './format.js';
import { latencyView } from './latency_view.js';
import { adjust, followRoute, route, routeChoice } from './route.js';
import { sourceView } from './source_view.js';
import { threadsView } from './threads_view.js';
import { timelineView } from './timeline_view.js';
import { hideTip, tooltip } from './tooltip.js';

/** @type {Record<string, [title: string, make: (overview: Overview) => Promise<View>]>} */
const VIEWS = {
  findings: ['Findings', findingsView],
  flame: ['Flame graph', flameView],
  timeline: ['Timeline', timelineView],
  compare: ['Compare', compareView],
  ...hasSection('latency') && { latency: ['Latency', latencyView] },
  threads: ['Criticality', threadsView],
  source: ['Source', sourceView],
};

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
let chosenTheme = '';

// Links between views carry no theme, so the last choice stays, and goes back into the fragment.
function applyTheme() {
  chosenTheme = route().get('theme') ?? chosenTheme;
  const isDark = chosenTheme ? chosenTheme === 'dark' : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  if (chosenTheme && !route().has('theme')) adjust({ theme: chosenTheme });
}

function toggleTheme() {
  adjust({ theme: document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark' });
}

/** @param {HTMLElement[]} tabs */
function listenForShortcuts(tabs) {
  document.addEventListener('keydown', event => {
    if (event.target instanceof HTMLInputElement || event.ctrlKey || event.altKey || event.metaKey) return;
    tabs[Number(event.key) - 1]?.click();
    const search = document.querySelector('input[type=search]');
    if (event.key === '/' && search instanceof HTMLElement) {
      event.preventDefault();
      search.focus();
    }
  });
}

/** @param {Overview} overview */
function startPage(overview) {
  const names = Object.keys(VIEWS), main = el('main');
  const tabs = names.map((name, i) => el('a', { href: `#view=${name}`, title: `Key: ${i + 1}` }, VIEWS[name][0]));
  document.title = `whyslow: ${overview.summary.headline}`;
  document.body.append(
    el('header', '',
      el('div', 'heading', el('h1', '', 'whyslow'), el('p', '', overview.summary.headline),
        button('◐', toggleTheme, 'Switch between light and dark')),
      el('nav', { 'aria-label': 'Views' }, tabs)),
    main,
    el('footer', 'hint', `whyslow ${overview.version}, from ${counted(overview.events, 'event')}. This file uses no `
      + 'network. Before you share it: it holds the command line, the names of threads, functions and files, and '
      + 'source lines and machine code of the hottest functions.'),
    tooltip);
  listenForShortcuts(tabs);

  /** @type {Map<string, Promise<View>>} */
  const made = new Map();
  async function show() {
    applyTheme();
    const name = routeChoice('view', VIEWS), tab = tabs[names.indexOf(name)];
    const fields = new URLSearchParams(route());
    fields.delete('theme');
    fields.set('view', name);
    tab.href = `#${fields}`;
    tabs.forEach(other => other.setAttribute('aria-current', other === tab ? 'page' : 'false'));
    main.setAttribute('aria-busy', 'true');
    const making = made.get(name) ?? VIEWS[name][1](overview);
    made.set(name, making);
    const view = await making;
    if (name !== routeChoice('view', VIEWS)) return;
    if (main.firstChild !== view.element) {
      hideTip();
      fill(main, view.element);
      main.dataset.view = name;
    }
    view.update?.(route());
    main.setAttribute('aria-busy', 'false');
  }
  systemIsDark.addEventListener('change', show);
  followRoute(show);
}

window.addEventListener('unhandledrejection', event => {
  fill(document.querySelector('main') ?? document.body, lacking('This cannot be shown',
    `The file may be damaged, or the browser older than 2023. ${event.reason}`).element);
});
applyTheme();
load('overview').then(startPage);
