// A service's requests, or any other executions, over time and by kind.
import { lacking, limitationNotices } from '../base/advice.js';
import { load } from '../base/data.js';
import { card, command, el, hint, legend, link, notice, scrollBox, table } from '../base/dom.js';
import { capitalized, counted, formatCount, formatExactTime, formatMoment, formatTime } from '../base/format.js';
import { visit } from '../base/route.js';
import { columnChart, withTips } from '../base/tooltip.js';
import { Scatter } from './scatter.js';

const LISTED_EXECUTIONS = 100, FEWEST_TO_COMPARE = 20;

/** @param {Overview} overview @param {Sections['executions']} section */
export function countedExecutions({ noun, service }, { count, definition }) {
  return counted(count, noun) + (definition && !service ? ` (${definition})` : '');
}

/** @param {Overview} overview @param {Sections['executions']} section */
export function lackingExecutions(overview, { caveats, problem, filtered_out: filteredOut }) {
  return lacking(overview, `There are no finished ${overview.noun}s`, {
    topics: ['requests'], inWindow: filteredOut > 0,
    why: problem ? capitalized(problem)
      : `${caveats.join(' ')} To see why some requests, frames or jobs are slower than `
      + 'others, record a service under load, or name the function that handles one, or the points where one begins '
      + 'and ends:',
    commands: problem ? [] : ['sudo whyslow record -p PID', 'sudo whyslow record --execution FUNCTION -- PROGRAM',
      'sudo whyslow record --begin POINT --end POINT -- PROGRAM'],
  });
}

/**
 * @param {Sections['executions']['list']} list
 * @param {number[]} members
 * @param {string[]} names
 * @param {string} noun
 */
export function slowestTable(list, members, names, noun) {
  const slowest = [...members].sort((a, b) => list.duration[b] - list.duration[a] || a - b).slice(0, LISTED_EXECUTIONS);
  const hasNames = Boolean(names[list.name[0]]);
  return table([capitalized(noun), hasNames ? 'Name' : 'Thread', '>Start', '>Duration'], slowest.map(i => [
    [link(`#${list.id[i]}`, { view: 'timeline', path: list.id[i] }), list.lost[i] > 0 && ' (lost events)'],
    names[(hasNames ? list.name : list.thread)[i]], formatTime(list.start[i]), formatTime(list.duration[i]),
  ]));
}

/** @param {Sections['executions']} section @param {Overview} overview */
function rateChart({ periods, period_ns: periodNs }, { start_ns: startNs, end_ns: endNs, noun }) {
  /** @param {number} period */
  const from = period => startNs + period * periodNs;
  const most = Math.max(...periods.count) * 1e9 / periodNs;
  const chart = withTips(columnChart(periods.count, 'other'), `${noun}s over time`, i => [
    el('b', '', `${counted(periods.count[i], noun)} began in ${formatTime(periodNs)} from `,
      formatMoment(from(i), periodNs)),
    periods.count[i] > 0 && el('p', '', `p50 ${formatTime(periods.p50[i])}, `,
      periods.count[i] >= 100 && `p99 ${formatTime(periods.p99[i])}, `, `max ${formatTime(periods.max[i])}`),
  ], i => visit(new URLSearchParams({
    view: 'compare', slow: `start>=${formatExactTime(from(i))},start<${formatExactTime(from(i + 1))}`,
  }), 'link'));
  return el('figure', 'histogram',
    el('figcaption', '', `How many began, up to ${most < 10 ? most.toFixed(1) : formatCount(most)} a second`),
    chart, el('div', 'ends', [0, 0.25, 0.5, 0.75, 1].map(share =>
      el('span', '', formatMoment(startNs + share * (endNs - startNs), periodNs)))));
}

/** @param {Sections['executions']} section @param {string[]} names */
function kindsCard({ kinds, kind_count: count }, names) {
  return count > 0
    && card('By name', scrollBox('Kinds', table(['Name', '>Count', '>Total', '>p50', '>p90', '>p99', '>Max', ''],
    kinds.name.map((name, i) => [
      el('code', '', names[name]), formatCount(kinds.count[i]), formatTime(kinds.total[i]), formatTime(kinds.p50[i]),
      kinds.count[i] >= 10 && formatTime(kinds.p90[i]), kinds.count[i] >= 100 && formatTime(kinds.p99[i]),
        formatTime(kinds.max[i]),
      kinds.count[i] >= FEWEST_TO_COMPARE && link(el('span', 'unbroken', 'Its tail'),
        { view: 'compare', fast: `duration<=p50,name=${names[name]}`, slow: `duration>p90,name=${names[name]}` }),
    ]))), count > kinds.name.length && hint(`These are the ${kinds.name.length} costliest of ${formatCount(count)}.`));
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function executionsView(overview) {
  const [section, { names }] = await Promise.all([load('executions'), load('names')]), { noun } = overview,
    { list } = section;
  if (!section.count) return lackingExecutions(overview, section);
  const scatter = new Scatter(overview, section, names);
  return {
    update: () => void scatter.paint(),
    element: el('div', '',
      card('', el('p', 'headline', overview.service ?? countedExecutions(overview, section)),
        scatter.canvas, rateChart(section, overview),
        legend(['other', `each ${noun}, by its start and its duration`], ['slow', 'one of the slow group'],
          ['fast', 'the median of a period']),
        hint('Click a dot for its critical path. Drag a box to compare those in it with the rest.'),
        list.id.length < section.count
          && notice(`Aggregated to keep the page small: the dots are ${formatCount(list.id.length)} `
          + `${noun}s, the slowest and an even sample of the others. Counts and percentiles are of all.`),
        section.caveats.map(caveat => notice(caveat)), limitationNotices(overview, 'requests')),
      kindsCard(section, names),
      card('The longest', scrollBox('The longest', slowestTable(list, [...list.id.keys()], names, noun)),
        command(`whyslow executions${overview.arguments}`))),
  };
}
