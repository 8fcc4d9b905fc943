// What `whyslow bottlenecks` says: the critical code, and each thread's criticality.
import { HOW_TO_RECORD, HOW_TO_RECORD_SWITCHES, lacking, limitationNotices } from './base/advice.js';
import { load } from './base/data.js';
import { bar, card, command, el, hint, legend, link, notice, scrollBox, table } from './base/dom.js';
import { formatCount, formatShare, formatTime } from './base/format.js';

export const SCHEDULE_TOPICS = ['switches', 'wakers', 'outside_wakers', 'interrupts', 'privileges', 'losses'];

/** @param {Overview} overview */
export function lackingSwitches(overview) {
  return lacking(overview, 'This trace has no context switches', {
    topics: ['switches', 'privileges'], inWindow: false, why: 'This view needs them. Either of these records them:',
    commands: [HOW_TO_RECORD, HOW_TO_RECORD_SWITCHES],
  });
}

/** @param {Sections['criticality']['sections'][number]} section @param {number} wallNs */
function sectionCard({ heading, topics, of_wall_time: isOfWall, if_empty: ifEmpty }, wallNs) {
  if (!topics.length) return ifEmpty && card(heading, el('p', '', ifEmpty));
  return card(heading, topics.map(({ ns, subject, rest, details }) => el('div', 'cause',
    el('div', '', el('b', '', formatTime(ns)), isOfWall && [' ', el('span', 'hint', formatShare(ns, wallNs))],
      isOfWall && bar(['running', ns / wallNs])),
    el('div', '', el('p', '', el('b', 'name', subject), rest), details.map(detail => hint(detail))))));
}

/** @param {Sections['criticality']} criticality @param {number} wallNs */
function criticalThreadsCard({ threads, thread_count: threadCount }, wallNs) {
  const widest = Math.max(1, ...threads.map(thread => thread.criticality_ns + thread.runnable_share_ns));
  return card('Threads',
    hint('Each moment is divided among the threads that were active. A thread earns criticality while it runs, or '
      + 'while its wait holds everybody up, so one that works while the others wait earns the most.'),
    scrollBox('Threads',
      table(['Thread', '>Id', '>Criticality', '>Of wall time', '>Runnable share', ''], threads.map(thread => [
      link(thread.name + (thread.heartbeat ? ' (heartbeat)' : '') || '[unnamed]',
        { view: 'timeline', search: thread.tid }),
      String(thread.tid), formatTime(thread.criticality_ns), formatShare(thread.criticality_ns, wallNs),
      formatTime(thread.runnable_share_ns),
      bar(['running', (thread.criticality_ns - thread.blocked_share_ns) / widest],
        ['timer', thread.blocked_share_ns / widest], ['runnable', thread.runnable_share_ns / widest]),
    ]))),
    legend(['running', 'criticality, running'], ['timer', 'criticality, in a wait that held everybody up'],
      ['runnable', 'runnable share, while waiting for a CPU']),
    threadCount > threads.length
      && notice(`These are the ${threads.length} most critical of ${formatCount(threadCount)} threads.`));
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function criticalityView(overview) {
  if (!overview.has_schedule) return lackingSwitches(overview);
  const criticality = await load('criticality'), wallNs = overview.end_ns - overview.start_ns;
  return {
    element: el('div', 'reading',
      card('', el('p', 'headline', criticality.headline), limitationNotices(overview, ...SCHEDULE_TOPICS),
        command(`whyslow bottlenecks${overview.arguments}`)),
      criticality.sections.map(section => sectionCard(section, wallNs)), criticalThreadsCard(criticality, wallNs)),
  };
}
