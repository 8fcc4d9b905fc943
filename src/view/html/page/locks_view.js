// Each contended lock, with its holders and its waiters.
import { limitationNotices } from './base/advice.js';
import { load } from './base/data.js';
import { bar, card, choice, el, fill, hint, link, refill, scrollBox, table } from './base/dom.js';
import { capitalized, formatCount, formatMoment, formatTime } from './base/format.js';
import { navigate, routeNumber } from './base/route.js';
import { columnChart, withTips } from './base/tooltip.js';
import { SCHEDULE_TOPICS, lackingSwitches } from './criticality_view.js';
import { findingBanner, routeFinding } from './findings_view.js';

/** @param {string} title @param {LockRow[]} rows @param {string} ifNone */
function lockRows(title, rows, ifNone) {
  const widest = Math.max(1, ...rows.map(row => row.ns));
  const list = rows.map(({ phrase, outline, ns }) => el('div', 'cause',
    el('div', '', ns > 0 && [el('b', '', formatTime(ns)), bar(['running', ns / widest])]),
    el('div', '', el('p', '', capitalized(phrase)), outline && hint(outline))));
  return [el('h3', '', title), rows.length ? scrollBox(title, list) : hint(ifNone)];
}

/** @param {ContendedLock} lock @param {number} periodNs @param {Overview} overview */
function queueChart({ queue }, periodNs, { start_ns: startNs, end_ns: endNs }) {
  return el('figure', 'histogram',
    el('figcaption', '', `Threads blocked on it over time, up to ${Math.max(...queue).toFixed(1)} on average`),
    withTips(columnChart(queue, 'timer'), 'Waiters over time', i => [
      `${queue[i].toFixed(2)} threads on average, for ${formatTime(periodNs)} from `,
      formatMoment(startNs + i * periodNs, periodNs)]),
    el('div', 'ends', [startNs, endNs].map(ns => el('span', '', ns ? formatTime(ns) : '0'))));
}

/** @param {ContendedLock} lock @param {number} number @param {number} periodNs @param {Overview} overview */
function lockDetails(lock, number, periodNs, overview) {
  const { waiters } = lock;
  return [
    el('p', '', el('b', '', formatTime(lock.ns)), ` of thread time${lock.totals}.`),
    waiters.length > 0 && el('div', 'links', link('Its waits on the timeline', { view: 'timeline', lock: number })),
    waiters.length > 0 && queueChart(lock, periodNs, overview),
    ...lockRows('Holders, by the waiting that they cause', lock.holders, 'The trace does not show who held it.'),
    ...lockRows('Waiters, by place', lock.sites, ''),
    waiters.length > 0 && el('div', '', el('h3', '', 'Waiters, by thread'),
      table(['Thread', '>Id', '>Blocked', ''], waiters.map(({ name, tid, ns }) => [
        link(name || '[unnamed]', { view: 'timeline', lock: number, search: tid }), String(tid), formatTime(ns),
        bar(['timer', ns / waiters[0].ns])])),
      lock.waiter_count > waiters.length && hint(`These are ${waiters.length} of ${formatCount(lock.waiter_count)}.`)),
  ];
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function locksView(overview) {
  if (!overview.has_schedule) return lackingSwitches(overview);
  const { locks, count, period_ns: periodNs } = await load('locks');
  const warnings = limitationNotices(overview, 'objects', ...SCHEDULE_TOPICS);
  if (!locks.length) {
    return {
      element: el('section', 'card lacking', el('h2', '', 'No lock was contended'), warnings,
        el('p', '', 'No thread was seen to wait for one',
          overview.is_narrowed && ' in this part of the recording', '.')),
    };
  }
  const banner = el('div'), list = scrollBox('Locks'), title = el('h2'), details = el('div');

  function update() {
    const finding = routeFinding(overview), wanted = routeNumber('lock') ?? 0, number = locks[wanted - 1] ? wanted : 1;
    const grid = table(['Lock', '>Thread time'], locks.map((lock, i) => [
      [choice(capitalized(lock.title), () => navigate({ lock: i + 1, finding: null }), String(i)),
        el('div', 'hint', lock.sites[0]?.phrase)],
      formatTime(lock.ns)]));
    grid.tBodies[0].rows[number - 1].classList.add('hot');
    refill(list, grid);
    fill(banner, finding && findingBanner(finding, overview,
      hint('That is wall time. The figures below are the time of all its waiters, who often wait at once.')));
    fill(title, capitalized(locks[number - 1].title));
    fill(details, lockDetails(locks[number - 1], number, periodNs, overview));
    return banner.firstElementChild ?? (wanted ? title : undefined);
  }

  return {
    update,
    element: el('div', '', banner, warnings, el('div', 'columns narrow-first',
      card('Locks', list,
        count > locks.length && hint(`These are the ${locks.length} costliest of ${formatCount(count)}.`)),
      card('', title, details))),
  };
}
