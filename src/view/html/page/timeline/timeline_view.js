// The timeline of threads, with a critical path on top.
import { HOW_TO_RECORD, lacking, limitationNotices } from '../base/advice.js';
import { load, loadStacks } from '../base/data.js';
import { button, card, checkBox, command, el, fill, hint, legend, link, notice, refill, searchBox } from '../base/dom.js';
import { capitalized, clamp, counted, formatCount, formatTime } from '../base/format.js';
import { adjust, navigate, route, routeNumber } from '../base/route.js';
import { SCHEDULE_TOPICS } from '../criticality_view.js';
import { comparisonFor } from '../executions/executions.js';
import { findingBanner, routeFinding } from '../findings_view.js';
import { TimelineInput } from './input.js';
import { Painter } from './painter.js';
import { LANE_PX, STATE_BLOCKED, Scene } from './scene.js';
import { lanesInWindow, markedExtent, searchLanes, selectedThread } from './selection.js';

const OFFERED_EXECUTIONS = 50, WINDOW_MARGIN = 0.08;

/** @param {Scene} scene */
function timelineNotices({ data, overview, laneCount }) {
  const warnings = limitationNotices(overview, ...SCHEDULE_TOPICS);
  return [
    data.resolution_ns > 0 && notice('Aggregated to keep the page small: neighbouring stretches shorter than '
      + `${formatTime(data.resolution_ns)} are merged, and lose their wake-ups`
      + `${data.close_ups ? `, except during ${counted(data.close_ups, `slow ${overview.noun}`)}` : ''}. For every `
      + 'detail of a shorter time, write the report again with --from and --to.'),
    laneCount < data.thread_count
      && notice(`These are the ${formatCount(laneCount)} busiest of ${formatCount(data.thread_count)} threads.`),
    data.gaps.start.length > 0 && notice('Events were lost in the tinted stretches, so states there may be wrong.'),
    warnings,
    !overview.has_wakers && !warnings.length
      && notice(`This trace has no ${overview.has_schedule ? 'wake-ups' : 'context switches'}, `
      + `which arrows and critical paths need. '${HOW_TO_RECORD}' records them.`),
  ];
}

/**
 * Marks the pieces of the cause, finding or lock that the fragment names. Returns a banner that says so.
 * @param {Scene} scene
 * @param {Sections['locks']} locks
 */
function markSubject(scene, { locks }) {
  const { overview, executions, data: { pieces, waits } } = scene;
  const theme = executions.comparisons[comparisonFor(executions, route())]?.themes[(routeNumber('cause') ?? 0) - 1];
  const finding = routeFinding(overview), lock = routeNumber('lock') ?? 0;
  const example = theme?.example?.id === routeNumber('path') ? theme?.example : undefined;
  const clear = button('Unmark', () => navigate({ finding: null, lock: null, cause: null }));
  /** @param {Child[]} children */
  const banner = (...children) => el('section', { class: 'card banner', tabindex: '-1' }, children);
  scene.markedSteps = new Set(example?.stacks);
  scene.isMarked = null;
  if (theme && example) {
    return banner(el('h2', '', 'An example of this cause'), el('p', '', theme.sentence),
      hint(`${capitalized(overview.noun)} ${example.id} takes ${formatTime(example.duration_ns)}, and `,
        el('b', 'found', formatTime(example.ns)),
        ' of that is this cause. It is marked beneath the critical path. ', clear));
  }
  if (finding?.on_timeline) {
    scene.isMarked = piece => Boolean(pieces.marks[piece] >> (finding.number - 1) & 1);
    return findingBanner(finding, overview, hint('The marks show every stretch that its threads spent in ',
      link('its stacks', { view: 'evidence', finding: finding.number }), ". The finding's figure is their part in the ",
      finding.measure === 'execution' ? `mean ${overview.noun}. ` : 'wall time. ', clear));
  }
  if (!locks[lock - 1]) return null;
  scene.isMarked = piece => pieces.state[piece] === STATE_BLOCKED && waits.lock[pieces.wait[piece]] === lock;
  return banner(hint('Marked are the waits for ', link(locks[lock - 1].title, { view: 'locks', lock }), '. ', clear));
}

/** Sets the scene's path and range from the fragment. @param {Scene} scene @param {number | undefined} id */
function aim(scene, id) {
  const { overview: { start_ns: startNs, end_ns: endNs }, executions: { list } } = scene;
  const path = scene.data.paths.id.indexOf(id ?? -1), index = scene.execution = list.id.indexOf(id ?? -1);
  if (path !== scene.path) scene.picked = null;
  scene.path = path;
  const [fromNs, toNs] = path >= 0 ? scene.paths.extent(path)
    : index >= 0 ? [list.start[index], list.start[index] + list.duration[index]]
      : markedExtent(scene) ?? [startNs, endNs];
  const marginNs = WINDOW_MARGIN * (toNs - fromNs);
  scene.fromNs = clamp(routeNumber('from') ?? fromNs - marginNs, startNs, endNs - 1);
  scene.toNs = clamp(routeNumber('to') ?? toNs + marginNs, scene.fromNs + 1, endNs);
}

/** Earlier pages linked to a cause's example by its function, as `with`. @param {Scene} scene @param {string} name */
function exampleWith({ executions }, name) {
  const themes = executions.comparisons[0]?.themes ?? [],
    index = themes.findIndex(theme => theme.example && theme.function === name);
  const { id, duration } = executions.list;
  return { cause: index + 1 || null,
    path: themes[index]?.example?.id ?? id[duration.reduce((most, ns, i) => ns > duration[most] ? i : most, 0)] ?? 0 };
}

/** @param {Scene} scene @param {number | undefined} id */
function pathNotes({ path, data, overview }, id) {
  if (path < 0)
    return id ? [notice(`The page does not hold the path of ${overview.noun} #${id}. The command shows it:`),
      command(`whyslow path${overview.arguments} --id ${id}`)] : [];
  return [
    legend(['outline', 'the critical path, which also waits for:'], ['timer', 'a timer'], ['disk', 'the disk'],
      ['network', 'the network'], ['other', 'something else']),
    data.paths.resolution[path] > 0
      && notice(`Aggregated: steps of this path shorter than ${formatTime(data.paths.resolution[path])} are merged.`),
  ];
}

/** @param {Scene} scene */
function pathChooser(scene) {
  const { list } = scene.executions, element = el('select'), noun = capitalized(scene.overview.noun);
  const slowest = [...list.id.keys()].sort((a, b) => list.duration[b] - list.duration[a]).slice(0, OFFERED_EXECUTIONS);
  element.addEventListener('change', () => navigate({ path: element.value, from: null, to: null, cause: null }));
  return {
    element: el('label', '', 'Critical path', element),
    /** @param {number | undefined} id */
    sync(id) {
      fill(element, new Option('None', ''), scene.data.paths.id.includes(0) && new Option('The whole run', '0'),
        slowest.map(i => new Option(`${noun} #${list.id[i]}: ${formatTime(list.duration[i])}`, String(list.id[i]))),
        Boolean(id) && !slowest.includes(scene.execution) && new Option(`${noun} #${id}`, String(id)));
      element.value = String(id ?? '');
    },
  };
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function timelineView(overview) {
  const [data, executions, { parallelism }, locks, stacks] =
    await Promise.all([load('timeline'), load('executions'), load('criticality'), load('locks'), loadStacks()]);
  if (!data.pieces.duration.length) {
    return lacking(overview, 'There are no threads to show', {
      topics: SCHEDULE_TOPICS, why: 'A timeline needs context switches or samples:', commands: [HOW_TO_RECORD],
    });
  }
  const scene = new Scene(overview, data, executions, parallelism, stacks), chooser = pathChooser(scene);
  const canvas = el('canvas'), spacer = el('div', '', canvas), status = el('span', 'hint'), notes = el('div');
  const scroller = el('div',
    { class: 'lanes', tabindex: '0', role: 'application', 'aria-label': 'Timeline', 'data-scroll': 'lanes' }, spacer);
  const banner = el('div'), thread = el('div', 'thread'),
    count = el('span', { class: 'hint count', 'aria-live': 'polite' });
  const wakeUps = checkBox('Arrows', 'arrows', 'off', true), allLanes = checkBox('All lanes', 'lanes', 'all');
  const search = searchBox('name, pid, arguments');

  function paint() {
    const pen = canvas.getContext('2d');
    if (!pen || !canvas.isConnected) return;
    spacer.style.height = `${scene.header().height + scene.shown.length * LANE_PX + 2}px`;
    canvas.style.height = `${Math.min(scroller.clientHeight, spacer.clientHeight)}px`;
    Object.assign(scene, { width: scroller.clientWidth, height: scroller.clientHeight, scrollTop: scroller.scrollTop });
    canvas.width = scene.width * devicePixelRatio;
    canvas.height = scene.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const arrowsFit = new Painter(pen, scene).paint();
    fill(status, `Showing ${formatTime(scene.toNs - scene.fromNs)}.`, !arrowsFit && ' Zoom in to see the wake-ups.');
  }
  let frame = 0;
  function repaint() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(paint);
  }
  const input = new TimelineInput(scene, scroller, canvas, repaint);
  scroller.addEventListener('scroll', repaint);
  search.element.addEventListener('keydown', event => {
    if (event.key !== 'Enter') return;
    const found = searchLanes(scene, search.sync()), first = found.find(lane => scene.rowOf[lane] >= 0) ?? found[0];
    if (first === undefined) return;
    if (scene.rowOf[first] < 0) input.showLife(first);
    input.select(first);
    scroller.focus({ preventScroll: true });
  });

  function chooseLanes() {
    const text = search.sync(), found = searchLanes(scene, text), before = scene.shown,
      wanted = (routeNumber('lane') ?? 0) - 1;
    const shown = allLanes.sync() ? found : lanesInWindow(scene, found, Boolean(text));
    scene.selected = wanted in data.lanes.tid ? wanted : -1;
    scene.showLanes(scene.selected < 0 || shown.includes(wanted) ? shown : [...shown, wanted].sort((a, b) => a - b));
    fill(count, text ? `${counted(found.length, 'lane')} match${found.length === 1 ? 'es' : ''}`
      + `${shown.length < found.length ? `, ${formatCount(shown.length)} in this window` : ''}.`
      : `${formatCount(shown.length)} of ${counted(found.length, 'lane')}.`);
    return before.length !== scene.shown.length;
  }

  let subject = '';
  /** @param {URLSearchParams} fields */
  function update(fields) {
    const oldName = fields.get('with'), id = routeNumber('path');
    if (oldName) return void adjust({ with: null, ...exampleWith(scene, oldName) });
    const wanted = ['finding', 'lock', 'cause', 'fast', 'slow'].map(key => fields.get(key)).join();
    if (subject !== wanted) fill(banner, markSubject(scene, locks));
    subject = wanted;
    aim(scene, id);
    const haveRowsMoved = chooseLanes();
    scene.showsWakeUps = wakeUps.sync();
    chooser.sync(id);
    refill(thread, selectedThread(scene, input));
    fill(notes, pathNotes(scene, id));
    cancelAnimationFrame(frame);
    paint();
    if (haveRowsMoved && scene.selected >= 0) input.scrollToLane(scene.selected);
    return banner.firstElementChild;
  }

  return {
    update,
    element: el('div', '', banner, card('',
      el('div', 'toolbar', chooser.element,
        el('div', 'switcher', el('span', '', 'Zoom'), button('+', () => input.zoom(0.5), 'Zoom in'),
          button('−', () => input.zoom(2), 'Zoom out'), button('All', () => input.show(0, Infinity, navigate))),
        wakeUps.element, allLanes.element, count, search.element),
      thread, scroller,
      legend(['running', 'running'], ['runnable', 'waiting for a CPU'],
        ['blocked', overview.has_schedule ? 'blocked' : 'not sampled'],
        ...executions.count ? [/** @type {[string, string]} */ (['slow', `slow ${overview.noun}`])] : [],
          ['marked', 'marked']),
      notes,
      hint(status, ' Drag to zoom, Shift-drag to pan, Ctrl-wheel to zoom. Keys: W and S zoom, A and D pan, arrows step '
        + 'through stretches and lanes, Enter zooms to a lane, P goes to its parent, Escape shows all.'),
      timelineNotices(scene))),
  };
}
