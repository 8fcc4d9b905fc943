// The table of functions, and each one's callers and callees.
import { limitationNotices, noStackNotice } from '../base/advice.js';
import { FRAME_KERNEL, FRAME_LABEL, FRAME_OWN, load } from '../base/data.js';
import { bar, card, choice, el, fill, hint, link, notice, refill, scrollBox, searchBox, switcher, table } from '../base/dom.js';
import { counted, formatCount, formatLine, formatShare, formatTime } from '../base/format.js';
import { isExactMatch, nameLabels, nameSpan } from '../base/names.js';
import { navigate, route } from '../base/route.js';
import { FRAME_CLASSES } from './explorer.js';
import { STACK_TOPICS, WEIGHT_MEANINGS, WEIGHT_NAMES, lackingStacks } from './flame_view.js';
import { FRAME_CHOICES } from './tree.js';

const LISTED_FUNCTIONS = 200, LISTED_CALLS = 500, FUNCTION_NAME_LENGTH = 52;

/** @param {number} ns */
function timeCell(ns) {
  return el('data', { value: String(ns) }, formatTime(ns));
}

class FunctionTables {
  /** @param {Sections['functions']} data @param {string[]} names */
  constructor(data, names) {
    this.data = data;
    this.names = names;
    /** @type {keyof WEIGHT_NAMES} */
    this.weight = 'wall';
  }

  /** @param {number} row */
  name(row) { return this.names[this.data.functions.name[row]]; }

  /** Threads are callers too, but have no row of their own. @param {number[]} rows */
  nameCells(rows) {
    const { kind, is_thread: isThread } = this.data.functions;
    const labels = nameLabels(rows.map(row => this.name(row)), () => FUNCTION_NAME_LENGTH);
    return rows.map((row, i) => {
      const name = nameSpan(this.name(row), labels[i]);
      return [el('i', `swatch ${FRAME_CLASSES[kind[row]]}`),
        isThread[row]
          ? el('span', '', 'thread ', name) : choice(name, () => navigate({ function: this.name(row) }), String(row))];
    });
  }

  /** @param {number[]} rows @param {number} chosen */
  list(rows, chosen) {
    const { self, total, all } = this.data, { weight } = this, cells = this.nameCells(rows);
    const grid = table(['Function', '>Self', '>Share', '>Total', '>Share'], rows.map((row, i) => [cells[i],
      ...[self, total].flatMap(sums => [
        sums[weight][row] > 0 && timeCell(sums[weight][row]),
        sums[weight][row] > 0 && el('span', 'hint', formatShare(sums[weight][row], all[weight][0]))])]));
    grid.tBodies[0].rows[rows.indexOf(chosen)]?.classList.add('hot');
    return grid;
  }

  /** @param {number} row @param {'caller' | 'callee'} side Which end of its calls to list. */
  neighbours(row, side) {
    const { calls, total } = this.data, ns = calls[this.weight], own = calls[side === 'caller' ? 'callee' : 'caller'];
    const all = [...own.keys()].filter(call => own[call] === row && ns[call]).sort((a, b) => ns[b] - ns[a]);
    const shown = all.slice(0, LISTED_CALLS), cells = this.nameCells(shown.map(call => calls[side][call]));
    const wholeNs = total[this.weight][row];
    return el('div', `${side}s`, el('h3', '', counted(all.length, side)),
      all.length > 0 && scrollBox(`Its ${side}s`, table(['Function', '>Time', '>Share', ''], shown.map((call, i) =>
        [cells[i], timeCell(ns[call]), formatShare(ns[call], wholeNs), bar(['running', ns[call] / wholeNs])]))),
      all.length > shown.length && hint(`These are the ${shown.length} largest.`));
  }

  /** @param {number} row @param {Overview} overview */
  details(row, overview) {
    const { functions, self, total } = this.data, { names, weight } = this, name = this.name(row);
    const file = names[functions.file[row]], place = formatLine({ file, line: functions.line[row] }) || file;
    return [
      el('p', '', timeCell(total[weight][row]), ' in all, ', timeCell(self[weight][row]), ' of it in itself. ',
        el('span', 'hint', [names[functions.module[row]], place].filter(Boolean).join(', '))),
      name === '[no stack]' && noStackNotice(overview),
      el('div', 'links', link('In the flame graph', { view: 'flame', weight, search: name }),
        overview.annotated.includes(name) && link('Source', { view: 'source', function: name })),
      this.neighbours(row, 'caller'), this.neighbours(row, 'callee'),
    ];
  }
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function functionsView(overview) {
  const [data, { names }] = await Promise.all([load('functions'), load('names')]);
  const { kind, is_thread: isThread } = data.functions, functions = [...kind.keys()].filter(row => !isThread[row]);
  if (!overview.has_stacks || !functions.length) return lackingStacks(overview);
  const tables = new FunctionTables(data, names), search = searchBox();
  const weight = switcher('Time', 'weight', WEIGHT_NAMES, data.all.cpu[0] ? 'cpu' : 'wall');
  const frames = switcher('Frames', 'frames', FRAME_CHOICES, 'all');
  const order = switcher('Order', 'order', { self: 'Self', total: 'Total' });
  const meaning = hint(), list = scrollBox('Functions'), count = hint(), details = el('div');
  const title = el('h2', { class: 'name', tabindex: '-1' }), pane = card('', title, details);
  list.classList.add('tall');

  /** @param {URLSearchParams} fields */
  function update(fields) {
    const chosenWeight = tables.weight = weight.sync(), text = search.sync(), shownFrames = frames.sync();
    const first = data[order.sync()][chosenWeight], total = data.total[chosenWeight];
    /** @param {number} row */
    const isShown = row => text ? tables.name(row).toLowerCase().includes(text)
      : { all: true, user: kind[row] !== FRAME_KERNEL, own: kind[row] === FRAME_OWN }[shownFrames];
    const rows = functions.filter(row => total[row] && isShown(row))
      .sort((a, b) => first[b] - first[a] || total[b] - total[a]);
    const exact = text ? rows.filter(row => isExactMatch(tables.name(row), text)) : [];
    const listed = [...new Set([...exact, ...rows.slice(0, LISTED_FUNCTIONS)])];
    const wanted = functions.find(row => tables.name(row) === fields.get('function'));
    const chosen = wanted ?? listed.find(row => text || kind[row] !== FRAME_LABEL) ?? listed[0] ?? -1;
    const hadFocus = pane.contains(document.activeElement);

    fill(meaning, WEIGHT_MEANINGS[chosenWeight], ` In all: ${formatTime(data.all[chosenWeight][0])}.`);
    refill(list, listed.length ? tables.list(listed, chosen) : hint('Nothing matches.'));
    fill(count, rows.length > listed.length
      && `These are ${listed.length} of ${formatCount(rows.length)}. Search finds the others.`);
    pane.hidden = chosen < 0;
    if (chosen < 0) return undefined;
    fill(title, tables.name(chosen));
    fill(details, tables.details(chosen, overview));
    if (hadFocus) title.focus({ preventScroll: true });
    return wanted === undefined ? undefined : title;
  }
  // A new search is for another function than the one that was chosen.
  search.element.addEventListener('beforeinput', () => route().delete('function'));

  return {
    update,
    element: el('div', '',
      card('', el('div', 'toolbar', weight.element, frames.element, order.element, search.element), meaning,
        limitationNotices(overview, ...STACK_TOPICS),
        data.least_share > 0 && notice('Aggregated to keep the page small: calls with less than '
          + `${(100 * data.least_share).toPrecision(2)}% of every kind of time are not listed. `
          + 'The totals include them.')),
      el('div', 'columns even', card('', list, count), pane)),
  };
}
