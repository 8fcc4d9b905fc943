// Usage: node tests/browser/time_views.mjs REPORT.html
// Prints, as JSON, the seconds from opening the file at each view until that view is painted, and its notices.
import { VIEWS, open, withPage } from './browser.mjs';

await withPage(async page => {
  const results = {};
  for (const view of VIEWS) {
    await page.goto('about:blank');
    await open(page, process.argv[2], `view=${view}`);
    const seconds = await page.evaluate(() => new Promise(resolve => {
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() / 1000)));
    }));
    results[view] = { seconds, notices: await page.locator('.notice').allTextContents() };
  }
  console.log(JSON.stringify(results));
});
