// The comparison, against `whyslow compare`. These run in both browsers.
import assert from 'node:assert/strict';
import { open, settled } from './browser.mjs';
import { addressHas, ask, drag, oneLine, rowsOf, runShown, seededRandom, shows, tell, textOf, textsOf } from './helpers.mjs';

const RANDOM_GROUPS = 8, LISTED_SUMS = 200;

/** With the groups that whyslow chose, the page says all that the terminal does, in the same words. */
export async function unaided(page, file) {
  await open(page, file, 'view=compare&all=1');
  const terminal = oneLine(tell(file, 'compare')), answer = ask(file, 'compare');
  let told = terminal.replace(/On the critical path.*/, '');
  for (const text of await textsOf(page, '.answer > p:not(.hint), .answer h3, .cause p')) {
    assert(told.includes(text), text);
    told = told.replace(text, '');
  }
  assert.match(told, /^[-\d. ]*$/, 'the page leaves this out');
  assert(terminal.includes(await textOf(page, '.answer > .hint')));
  if (answer.example_id) assert.match(await textOf(page, '.cause a'), new RegExp(` ${answer.example_id}$`));
  const scores = await rowsOf(page, '.disclosure');
  for (const theme of answer.themes)
    assert(scores.some(row => Number(row[3]) === theme.delta_ns && row[6] === theme.verdict));
  for (const row of scores) assert(row[6] !== 'real' || !(Number(row[5]) > 0.05), String(row));
}

/** Runs the command that the page shows, and matches each sum of the page with one of its differences. */
async function sumsEqualCommand(page) {
  const shown = await textOf(page, '.answer .command'), answer = JSON.parse(runShown(`${shown} --json`));
  const [slow, fast] = /(\S+) slow .* and (\S+) fast/.exec(await textOf(page, '.headline')).slice(1)
    .map(count => Number(count.replaceAll(',', '')));
  assert.deepEqual([fast, slow], [answer.fast.count, answer.slow.count], shown);
  const [table] = (await textsOf(page, '.disclosure table')).length ? ['.disclosure'] : ['.sums'];
  const sums = await page.$$eval(`${table} tbody tr`, rows => rows.map(row =>
    ({ ...row.querySelector('span').dataset, ns: Number(row.querySelector('data').value) })));
  const expected = [...answer.causes, ...answer.other_differences];
  assert(sums.length === Math.min(expected.length, LISTED_SUMS) || table === '.sums', shown);
  for (const sum of sums) {
    const twin = expected.findIndex(cause =>
      cause.function === sum.function && cause.thread === sum.thread && Math.abs(cause.delta_ns - sum.ns) <= 1);
    assert(twin >= 0, `${shown}: ${JSON.stringify(sum)}`);
    expected.splice(twin, 1);
  }
  assert(expected.every(cause => Math.abs(cause.delta_ns) <= Math.abs(sums.at(-1).ns) + 1), shown);
  assert(Math.abs((await rowsOf(page, '.states')).at(-1)[3] - answer.delta_ns) <= 1, shown);
  return { fast, slow };
}

export async function randomGroups(page, file) {
  const random = seededRandom(18), { executions } = ask(file, 'executions'),
    pick = list => list[Math.floor(random() * list.length)];
  const middling = key => executions.map(execution => execution[key])
    .sort((a, b) => a - b)[Math.floor((0.2 + 0.6 * random()) * executions.length)];
  const conditions = [
    () => `>${middling('duration_ns')}ns`, () => `duration <= ${middling('duration_ns') / 1e6}ms`,
      () => `id>=${middling('id')}`,
    () => `start<${middling('start_ns') / 1e9}s`,
      () => `${pick(['running', 'path.running', 'duration'])}<p${Math.floor(20 + 60 * random())}`,
  ];
  for (let round = 0; round < RANDOM_GROUPS; round++) {
    const one = pick(conditions)(), other = pick(conditions)();
    const groups = [{ slow: one }, { fast: one }, { fast: one, slow: `not(${one})` },
      { slow: `not(${one},${other}),thread=*` }][round % 4];
    await open(page, file, String(new URLSearchParams({ view: 'compare', all: 1, ...groups })));
    if (/group is empty/.test(await textOf(page, '.answer')))
      assert.throws(() => ask(file, 'compare', `--slow '${groups.slow}'`), /no execution matches|is empty/);
    else await sumsEqualCommand(page);
  }
}

const bins = metric => `[data-metric="${metric}"] .bins`;

async function shiftDrag(page, metric, fromShare, toShare) {
  await page.keyboard.down('Shift');
  await drag(page, bins(metric), fromShare, toShare);
  await page.keyboard.up('Shift');
}

/** For programs/two_causes.c. Unlike durations, these metrics tell its requests apart however busy the machine is. */
export async function dragging(page, file) {
  await open(page, file, 'view=compare&all=1');
  await drag(page, bins('timer'), 0.99, 0.09);
  await addressHas(page, /slow=timer/);
  assert.match(await textOf(page, '.sums tbody tr'), /back_off/);
  await sumsEqualCommand(page);

  await open(page, file, 'view=compare&all=1&slow=timer>0,id>0');
  const sleepers = await sumsEqualCommand(page);
  await shiftDrag(page, 'start', 0.01, 0.5);
  const narrowed = await sumsEqualCommand(page);
  assert(narrowed.slow < sleepers.slow && narrowed.fast === sleepers.fast, 'what was cut from Slow joins no group');

  await open(page, file, 'view=compare&all=1&drag=fast&slow=timer>0,id>0');
  await shiftDrag(page, 'start', 0.5, 0.99);
  const rest = await sumsEqualCommand(page);
  assert(rest.fast < sleepers.fast && rest.slow === sleepers.slow, 'the rest can be narrowed too');

  await open(page, file, 'view=compare&all=1&fast=timer=0');
  await drag(page, bins('path.running'), 0.99, 0.6);
  await shows(page, '.sums', /janitor.*compact_log/);
  await sumsEqualCommand(page);
  await page.click('.executions a');
  await settled(page, 'timeline');
  await open(page, file, 'view=compare&slow=nonsense');
  await shows(page, '.answer', /cannot read 'nonsense'/);
}

/** For a service whose requests have names. */
export async function requests(page, file) {
  const { names, executions } = ask(file, 'executions');
  await open(page, file, 'view=executions');
  assert.equal(await textOf(page, '.headline'), ask(file, 'report').service.headline);
  assert.deepEqual((await rowsOf(page, '[data-scroll=Kinds]'))
    .map(([name, count]) => [name, Number(count.replaceAll(',', ''))]),
    names.map(({ name, count }) => [name, count]));
  await page.keyboard.press('Shift');
  await page.focus('.bins');
  let count = 0;
  for (const period of await page.$$('.bins span')) {
    count += Number.parseInt(await textOf(page, '.tooltip'));
    await page.keyboard.press('ArrowRight');
    await period.dispose();
  }
  assert.equal(count, executions.length);
  await page.click('[data-scroll=Kinds] a');
  await settled(page, 'compare');
  await sumsEqualCommand(page);
}
