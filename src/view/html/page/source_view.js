// The hottest functions, by line and by instruction, with raw and corrected time and branch counts.
import { HOW_TO_RECORD, lacking, limitationNotices } from './base/advice.js';
import { load } from './base/data.js';
import { bar, card, choice, command, el, fill, hint, link, notice, switcher, table } from './base/dom.js';
import { formatCount, formatLine, formatShare, formatTime } from './base/format.js';
import { nameLabels, nameSpan } from './base/names.js';
import { navigate } from './base/route.js';

const FIGURE_HEADINGS = ['>Raw', '>Corrected', ''], LISTED_NAME_LENGTH = 44;

/** @param {Figures} figures @param {number} widestNs */
function figureCells(figures, widestNs) {
  const interval = `95% interval: ${formatTime(figures.low_ns)} to ${formatTime(figures.high_ns)}`;
  return [
    figures.raw_ns > 0 && el('span', 'hint', formatTime(figures.raw_ns)),
    figures.self_ns > 0
      && el('span', { title: interval }, formatTime(figures.self_ns), el('span', 'mark', figures.mark)),
    figures.self_ns > 0 && bar(['running', figures.self_ns / widestNs]),
  ];
}

/** @param {BranchCounts} branch */
function branchText({ taken, not_taken: notTaken }) {
  return taken + notTaken > 0 && `${formatShare(taken, taken + notTaken)} of ${formatCount(taken + notTaken)}`;
}

/** @param {Figures[]} rows */
function mostTime(rows) {
  return rows.reduce((most, row) => Math.max(most, row.self_ns), 1);
}

/** @param {Annotation} annotation @param {string[]} branchHeading */
function lineTable({ lines, instructions }, branchHeading) {
  const widestNs = mostTime(lines), branches = instructions.filter(branchText);
  const grid = table([...FIGURE_HEADINGS, ...branchHeading, '>Line', lines[0].file], lines.map(line => [
    ...figureCells(line, widestNs),
    ...branchHeading.map(() => branches.filter(branch => branch.line === line.line && branch.file === line.file)
      .map(branch => el('div', '', branchText(branch)))),
    el('span', 'hint', String(line.line)), el('code', '', line.text ?? formatLine(line)),
  ]));
  lines.forEach((line, i) => {
    grid.tBodies[0].rows[i].classList.toggle('gap', i > 0 && line.line !== lines[i - 1].line + 1);
    grid.tBodies[0].rows[i].classList.toggle('hot', line.self_ns >= widestNs / 2);
  });
  return grid;
}

/** @param {Annotation} annotation @param {string[]} branchHeading */
function instructionTable({ instructions }, branchHeading) {
  const widestNs = mostTime(instructions);
  const grid = table([...FIGURE_HEADINGS, ...branchHeading, '>Address', 'Instruction', 'Line'], instructions.map(at => [
    ...figureCells(at, widestNs), ...branchHeading.map(() => branchText(at)), el('code', 'hint', at.address),
    el('code', at.belongs ? '' : 'hint', at.text), el('span', 'hint', formatLine(at)),
  ]));
  instructions.forEach((at, i) => {
    grid.tBodies[0].rows[i].classList.toggle('gap', i > 0 && at.follows_gap);
    grid.tBodies[0].rows[i].classList.toggle('hot', at.self_ns >= widestNs / 2);
  });
  return grid;
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function sourceView(overview) {
  const source = await load('source'), { functions, branches, annotations, total_ns: totalNs } = source;
  if (!functions.length && !branches.length) {
    return lacking(overview, 'There are no CPU samples', {
      topics: ['samples'], why: 'Annotated source needs them, and threads that run for long enough to be sampled:',
      commands: [HOW_TO_RECORD],
    });
  }
  const level = switcher('Show', 'level', { lines: 'Lines', instructions: 'Instructions' });
  const title = el('h2', 'name'), listing = el('div', { class: 'listing', tabindex: '0' }), callers = el('span');
  const names = [...new Set([...functions, ...branches].map(row => row.function))];
  const labels = nameLabels(names, () => LISTED_NAME_LENGTH);
  /** @param {string} name */
  const nameLink = name => {
    const label = nameSpan(name, labels[names.indexOf(name)]);
    return overview.annotated.includes(name) ? choice(label, () => navigate({ function: name }), name) : label;
  };
  const list = table(['Function', '>Raw', '>Corrected', '>Share'], functions.map(row => [
    nameLink(row.function), ...figureCells(row, totalNs).slice(0, 2), formatShare(row.self_ns, totalNs),
  ]));

  /** @param {URLSearchParams} fields */
  function update(fields) {
    const withText = annotations.findIndex(annotation => annotation.lines.some(line => line.text));
    const index = [overview.annotated.indexOf(fields.get('function') ?? ''), withText, 0].find(i => i >= 0) ?? 0;
    const annotation = annotations[index], hasCode = annotation?.instructions.length > 0;
    const wantsLines = level.sync() === 'lines' || !hasCode;
    level.element.hidden = !hasCode;
    functions.forEach((row, i) =>
      list.tBodies[0].rows[i].classList.toggle('hot', row.function === overview.annotated[index]));
    fill(title, overview.annotated[index] ?? 'No function can be annotated');
    if (!annotation) return;
    fill(callers, link('Callers', { view: 'functions', weight: 'cpu', function: overview.annotated[index] }));
    const branchHeading = annotation.instructions.some(branchText) ? ['>Branch taken'] : [];
    fill(listing, wantsLines && annotation.problem && notice(annotation.problem),
      (wantsLines && annotation.lines.length ? lineTable : instructionTable)(annotation, branchHeading));
    return fields.has('function') ? title : undefined;
  }

  return {
    update,
    element: el('div', 'columns narrow-first',
      el('div', '',
        functions.length > 0 && card('CPU time by function', list,
          source.function_count > functions.length
            && hint(`These are the ${functions.length} hottest of ${formatCount(source.function_count)}.`)),
        card('Most frequent branches', branches.length
          ? [hint(source.branch_basis), source.branch_doubt && notice(`Warning: ${source.branch_doubt}`),
            ...limitationNotices(overview, 'branch_scale', 'branch_limit', 'bursts'),
            table(['Function', '>Line', '>Taken'], branches.map(row =>
              [nameLink(row.function), formatLine(row), branchText(row)]))]
          : [hint('This trace has no branch counts. To record them:'), command('whyslow burst -- PROGRAM')])),
      card('', el('div', 'toolbar', title, callers, level.element), listing,
        hint('Raw time is where the samples landed. Corrected time is moved back to the instruction that caused it; '
          + '~ marks a figure that is partly an estimate, and r one that stayed raw. Neither includes callees.'))),
  };
}
