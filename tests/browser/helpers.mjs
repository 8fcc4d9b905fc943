// Steps that work under both Playwright and Puppeteer, and the answers of the command to hold the page against.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { until } from './browser.mjs';

const UNITS = { s: 1e9, ms: 1e6, us: 1e3, ns: 1 };

export const oneLine = text => text.replace(/\s+/g, ' ').trim();

/** Runs a command as the page prints it. */
export function runShown(command) {
  return execFileSync('sh', ['-c', `"$WHYSLOW"${command.slice('whyslow'.length)}`],
    { maxBuffer: Infinity, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
}

/** Runs a command on the trace of which the page was made. */
export const tell = (file, verb, flags = '') =>
  runShown(`whyslow ${verb} '${file.replace(/html$/, 'trace')}' ${flags}`);
export const ask = (file, verb, flags = '') => JSON.parse(tell(file, verb, `${flags} --json`));

export async function textsOf(page, selector) {
  return (await page.$$eval(selector, all => all.map(element => element.textContent))).map(oneLine);
}

export const textOf = async (page, selector) => (await textsOf(page, selector))[0];

/** Each row's cells: their exact values where they have one, or else their text. */
export function rowsOf(page, selector) {
  return page.$$eval(`${selector} tbody tr`, rows => rows.map(row => [...row.cells].map(cell =>
    cell.querySelector('data')?.value ?? (cell.querySelector('[title]')?.title || cell.textContent))));
}

export function shows(page, selector, pattern) {
  return until(page, ([where, source]) => [...document.querySelectorAll(where)]
    .some(element => !element.hidden && new RegExp(source, 's').test(element.textContent)), [selector, pattern.source]);
}

export const addressHas = (page, pattern) =>
  until(page, source => new RegExp(source).test(location.hash), pattern.source);

/** Holds the first time in a text, which has three digits, against the exact one. */
export function assertTime(text, ns) {
  const [, digits, unit] = /([\d.]+) (s|ms|us|ns)\b/.exec(text) ?? assert.fail(`no time in '${text}'`);
  assert(Math.abs(digits * UNITS[unit] - ns) <= 0.0051 * ns + 1, `'${text}' is not ${ns} ns`);
}

export async function boxOf(page, selector) {
  return page.$eval(selector, element => {
    element.scrollIntoView({ block: 'nearest' });
    return element.getBoundingClientRect().toJSON();
  });
}

export async function drag(page, selector, fromShare, toShare) {
  const { x, y, width, height } = await boxOf(page, selector);
  await page.mouse.move(x + fromShare * width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + toShare * width, y + height / 2, { steps: 3 });
  await page.mouse.up();
}

/** Numbers from 0 up to 1. */
export function seededRandom(seed) {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}
