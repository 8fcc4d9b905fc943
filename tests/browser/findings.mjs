// The findings, their links, and the views that repeat a command's words. These run in both browsers.
import assert from 'node:assert/strict';
import { VIEWS, open, settled } from './browser.mjs';
import { ask, assertTime, oneLine, tell, textOf, textsOf } from './helpers.mjs';

/** The text of the element that has the focus, which must be in sight. */
async function focusedText(page) {
  const { text, top, bottom, tag } = await page.evaluate(() => ({
    ...document.activeElement.getBoundingClientRect().toJSON(), text: document.activeElement.textContent,
      tag: document.activeElement.tagName,
  }));
  assert(tag !== 'BODY' && top >= 0 && bottom <= 900, `${tag} from ${top} to ${bottom} has the focus`);
  return oneLine(text);
}

const landings = {
  async evidence(page, finding, file, fields) {
    assert((await focusedText(page)).includes(finding.sentence));
    const total = await textOf(page, '.total');
    assert(finding.sentence.includes(total), `${total} is not in: ${finding.sentence}`);
    if (!['hang', 'spinning'].includes(finding.kind)) assertTime(total, finding.weight_ns);
    for (const name of [finding.function, finding.thread].filter(Boolean)) {
      await open(page, file, `${fields}&${new URLSearchParams({ search: name })}`);
      assert.doesNotMatch(await textOf(page, '.found'), /Nothing matches/, `${name}: ${finding.sentence}`);
    }
  },

  async compare(page, finding) {
    const sentence = await textOf(page, '.chosen .sentence');
    assert((await focusedText(page)).includes(sentence) && finding.sentence.includes(sentence), sentence);
    assert.equal(await page.$eval('.chosen data', data => Number(data.value)), finding.weight_ns);
  },

  async timeline(page, finding, file, fields) {
    const text = await focusedText(page);
    if (!fields.has('path')) {
      assert(text.includes(finding.sentence));
      assert.match(await textOf(page, '.count'), /^[1-9]/);
      return;
    }
    assert(finding.sentence.includes(await textOf(page, '.banner p')));
    assertTime(await textOf(page, '.banner p'), finding.weight_ns);
    assert.doesNotMatch(await textOf(page, '.found'), /^0 /);
    const { segments } = ask(file, 'path', `--id ${fields.get('path')}`);
    assert(segments.some(segment => segment.state === finding.state), `the example of: ${finding.sentence}`);
  },

  async locks(page, finding) {
    assert((await focusedText(page)).includes(finding.sentence));
    assert((await textsOf(page, 'main p'))
      .some(text => text.includes(`, ${finding.count.toLocaleString('en-US')} wait`)));
  },
};

/** Follows every link of every finding. */
export async function links(page, file) {
  const { findings } = ask(file, 'report');
  assert(findings.length > 0);
  for (const [i, finding] of findings.entries()) {
    const item = `.findings > li:nth-child(${i + 1})`;
    await open(page, file, 'view=findings');
    assert.equal((await textsOf(page, `${item} > p`)).join(' '), finding.sentence);
    assert.equal((await textsOf(page, `${item} .gain`)).length, Number(finding.gain_ns !== null));
    const targets = await page.$$eval(`${item} a`, all => all.map(link => link.hash.slice(1)));
    assert(targets.length > 0);
    for (const [j, target] of targets.entries()) {
      const fields = new URLSearchParams(target);
      await open(page, file, 'view=findings');
      await page.click(`${item} a:nth-child(${j + 1})`);
      await settled(page, fields.get('view'));
      await landings[fields.get('view')](page, finding, file, fields);
    }
  }
}

export async function criticality(page, file) {
  await open(page, file, 'view=threads');
  const printed = tell(file, 'bottlenecks'), terminal = oneLine(printed),
    topics = await textsOf(page, '.cause > :last-child > p:first-child');
  for (const text of await textsOf(page, '.headline, .cause p')) assert(terminal.includes(text), text);
  const rows = printed.replace(/Where the wall time went.*?\n\n/s, '').replace(/\nThreads\n.*/s, '')
    .match(/^ {2}.{5} +[\d.]+ [mun]?s {2}\S/gm);
  assert.equal(topics.length, rows?.length ?? 0);
}

export async function locks(page, file) {
  const [lock] = ask(file, 'bottlenecks').locks;
  await open(page, file, 'view=locks');
  const text = await textOf(page, 'main');
  assert(text.includes(lock.name) && lock.sites.every(site => text.includes(`in ${site.function}`)), text);
  assert(text.includes(`Held in ${lock.holder.stack.at(-1)}`), text);
  await page.click('.links a');
  await settled(page, 'timeline');
  assert((await textOf(page, '.banner')).includes(lock.name));
  assert(Number.parseInt(await textOf(page, '.count')) >= lock.threads);
}

/** Prints the text of every view. */
export async function read(page, file) {
  const texts = {};
  for (const view of [...VIEWS, 'evidence']) {
    await open(page, file, `view=${view}${view === 'evidence' ? '&finding=1' : ''}`);
    const frames = await page.$$eval('.frame', all => all.map(frame => frame.ariaLabel));
    texts[view] = [await textOf(page, 'main'), ...frames].join('\n');
    assert.deepEqual(await textsOf(page, 'img, main script'), []);
    assert.doesNotMatch(texts[view], /NaN|undefined|Infinity|\[object|cannot be shown/);
  }
  console.log(JSON.stringify(texts));
}
