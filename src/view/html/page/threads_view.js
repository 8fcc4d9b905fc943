// Criticality, by thread and by place in the code.
import { load } from './data.js';
import { bar, card, command, el, hint, lacking, legend, link, notice, table } from './dom.js';
import { HOW_TO_RECORD } from './flame_view.js';
import { formatCount, formatLine, formatShare, formatTime } from './format.js';

const MAX_CRITICAL_PLACES = 25;

export const HOW_TO_RECORD_SWITCHES = 'perf sched record -- PROGRAM && whyslow import perf.data -o whyslow.trace';

/** @param {Overview} overview @returns {Promise<View>} */
export async function threadsView(overview) {
  if (!overview.has_schedule)
    return lacking('This trace has no context switches', 'Criticality needs them. Either of these records them:',
      HOW_TO_RECORD, HOW_TO_RECORD_SWITCHES);
  const { threads, findings, threshold, thread_count: threadCount, idle_ns: idleNs } = await load('criticality');
  const wallNs = overview.summary.duration_ns;
  const widest = Math.max(1, ...threads.map(thread => thread.criticality_ns + thread.runnable_share_ns));
  const places = findings.slice(0, MAX_CRITICAL_PLACES).filter(place => place.critical_ns >= wallNs / 1000);
  return {
    element: el('div', 'reading',
      card('Criticality by thread',
        hint('Each moment is divided among the threads that were active, so a thread that works while the others wait '
          + `earns the most. ${idleNs ? `For ${formatTime(idleNs)} the program was idle, which nobody earns.` : ''}`),
        el('div', { class: 'scroll', tabindex: '0' }, table(['Thread', '>Id', '>Criticality', '>Of wall time', ''],
          threads.map(thread => [
            thread.name + (thread.heartbeat ? ' (heartbeat)' : ''), String(thread.tid),
              formatTime(thread.criticality_ns),
            formatShare(thread.criticality_ns, wallNs),
            bar(['running', (thread.criticality_ns - thread.blocked_share_ns) / widest],
              ['timer', thread.blocked_share_ns / widest], ['runnable', thread.runnable_share_ns / widest]),
          ]))),
        legend(['running', 'running'], ['timer', 'in a wait that held everybody up'],
          ['runnable', 'its share while waiting for a CPU']),
        threadCount > threads.length
          && notice(`These are the ${threads.length} most critical of ${formatCount(threadCount)} threads.`)),
      card('Critical code',
        hint(`The places with the most time while fewer than ${threshold} threads were active.`),
        places.length > 0 && table(['>Time', '', 'Function', 'Thread', 'State'], places.map(place => [
          formatTime(place.critical_ns),
          bar([place.state === 'blocked' ? 'timer' : place.state, place.critical_ns / wallNs]),
          [el('span', 'name', link(place.function, { view: 'flame', weight: 'criticality', search: place.function })),
            ' ', el('span', 'hint', formatLine(place))],
          place.thread, place.waits_for ? `blocked (${place.waits_for})` : place.state,
        ])),
        command(`whyslow bottlenecks${overview.arguments}`))),
  };
}
