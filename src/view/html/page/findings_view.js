// The summary, as in the terminal, with links to the evidence.
import { bar, card, command, el, link, notice, table } from './dom.js';
import { formatCount, formatLine, formatShare, formatTime } from './format.js';

const LEAST_WALL_SHARE = 0.005;

/** @param {Finding} finding @param {Overview} overview */
function evidenceFor(finding, overview) {
  /** @param {string} weight @param {string} name */
  const flame = (weight, name) => overview.has_stacks
    && link(`Flame graph by ${name}`, { view: 'flame', weight, search: finding.function });
  const source = overview.annotated.includes(finding.function)
    && link('Source', { view: 'source', function: finding.function });
  const timeline = link('Timeline', { view: 'timeline' }), path = link('Critical path', { view: 'timeline', path: 0 });
  /** @type {Record<string, Child[]>} */
  const byKind = {
    slow_executions: [link('Compare fast and slow', { view: 'compare' }),
      link('Critical path of an example', { view: 'timeline', with: finding.function }), source],
    hang: [timeline, flame('wait', 'wait')],
    path: [path, source],
    bottleneck: [flame('criticality', 'criticality'), link('Criticality', { view: 'threads' }), timeline, source],
    hot: [source, flame('cpu', 'CPU'), !overview.has_stacks && timeline],
    lock: [flame('wait', 'wait'), timeline],
    spinning: [source, flame('cpu', 'CPU')],
    idle: [flame('wait', 'wait'), timeline],
    variation: [link('Latency', { view: 'latency', search: finding.function })],
  };
  return byKind[finding.kind] ?? [timeline];
}

/** The sentence, with the finding's function standing out. @param {Finding} finding */
function emphasize({ sentence, function: name }) {
  const at = name ? ` ${sentence} `.replace(/[,.](?= )/g, ' ').indexOf(` ${name} `) : -1;
  return at < 0 ? [sentence] : [sentence.slice(0, at), el('b', 'name', name), sentence.slice(at + name.length)];
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function findingsView(overview) {
  const { findings, verdict, wall, stuck, caveats, duration_ns: durationNs } = overview.summary;
  const shares = wall.filter(row => row.wall_ns >= LEAST_WALL_SHARE * durationNs);
  return {
    element: el('div', 'reading',
      card('What to fix first', verdict && el('p', '', verdict),
        el('ol', 'findings', findings.map(finding => el('li', '',
          el('p', '', emphasize(finding)),
          el('div', 'evidence', evidenceFor(finding, overview), finding.command && command(finding.command)))))),
      shares.length > 0 && card('Where the wall time went', table(['>Share', '>Time', '', ''], shares.map(row => [
        formatShare(row.wall_ns, durationNs), formatTime(row.wall_ns), bar(['running', row.wall_ns / durationNs]),
        row.label,
      ]))),
      stuck.length > 0 && card('Threads still waiting', table(['Thread', '>For', 'In'], stuck.map(group => [
        `${group.thread} (tid ${group.tid}${group.threads > 1 ? ` and ${formatCount(group.threads - 1)} more` : ''})`,
        (group.began_earlier ? 'over ' : '') + formatTime(group.waited_ns),
        el('span', 'name', `${group.function} ${formatLine(group)}`),
      ]))),
      caveats.length > 0 && card('Keep in mind', caveats.map(caveat => notice(caveat)))),
  };
}
