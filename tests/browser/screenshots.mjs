// Usage: node tests/browser/screenshots.mjs REPORT.html [FRAGMENT...]
// Writes REPORT-1.png and so on, of every view or of the given ones, to be looked at.
import { VIEWS, open, withPage } from './browser.mjs';

const [file, ...fragments] = process.argv.slice(2);
await withPage(async page => {
  for (const [i, fragment] of (fragments.length ? fragments : VIEWS.map(view => `view=${view}`)).entries()) {
    await open(page, file, fragment);
    await page.screenshot({ path: file.replace(/\.html$/, '') + `-${i + 1}.png`, fullPage: true });
  }
});
