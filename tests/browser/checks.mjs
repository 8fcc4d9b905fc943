// Usage: WHYSLOW=PROGRAM node tests/browser/checks.mjs NAME.html CHECK... [NAME.html CHECK...]...
// The browser's half of tests/live/test_html.py. Each page must lie beside its NAME.trace.
import { withPage } from './browser.mjs';
import * as compare from './compare.mjs';
import * as findings from './findings.mjs';
import * as frame from './frame.mjs';
import * as stacks from './stacks.mjs';
import * as timeline from './timeline.mjs';

const checks = { ...compare, ...findings, ...frame, ...stacks, ...timeline };

await withPage(async page => {
  let file = '';
  for (const word of process.argv.slice(2)) {
    if (word.endsWith('.html')) {
      file = word;
    } else {
      // A page remembers where it was left, so each check gets a new one.
      await page.goto('about:blank');
      await checks[word](page, file);
    }
  }
});
