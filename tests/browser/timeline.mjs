// The timeline. These run in both browsers.
import assert from 'node:assert/strict';
import { open } from './browser.mjs';
import { addressHas, ask, assertTime, boxOf, drag, shows, textOf } from './helpers.mjs';

const LANE_PX = 28, HEADER_PX = 78;

async function pointAt(page, x, y) {
  const box = await boxOf(page, 'canvas');
  await page.mouse.move(box.x + x, box.y + y);
}

/** For programs/two_causes.c, by way of a link as the first release wrote it. */
export async function path(page, file) {
  await open(page, file, 'view=timeline&with=back_off');
  await shows(page, '.banner', /example of this cause.*back_off/);
  const status = () => textOf(page, '.lanes ~ p.hint span'), before = await status();
  await page.focus('.lanes');
  await page.keyboard.press('ArrowDown');
  await shows(page, '.tooltip', /Critical path/);
  await page.keyboard.press('Home');
  for (let step = 0; !/timer.*back_off.*handle_request/.test(await textOf(page, '.tooltip')); step++) {
    assert(step < 400, 'the path has no step in back_off');
    await page.keyboard.press(step < 200 ? 'ArrowLeft' : 'ArrowRight');
  }
  await drag(page, 'canvas', 0.5, 0.6);
  await addressHas(page, /from=\d+&to=\d+/);
  assert.notEqual(await status(), before);
  await page.evaluate(() => history.back());
  await shows(page, '.lanes ~ p.hint span', new RegExp(before));
}

/** For a build whose compilers each have a file of their own. */
export async function processes(page, file) {
  const { threads } = ask(file, 'info'), compiler = threads.filter(thread => thread.name === 'cc1').at(-1);
  await open(page, file, 'view=timeline');
  await page.focus('.lanes');
  const seen = new Map();
  for (let i = 0; i < threads.length; i++) {
    await page.keyboard.press('ArrowDown');
    seen.set(...await page.$eval('.thread',
      thread => [thread.querySelector('.title').textContent, thread.querySelector('.creator')?.textContent]));
  }
  assert.deepEqual([...seen.keys()].sort(), threads.map(({ name, tid }) => `${name} ${tid}`).sort());
  assert.deepEqual([...seen].filter(([, creator]) => !seen.has(creator)).map(([title]) => title),
    [`make ${threads[0].tid}`]);

  await open(page, file, `view=timeline&search=${compiler.tid}`);
  await pointAt(page, 300, HEADER_PX + LANE_PX / 2);
  await shows(page, '.tooltip', new RegExp(`cc1 ${compiler.tid}, started by cc `));
  await page.mouse.down();
  await page.mouse.up();
  const [unit] = /unit\d+\.c/.exec(await textOf(page, '.thread code'));

  await open(page, file, 'view=timeline');
  await page.keyboard.press('/');
  await page.keyboard.type(`cc1 ${unit}`);
  await shows(page, '.count', /^1 lane matches/);
  await page.keyboard.press('Enter');
  await shows(page, '.thread .title', new RegExp(`cc1 ${compiler.tid}`));
  await page.keyboard.press('p');
  await shows(page, '.thread', new RegExp(`^cc \\d+.*started by make.*${unit}`));

  await open(page, file, `view=timeline&from=${compiler.start_ns}&to=${compiler.end_ns}`);
  const alive = threads.filter(thread => thread.start_ns <= compiler.end_ns && thread.end_ns > compiler.start_ns);
  assert(Number.parseInt(await textOf(page, '.count')) <= alive.length && alive.length < threads.length / 2);
  assertTime(await textOf(page, '.lanes ~ p.hint span'), compiler.end_ns - compiler.start_ns);
}
