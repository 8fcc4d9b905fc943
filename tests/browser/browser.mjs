// Opens reports in the Chromium on PATH, and fails if they log an error, open a dialog or ask for anything.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

export const VIEWS = ['findings', 'flame', 'timeline', 'compare', 'latency', 'threads', 'source'];

const OFFLINE = ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
  '--disable-component-update', '--disable-sync'];

export async function settled(page, view) {
  await page.waitForSelector(`main[aria-busy=false]${view ? `[data-view=${view}]` : ''}`);
}

export async function open(page, file, fragment = '') {
  await page.goto(`${pathToFileURL(file)}#${fragment}`);
  await settled(page, new URLSearchParams(fragment).get('view') ?? 'findings');
}

export async function withPage(use) {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: OFFLINE });
  const faults = [];
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.on('console', message => ['error', 'warning'].includes(message.type()) && faults.push(message.text()));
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
