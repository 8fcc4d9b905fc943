// The summary, as in the terminal, with links to the evidence.
import { bar, card, command, el, hint, link, notice, table } from './base/dom.js';
import { formatShare, formatTime } from './base/format.js';
import { routeNumber } from './base/route.js';

const LEAST_WALL_SHARE = 0.005;

/** The finding that the fragment names. They count from 1. @param {Overview} overview */
export function routeFinding(overview) {
  const number = routeNumber('finding') ?? 0, finding = overview.findings[number - 1];
  return finding && { ...finding, number };
}

/** The sentence, with the finding's function standing out, and its gain apart. @param {Finding} finding */
export function findingText({ sentence, name, gain }, runNs = 0) {
  const text = gain ? sentence.replace(` ${gain.sentence}`, '') : sentence;
  const at = name ? ` ${text} `.replace(/[,.](?= )/g, ' ').indexOf(` ${name} `) : -1;
  return [
    el('p', '', at < 0 ? text : [text.slice(0, at), el('b', 'name', name), text.slice(at + name.length)], gain && ' '),
    gain && el('p', 'gain', bar(['disk', gain.low_ns / runNs], ['other', (gain.high_ns - gain.low_ns) / runNs]),
      gain.sentence),
  ];
}

/**
 * Heads a view that a finding's link has opened.
 * @param {Finding & {number: number}} finding
 * @param {Overview} overview
 * @param {Child[]} children
 */
export function findingBanner(finding, overview, ...children) {
  return el('section', { class: 'card banner', tabindex: '-1' },
    el('h2', '', `Finding ${finding.number} of ${overview.findings.length}`),
    findingText(finding, overview.end_ns - overview.start_ns), ...children);
}

/**
 * The links to all that shows this very finding.
 * @param {Finding} finding
 * @param {number} number
 * @param {string} noun
 */
export function findingLinks({ cause, lock, measure, on_timeline: isOnTimeline }, number, noun) {
  // That time passes after the reply, where no view has anything to show.
  if (measure === 'held') return [];
  if (cause) {
    const fields = { fast: cause.fast, slow: cause.slow, cause: cause.index + 1 };
    return [link('Compare fast and slow', { view: 'compare', ...fields }),
      cause.example > 0
        && link(`Example: ${noun} ${cause.example}`, { view: 'timeline', ...fields, path: cause.example })];
  }
  return [link('Evidence', { view: 'evidence', finding: number }),
    isOnTimeline && link('On the timeline', { view: 'timeline', finding: number }),
    lock > 0 && link('Holders and waiters', { view: 'locks', finding: number, lock })];
}

/** @param {Overview} overview */
export function wallCard({ wall, start_ns: startNs, end_ns: endNs }) {
  const durationNs = endNs - startNs, shares = wall.filter(row => row.wall_ns >= LEAST_WALL_SHARE * durationNs);
  return shares.length > 0
    && card('Where the wall time went', table(['>Share', '>Time', '', 'State'], shares.map(row => [
    formatShare(row.wall_ns, durationNs), formatTime(row.wall_ns), bar(['running', row.wall_ns / durationNs]),
      row.label,
  ])));
}

/** @param {Overview} overview */
export function stuckCard({ stuck }) {
  return stuck.length > 0 && card('Threads still waiting', stuck.map(({ phrase, outline }) =>
    el('div', 'topic', el('p', '', phrase), outline && hint(outline))));
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function findingsView(overview) {
  const { findings, verdict, service } = overview;
  // The terminal leaves some limitations to another command, and the page has room for all.
  const caveats = new Set([...overview.caveats.filter(caveat => !/^\d+ more limitations? /.test(caveat)),
    ...overview.limitations.map(({ sentence }) => sentence)]);
  return {
    element: el('div', 'reading',
      service && card('', el('p', 'headline', service), link('Requests over time', { view: 'executions' })),
      card('What to fix first', verdict && el('p', '', verdict),
        findings.length > 0 && el('ol', 'findings', findings.map((finding, i) => el('li', '',
          findingText(finding, overview.end_ns - overview.start_ns),
          el('div', 'links', findingLinks(finding, i + 1, overview.noun),
            finding.command && command(finding.command)))))),
      wallCard(overview), stuckCard(overview),
      caveats.size > 0 && card('Keep in mind', [...caveats].map(caveat => notice(caveat)))),
  };
}
