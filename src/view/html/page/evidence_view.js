// One finding's evidence: the stacks, threads and lines of which its figure is the sum.
import { hasSection, load, loadStacks } from './base/data.js';
import { bar, card, el, fill, hint, link, table } from './base/dom.js';
import { formatLine, formatShare, formatTime } from './base/format.js';
import { nameSpan } from './base/names.js';
import { findingBanner, findingLinks, routeFinding, stuckCard } from './findings_view.js';
import { Explorer, frameLegend } from './stacks/explorer.js';
import { callLengths } from './stacks/latency_view.js';

/** @param {string} noun @returns {Record<Finding['measure'], string>} */
const measuresFor = noun => ({
  wall: 'of wall time. Threads that work at once share each moment, so this can be less than their own time.',
  execution: `of the mean ${noun}. Beneath a wait comes the thread that it waited for.`,
  cpu: 'of CPU time.',
  held: 'for each reply, in which no thread waits.',
  calls: 'by which the slow calls exceed the usual ones.',
  stuck: 'without progress, which the stuck threads share here equally.',
});

/** @param {Evidence} evidence @param {number} wholeNs */
function threadsCard({ threads }, wholeNs) {
  return card('By thread', table(['Thread', '>Time', '>Share', ''], threads.map(({ name, ns }) =>
    [name, formatTime(ns), formatShare(ns, wholeNs), bar(['running', ns / wholeNs])])));
}

/** @param {Evidence} evidence @param {number} wholeNs @param {Overview} overview */
function linesCard({ lines }, wholeNs, overview) {
  return lines.length > 0 && card('By line, with the system code that it calls',
    table(['>Time', '>Share', 'Function', 'Line', 'Source'], lines.map(line => [
      formatTime(line.ns), formatShare(line.ns, wholeNs),
      overview.annotated.includes(line.function)
        ? link(nameSpan(line.function), { view: 'source', function: line.function }) : nameSpan(line.function),
      el('span', 'unbroken', formatLine(line)), el('code', '', line.text?.trim()),
    ])));
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function evidenceView(overview) {
  const varies = hasSection('latency') && overview.findings.some(finding => finding.measure === 'calls');
  const [{ findings }, stacks, latency] =
    await Promise.all([load('evidence'), loadStacks(), varies && load('latency')]);
  const explorer = new Explorer(stacks, true), top = el('div'), measure = el('span');
  const graph = card('', el('div', 'toolbar', el('h2', '', 'Its stacks'), explorer.controls),
    hint('They add up to ', explorer.total, ' ', measure), explorer.matches, explorer.flame.element, frameLegend(),
    explorer.help);
  const rest = el('div');
  let shown = NaN;

  function update() {
    const finding = routeFinding(overview), evidence = finding && findings[finding.number - 1];
    graph.hidden = !evidence?.stacks.length;
    if (!finding) {
      fill(top, card('No such finding', link('Back to the findings', { view: 'findings' })));
      fill(rest);
      shown = NaN;
      return undefined;
    }
    if (shown !== finding.number) {
      const calls = latency && latency.variations[finding.number - 1];
      const links = findingLinks(finding, finding.number, overview.noun).slice(finding.cause ? 0 : 1);
      fill(top, findingBanner(finding, overview, el('div', 'links', links)));
      fill(measure, measuresFor(overview.noun)[finding.measure]);
      fill(rest, calls ? card('Its calls, with their waits for a CPU', callLengths(calls))
        : finding.measure === 'stuck' ? stuckCard(overview)
          : !graph.hidden && el('div', 'columns narrow-first', threadsCard(evidence, finding.figure_ns),
            linesCard(evidence, finding.figure_ns, overview)));
    }
    shown = finding.number;
    explorer.draw(evidence.stacks, evidence.ns);
    return top.firstElementChild;
  }

  return { update, element: el('div', '', top, graph, rest) };
}
