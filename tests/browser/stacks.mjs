// The flame graph and the table of functions, against the folded export. These run in both browsers.
import assert from 'node:assert/strict';
import { open } from './browser.mjs';
import { addressHas, assertTime, boxOf, rowsOf, shows, tell, textOf, textsOf } from './helpers.mjs';

const CHECKED_FUNCTIONS = 4;

const frame = name => `.frame[aria-label="${name}"]`;
const widthOf = async (page, name) => (await boxOf(page, frame(name))).width;

function folded(file, weight) {
  return tell(file, 'export', `--format folded --weight ${weight}`).trim().split('\n').map(line => {
    const [thread, ...frames] = line.slice(0, line.lastIndexOf(' ')).split(';');
    return { frames: [`thread ${thread}`, ...frames], ns: Number(line.slice(line.lastIndexOf(' '))) };
  });
}

const timeOf = (stacks, test) => stacks.reduce((sum, { frames, ns }) => sum + (test(frames) ? ns : 0), 0);

/** By name: the time of the stacks in which it stands `offset` frames from the function. */
function neighbours(stacks, name, offset) {
  const sums = new Map();
  for (const { frames, ns } of stacks)
    for (const other of new Set(frames.flatMap((own, i) => own === name ? frames[i + offset] ?? [] : [])))
      sums.set(other, (sums.get(other) ?? 0) + ns);
  return sums;
}

/** Checks the functions with the most callers. */
export async function callers(page, file) {
  for (const weight of ['cpu', 'criticality']) {
    const stacks = folded(file, weight), callersOf = new Map();
    for (const { frames } of stacks)
      frames.slice(1).forEach((name, i) => callersOf.set(name, (callersOf.get(name) ?? new Set()).add(frames[i])));
    for (const name of [...callersOf.keys()].sort((a, b) => callersOf.get(b).size - callersOf.get(a).size)
      .slice(0, CHECKED_FUNCTIONS)) {
      await open(page, file, String(new URLSearchParams({ view: 'functions', weight, function: name })));
      for (const [list, offset] of [['.callers', -1], ['.callees', 1]]) {
        const shown = (await rowsOf(page, list)).map(([other, ns]) => [other, Number(ns)]),
          expected = neighbours(stacks, name, offset);
        assert.equal(shown.length, Math.min(expected.size, 500));
        for (const [other, ns] of shown) assert.equal(ns, expected.get(other), `${other} among the ${list} of ${name}`);
      }
    }
    for (const [name, self, , total] of await rowsOf(page, '[data-scroll=Functions]')) {
      assert.equal(Number(self), timeOf(stacks, frames => frames.at(-1) === name), name);
      assert.equal(Number(total), timeOf(stacks, frames => frames.includes(name)), name);
    }
  }
}

/** For programs/spread_calls.c. */
export async function search(page, file) {
  const stacks = folded(file, 'cpu'), found = () => textOf(page, '.found'), view = 'view=flame&weight=cpu';
  await open(page, file, `${view}&search=copy`);
  assertTime(await found(), timeOf(stacks, frames => frames.includes('copy')));
  assert((await textsOf(page, '.chips button')).includes('copy_slowly'));
  await page.click(frame('gather'));
  await addressHas(page, /zoom=/);
  assertTime(await found(), timeOf(stacks, frames => frames.includes('copy') && frames.includes('gather')));
  await open(page, file, `${view}&frames=own&search=getppid`);
  assertTime(await found(), timeOf(stacks, frames => frames.includes('getppid')));

  await open(page, file, `${view}&frames=all&direction=inverted`);
  await page.click(frame('copy'));
  await addressHas(page, /callers=/);
  const share = timeOf(stacks, frames => frames.slice(-2).join() === 'scatter,copy') / timeOf(stacks,
    frames => frames.at(-1) === 'copy');
  assert(Math.abs(await widthOf(page, 'scatter') / await widthOf(page, 'copy') - share) < 0.002);

  await open(page, file, `${view}&search=very_long`);
  for (const selector of ['.frame.match', '.chips button']) {
    const labels = await textsOf(page, selector);
    assert(labels.length === 2 && labels[0] !== labels[1], String(labels));
  }
}

/** For programs/two_causes.c. */
export async function zoom(page, file) {
  await open(page, file, 'view=flame');
  const whole = await widthOf(page, 'all');
  assert(await widthOf(page, 'lookup') < 0.9 * whole);
  await page.click(frame('lookup'));
  await addressHas(page, /zoom=/);
  await page.reload();
  await page.waitForSelector(frame('lookup'));
  assert.equal(await widthOf(page, 'lookup'), whole);
  assert.deepEqual(await textsOf(page, frame('back_off')), []);
  await page.focus(frame('lookup'));
  await page.keyboard.press('ArrowUp');
  await shows(page, '.tooltip', /handle_request.* of all/);
  await page.keyboard.press('Enter');
  await page.waitForSelector(frame('back_off'));
  await page.keyboard.press('Escape');
  await page.keyboard.press('/');
  await page.keyboard.type('BACK_o');
  await shows(page, '.found', /The search matches/);
  assert.deepEqual(await textsOf(page, '.frame.match'), ['back_off']);
  await page.keyboard.press('Escape');
  assert.deepEqual(await page.evaluate(() => [document.activeElement.ariaLabel, document.querySelector('input').value]),
    ['all', 'BACK_o']);
  await open(page, file, 'view=flame&weight=cpu');
  assert(await widthOf(page, 'compact_log') > 0.25 * whole);
}
