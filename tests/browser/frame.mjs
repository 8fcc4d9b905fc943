// What holds across the views: memory, keys, odd fragments and accessibility.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { VIEWS, open, settled } from './browser.mjs';
import { addressHas, shows, textOf } from './helpers.mjs';

const theme = page => page.evaluate(() => document.documentElement.dataset.theme);
const scrolls = page => page.evaluate(() => [scrollY, document.querySelector('.executions').scrollTop]);

async function pressView(page, view) {
  await page.keyboard.press(String((VIEWS.indexOf(view) + 1) % 10));
  await settled(page, view);
}

/** For programs/two_causes.c. */
export async function memory(page, file) {
  await open(page, file, 'view=timeline&lane=2');
  const thread = await textOf(page, '.thread');
  await page.click('input[type=checkbox]');
  await pressView(page, 'flame');
  await open(page, file, 'view=compare&slow=id>9');
  const groups = await textOf(page, '.headline');
  await page.evaluate(() => {
    scrollTo(0, 120);
    document.querySelector('.executions').scrollTop = 90;
  });
  await pressView(page, 'source');
  await page.click('header button');
  await addressHas(page, /theme=dark/);
  await page.reload();
  await settled(page, 'source');

  await pressView(page, 'timeline');
  assert.equal(await textOf(page, '.thread'), thread);
  await pressView(page, 'compare');
  assert.deepEqual([await textOf(page, '.headline'), await scrolls(page)], [groups, [120, 90]]);
  await page.reload();
  await settled(page, 'compare');
  assert.deepEqual([await textOf(page, '.headline'), await scrolls(page)], [groups, [120, 90]]);
  await page.evaluate(() => history.go(-4));
  await settled(page, 'flame');
  assert.equal(await theme(page), 'dark');
}

/** For programs/two_causes.c: fragments as the first release wrote them, and some that nobody would. */
export async function fragments(page, file) {
  await open(page, file, 'view=source&function=compact_log&level=lines&theme=dark');
  await shows(page, '.listing', /COMPUTE_US\(COMPACTION_US\); \/\* <\/script><img/);
  assert.equal(await theme(page), 'dark');
  await open(page, file, 'view=flame&weight=criticality&frames=own&threads=merged&search=compact_log');
  await shows(page, '.frame.match', /compact_log/);
  await open(page, file, 'view=compare&fast=id<=40&slow=id>60,duration>1ns&drag=fast&list=fast&width=fast');
  await shows(page, '.headline', /40 fast/);
  await open(page, file, 'view=timeline&path=12&arrows=off');
  assert.deepEqual(await page.evaluate(() => [document.querySelector('select').value,
    document.querySelector('input').checked]), ['12', false]);
  await open(page, file, 'view=latency&search=back_off');
  await shows(page, '.contexts', /back_off/);
  for (const view of [...VIEWS, 'evidence']) {
    await open(page, file,
      `view=${view}&zoom=1e9&callers=1.x..9&weight=constructor&frames=__proto__&from=9e99&to=-1&path=1e9`
      + '&finding=1.5&cause=-1&lock=1e9&lane=0.5&function=&slow=not(&search=(');
  }
}

export async function accessibility(page, file) {
  await open(page, file);
  await page.evaluate(readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8'));
  const extras = { flame: '&search=lookup', timeline: '&lane=1&path=1', compare: '&cause=1&all=1',
    evidence: '&finding=1', functions: '&search=o' };
  const faults = [];
  for (const colours of ['light', 'dark']) {
    for (const view of [...VIEWS, 'evidence']) {
      await open(page, file, `view=${view}${extras[view] ?? ''}&theme=${colours}`);
      // The check is slow, and the rows of a table are alike.
      await page.$$eval('tbody tr:nth-child(n+6):not(.hot), .bins span:nth-child(n+3)',
        rows => rows.forEach(row => { row.hidden = true; }));
      // Only the colours differ between the themes.
      const { violations } = await page.evaluate(only => window.axe.run({ resultTypes: ['violations'], runOnly: only }),
        colours === 'dark' ? ['color-contrast', 'link-in-text-block'] : undefined);
      faults.push(...violations.filter(({ impact }) => ['serious', 'critical'].includes(impact))
        .map(({ id, nodes }) => `${view}, ${colours}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`));
    }
  }
  assert.deepEqual(faults, []);
}
