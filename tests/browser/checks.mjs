// Usage: node tests/browser/checks.mjs CHECK ARGUMENT...
// The browser's half of tests/live/test_html.py. `explore` and `compare` take a report on programs/two_causes.c.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { VIEWS, open, settled, withPage } from './browser.mjs';

const frame = (page, name) => page.locator('.flame').getByRole('button', { name, exact: true }).first();
const widthOf = async locator => (await locator.boundingBox()).width;
const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

async function drag(page, locator, fromShare, toShare) {
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.move(x + fromShare * width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + toShare * width, y + height / 2, { steps: 3 });
  await page.mouse.up();
}

async function dragBins(page, metric, firstShare) {
  const bins = page.locator(`[data-metric="${metric}"] .bins span`);
  await bins.last().hover();
  await page.mouse.down();
  await bins.nth(Math.max(1, Math.floor(firstShare * await bins.count()))).hover();
  await page.mouse.up();
  await page.waitForURL(url => url.hash.includes(`slow=${metric}`));
}

async function exploreFlame(page, file) {
  await open(page, file, 'view=flame');
  const whole = await widthOf(frame(page, 'all'));
  assert(await widthOf(frame(page, 'lookup')) < 0.9 * whole);
  await frame(page, 'lookup').click();
  await page.waitForURL(/zoom=/);
  await page.reload();
  assert.equal(await widthOf(frame(page, 'lookup')), whole);
  assert.equal(await frame(page, 'back_off').count(), 0);
  await frame(page, 'lookup').press('ArrowUp');
  await page.keyboard.press('Enter');
  await frame(page, 'back_off').waitFor();
  await page.keyboard.press('Escape');
  await page.keyboard.press('/');
  await page.keyboard.type('BACK_o');
  await shows(page, '.found', 'The search matches');
  assert.deepEqual(await page.locator('.frame.match').allTextContents(), ['back_off']);
  await page.getByRole('button', { name: 'CPU' }).click();
  await page.waitForURL(/weight=cpu/);
  assert.equal(await page.locator('.frame.match', { hasText: 'back_off' }).count(), 0);
  assert(await widthOf(frame(page, 'compact_log')) > 0.25 * whole);
}

async function exploreTimeline(page, file) {
  await open(page, file, 'view=timeline&with=back_off');
  const canvas = page.locator('canvas'), status = page.getByText(/^Showing/), before = await status.textContent();
  await canvas.hover({ position: { x: 700, y: 112 } });
  await shows(page, '.tooltip', /Critical path.*timer.*back_off.*handle_request/);
  await canvas.hover({ position: { x: 700, y: 142 } });
  await shows(page, '.tooltip', /Blocked.*Woken by: timer.*back_off/);
  await drag(page, canvas, 0.5, 0.6);
  await page.waitForURL(/from=\d+&to=\d+/);
  assert.notEqual(await status.textContent(), before);
  await page.goBack();
  await page.getByText(before).waitFor();
  await page.mouse.move(0, 0);
  await page.locator('.lanes').press('ArrowDown');
  await shows(page, '.tooltip', 'Critical path');
}

function near(actual, expected, slack, what) {
  assert(Math.abs(actual - expected) <= slack + 1e-6 * Math.abs(expected), `${what}: ${actual}, not ${expected}`);
}

// Runs the command that the page shows, and matches each row of the page with one of the command.
async function equalsCommand(page, whyslow) {
  const shown = await page.locator('.answer .command').textContent();
  const answer = JSON.parse(execFileSync('sh', ['-c', `"$0"${shown.slice('whyslow'.length)} --json`, whyslow],
    { maxBuffer: Infinity }));
  assert.equal(await page.locator('.headline').textContent(), answer.headline);
  await page.locator('.answer summary').click();
  await page.locator('.answer table').waitFor();
  const rows = await page.locator('.answer tbody tr').evaluateAll(all => all.map(row =>
    [...row.cells].map(cell => cell.querySelector('data')?.value ?? cell.textContent)));
  const expected = [...answer.causes, ...answer.other_differences];
  assert.equal(rows.length, Math.min(expected.length, 200), shown);
  for (const [name, thread, , , delta, z, p, verdict] of rows) {
    const [twin] = expected.filter(cause => cause.function === name && cause.thread === thread)
      .sort((a, b) => Math.abs(a.delta_ns - delta) - Math.abs(b.delta_ns - delta)
        || Math.abs(a.z - z) - Math.abs(b.z - z));
    near(Number(delta), twin.delta_ns, 0.51, `${shown}: ${name}`);
    near(Number(z), twin.z, 1e-9, `${shown}: z of ${name}`);
    near(Number(p), twin.p, 1e-9, `${shown}: p of ${name}`);
    assert.equal(verdict, twin.verdict, `${shown}: ${name}`);
  }
}

const checks = {
  async explore(page, file) {
    await open(page, file);
    await page.locator('.findings li').first().getByRole('link', { name: 'Compare fast and slow' }).click();
    await settled(page, 'compare');
    await exploreFlame(page, file);
    await exploreTimeline(page, file);
    await page.getByRole('button', { name: 'Switch between light and dark' }).click();
    await page.keyboard.press('7');
    await settled(page, 'source');
    await page.waitForURL(/theme=dark/);
    assert.equal(await page.locator('html').getAttribute('data-theme'), 'dark');
    await open(page, file, 'view=source&function=compact_log');
    await shows(page, '.listing', 'COMPUTE_US(COMPACTION_US); /* </script><img');
    await open(page, file, 'view=flame&zoom=1e9&weight=constructor&frames=__proto__');
    await open(page, file, 'view=timeline&from=9e99&to=-1&path=1e9');
    await open(page, file, 'view=compare&slow=nonsense');
    await shows(page, '.answer', "cannot read 'nonsense'");
  },

  async drag(page, file, whyslow) {
    await open(page, file, 'view=compare');
    // Unlike durations, these two metrics tell the requests apart however busy the machine is.
    const first = page.locator('.cause').first();
    await dragBins(page, 'timer', 0);
    assert.match(await first.textContent(), /back_off/);
    const sleepers = await page.locator('.executions').textContent();
    await equalsCommand(page, whyslow);
    await dragBins(page, 'path.running', 0.6);
    assert.doesNotMatch(await first.textContent(), /back_off/);
    await shows(page, '.cause', /janitor.*compact_log/);
    assert.notEqual(await page.locator('.executions').textContent(), sleepers);
    assert(await widthOf(frame(page, 'compact_log')) > 0.1 * await widthOf(frame(page, 'all')));
    await equalsCommand(page, whyslow);
    await page.locator('.executions a').first().click();
    await settled(page, 'timeline');
  },

  async compare(page, file, whyslow) {
    for (const groups of [{}, { slow: 'blocked>5ms' }, { fast: 'id<=40', slow: 'id>60,duration<10ms' },
      { fast: 'duration>=10ms' }, { fast: 'id=1', slow: 'id=100' }]) {
      await open(page, file, String(new URLSearchParams({ view: 'compare', ...groups })));
      await equalsCommand(page, whyslow);
    }
  },

  // Prints the text of every view of every report.
  async read(page, ...files) {
    const texts = {};
    for (const file of files) {
      texts[file] = {};
      for (const view of VIEWS) {
        await open(page, file, `view=${view}`);
        texts[file][view] = await page.locator('main').textContent();
        assert.equal(await page.locator('img, main script').count(), 0);
        assert.doesNotMatch(texts[file][view], /NaN|undefined|\[object/);
      }
    }
    console.log(JSON.stringify(texts));
  },
};

const [check, ...rest] = process.argv.slice(2);
await withPage(page => checks[check](page, ...rest));
