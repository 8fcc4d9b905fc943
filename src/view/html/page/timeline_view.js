// The timeline of threads, with a critical path on top.
import { load, loadStacks } from './data.js';
import { button, card, command, el, fill, hint, lacking, legend, notice } from './dom.js';
import { HOW_TO_RECORD } from './flame_view.js';
import { clamp, counted, formatCount, formatTime } from './format.js';
import { LANE_PX, Scene } from './lanes.js';
import { Painter } from './lanes_paint.js';
import { adjust, navigate, routeNumber } from './route.js';
import { TimelineInput } from './timeline_input.js';

const OFFERED_EXECUTIONS = 50, EXECUTION_MARGIN = 0.08;

/** @param {Scene} scene */
function timelineNotices({ data, overview, laneCount }) {
  return [
    data.resolution_ns > 0 && notice('Aggregated to keep the page small: neighbouring stretches shorter than '
      + `${formatTime(data.resolution_ns)} are merged, and lose their wake-ups`
      + `${data.close_ups ? `, except during the ${counted(data.close_ups, 'slowest execution')}` : ''}. For every `
      + 'detail of a shorter time, write the report again with --from and --to.'),
    laneCount < data.thread_count
      && notice(`These are the ${formatCount(laneCount)} busiest of ${formatCount(data.thread_count)} threads.`),
    data.gaps.start.length > 0 && notice('Events were lost in the tinted stretches, so states there may be wrong.'),
    !overview.has_wakers && notice(`This trace has no ${overview.has_schedule ? 'wake-ups' : 'context switches'}, `
      + `which arrows and critical paths need. '${HOW_TO_RECORD}' records them.`),
  ];
}

/** Sets the scene's path and range from the fragment. @param {Scene} scene @param {number | undefined} id */
function aim(scene, id) {
  const { overview: { start_ns: startNs, end_ns: endNs }, executions: { list } } = scene;
  const path = scene.data.paths.id.indexOf(id ?? -1), index = scene.execution = list.id.indexOf(id ?? -1);
  if (path !== scene.path) scene.picked = null;
  scene.path = path;
  const marginNs = EXECUTION_MARGIN * list.duration[index];
  const [fromNs, toNs] = index < 0 ? [startNs, endNs]
    : [list.start[index] - marginNs, list.start[index] + list.duration[index] + marginNs];
  scene.fromNs = clamp(routeNumber('from') ?? fromNs, startNs, endNs - 1);
  scene.toNs = clamp(routeNumber('to') ?? toNs, scene.fromNs + 1, endNs);
}

/** @param {Scene} scene @param {number | undefined} id */
function pathNotes({ path, data, overview }, id) {
  if (path < 0)
    return id ? [notice(`The page does not hold the path of execution #${id}. The command shows it:`),
      command(`whyslow path${overview.arguments} --id ${id}`)] : [];
  return [
    legend(['outline', 'the critical path, which also waits for:'], ['timer', 'a timer'], ['disk', 'the disk'],
      ['network', 'the network'], ['other', 'something else']),
    data.paths.resolution[path] > 0
      && notice(`Aggregated: steps of this path shorter than ${formatTime(data.paths.resolution[path])} are merged.`),
  ];
}

/** @param {Overview} overview @returns {Promise<View>} */
export async function timelineView(overview) {
  const [data, executions, { parallelism }, stacks] =
    await Promise.all([load('timeline'), load('executions'), load('criticality'), loadStacks()]);
  if (!data.pieces.duration.length)
    return lacking('This trace shows no threads', 'A timeline needs context switches or samples:', HOW_TO_RECORD);
  const scene = new Scene(overview, data, executions, parallelism, stacks), { list } = executions;
  const slowest = [...list.id.keys()].sort((a, b) => list.duration[b] - list.duration[a]).slice(0, OFFERED_EXECUTIONS);

  const canvas = el('canvas'), spacer = el('div', '', canvas), status = el('span', 'hint'), notes = el('div');
  const scroller = el('div', { class: 'lanes', tabindex: '0', role: 'application', 'aria-label': 'Timeline' }, spacer);
  const chooser = el('select'), wakeUps = el('input', { type: 'checkbox' });
  chooser.addEventListener('change', () => navigate({ path: chooser.value, from: null, to: null }));
  wakeUps.addEventListener('change', () => adjust({ arrows: wakeUps.checked ? null : 'off' }));

  function paint() {
    const pen = canvas.getContext('2d');
    if (!pen || !canvas.isConnected) return;
    spacer.style.height = `${scene.header().height + scene.laneCount * LANE_PX + 2}px`;
    Object.assign(scene, { width: scroller.clientWidth, height: scroller.clientHeight, scrollTop: scroller.scrollTop });
    canvas.style.height = `${scene.height}px`;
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
  window.addEventListener('resize', repaint);

  /** @param {URLSearchParams} fields */
  function update(fields) {
    const wanted = fields.get('with'), id = routeNumber('path');
    if (wanted) {
      adjust({ with: null, path: scene.executionWith(wanted) });
      return;
    }
    aim(scene, id);
    scene.showsWakeUps = wakeUps.checked = fields.get('arrows') !== 'off';
    fill(chooser, new Option('None', ''), data.paths.id.includes(0) && new Option('The whole run', '0'),
      [...new Set([...slowest, scene.execution])].filter(i => i >= 0)
        .map(i => new Option(`Execution #${list.id[i]}: ${formatTime(list.duration[i])}`, String(list.id[i]))));
    chooser.value = String(id ?? '');
    fill(notes, pathNotes(scene, id));
    cancelAnimationFrame(frame);
    paint();
  }

  return {
    update,
    element: card('',
      el('div', 'toolbar', el('label', '', 'Critical path', chooser),
        el('div', 'switcher', el('span', '', 'Zoom'), button('+', () => input.zoom(0.5), 'Zoom in'),
          button('−', () => input.zoom(2), 'Zoom out'), button('All', () => input.show(0, Infinity, navigate))),
        el('label', '', wakeUps, 'Wake-up arrows'), status),
      scroller,
      legend(['running', 'running'], ['runnable', 'waiting for a CPU'],
        ['blocked', overview.has_schedule ? 'blocked' : 'not sampled'],
        ...executions.count ? [/** @type {[string, string]} */ (['marked', 'slow execution'])] : []),
      notes,
      hint('Drag to zoom, Shift-drag to pan, Ctrl-wheel to zoom. Keys: W and S zoom, A and D pan, arrows step through '
        + 'the stretches, Escape shows all.'),
      timelineNotices(scene)),
  };
}
