// Opens reports in a browser on PATH, and fails if they log an error, open a dialog or ask for anything.
// That is Chromium, or with WHYSLOW_BROWSER=firefox Debian's Firefox. Playwright cannot drive that, and Puppeteer can.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

export const VIEWS = ['findings', 'flame', 'timeline', 'compare', 'latency', 'threads', 'source', 'functions', 'locks',
  'executions'];

const VIEWPORT = { width: 1280, height: 900 };
const OFFLINE = ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
  '--disable-component-update', '--disable-sync'];

const WATCHDOG_MS = 30000;
const faults = [];

/** The drivers' own waits evaluate a string in the page, which its policy forbids. */
export async function until(page, test, argument) {
  for (const deadline = Date.now() + WATCHDOG_MS; !await page.evaluate(test, argument); await setTimeout(10)) {
    assert.deepEqual(faults, []);
    assert(Date.now() < deadline,
      `gave up on ${JSON.stringify(argument)} at ${await page.evaluate(() => location.hash)}`);
  }
}

export function settled(page, view) {
  return until(page, name => document.querySelector('main[aria-busy=false]')?.dataset.view === name, view);
}

export async function open(page, file, fragment = '') {
  await page.goto(`${pathToFileURL(file)}#${fragment}`);
  await settled(page, new URLSearchParams(fragment).get('view') ?? 'findings');
}

const onPath = program => execFileSync('sh', ['-c', `command -v ${program}`], { encoding: 'utf8' }).trim();

async function launchChromium() {
  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath: onPath('chromium'), args: OFFLINE });
  return { browser, newPage: () => browser.newPage({ viewport: VIEWPORT }) };
}

async function launchFirefox() {
  const { launch } = await import('puppeteer-core');
  const browser = await launch({
    browser: 'firefox', executablePath: onPath('firefox-esr'), defaultViewport: VIEWPORT, timeout: 90000,
  });
  return { browser, newPage: () => browser.newPage() };
}

export async function withPage(use) {
  const { browser, newPage } = await (process.env.WHYSLOW_BROWSER === 'firefox' ? launchFirefox() : launchChromium());
  try {
    const page = await newPage();
    page.on('console', message => /error|warn/.test(message.type()) && faults.push(message.text()));
    page.on('pageerror', error => faults.push(error.stack));
    page.on('dialog', dialog => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on('request', request => (request.isNavigationRequest() && request.url().startsWith('file:'))
      || faults.push(`request: ${request.url()}`));
    await use(page);
  } finally {
    await browser.close();
    faults.forEach(fault => console.error(fault));
  }
  assert.deepEqual(faults, []);
}
