// What a view says when the trace lacks something.
import { command, el, notice } from './dom.js';

export const HOW_TO_RECORD = 'sudo whyslow record -- PROGRAM';
export const HOW_TO_RECORD_SWITCHES = 'perf sched record -- PROGRAM && whyslow import perf.data -o whyslow.trace';

/** The trace's own warnings on these topics. @param {Overview} overview @param {string[]} topics */
export function limitationNotices(overview, ...topics) {
  return overview.limitations.filter(({ topic }) => topics.includes(topic)).map(({ sentence }) => notice(sentence));
}

/** @param {Overview} overview */
export function noStackNotice(overview) {
  return notice('[no stack] is time for which the trace has no stack. ', overview.has_schedule
    ? 'None was taken there, and no like stretch of the thread has one to lend.'
    : `The trace has samples alone, so that is all time off the CPU. '${HOW_TO_RECORD}' records the waits.`);
}

/**
 * A view with nothing to show. The trace's own warnings come first, since they know how it was made. Then comes the
 * window, unless `inWindow` is false: the rest of the recording would have nothing either.
 * @param {Overview} overview
 * @param {string} title
 * @param {{topics?: string[], inWindow?: boolean, why: string, commands?: string[]}} reasons
 * @returns {View}
 */
export function lacking(overview, title, { topics = [], inWindow = true, why, commands = [] }) {
  const warnings = limitationNotices(overview, ...topics);
  const advice = overview.is_narrowed && inWindow
    ? [el('p', '', 'This page covers only a part of the recording. Widen the window: write the page again with an '
      + 'earlier --from, a later --to, or without --thread.')]
    : [el('p', '', why), ...commands.map(command)];
  return { element: el('section', 'card lacking', el('h2', '', title), warnings, advice) };
}
