// Numbers as the terminal shows them.

/** @type {[string, number][]} */
export const TIME_UNITS = [['s', 1e9], ['ms', 1e6], ['us', 1e3], ['ns', 1]];

/** @param {number} ns */
export function formatTime(ns) {
  const [unit, size] = TIME_UNITS.find(([, limit]) => Math.abs(ns) >= 0.9995 * limit) ?? ['ns', 1];
  const value = Math.abs(ns / size);
  return `${(ns / size).toFixed(size === 1 || value >= 99.95 ? 0 : value < 9.995 ? 2 : 1)} ${unit}`;
}

/** @param {number} ns */
export function formatChange(ns) {
  return (ns > 0 ? '+' : '') + formatTime(ns);
}

/** With every digit, as a flag takes it: 3.25ms. @param {number} ns */
export function formatExactTime(ns) {
  const [unit, size] = TIME_UNITS.find(([, limit]) => ns >= limit) ?? ['', 1];
  return `${ns / size}${unit}`;
}

/** A moment, with enough digits to tell it from one `stepNs` later. @param {number} ns @param {number} stepNs */
export function formatMoment(ns, stepNs) {
  const [unit, size] = TIME_UNITS.find(([, limit]) => Math.max(ns, stepNs) >= limit) ?? ['ns', 1];
  return `${(ns / size).toFixed(clamp(Math.ceil(Math.log10(size / stepNs) - 1e-9), 0, 9))} ${unit}`;
}

const GROUPED_DIGITS = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });

/** @param {number} count */
export function formatCount(count) {
  return GROUPED_DIGITS.format(count);
}

/** "1 thread", "1,200 threads". @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = whole > 0 ? 100 * part / whole : 0;
  if (percent > 0 && percent < 0.1) return '<0.1%';
  return `${percent.toFixed(percent !== 0 && Math.abs(percent) < 9.95 ? 1 : 0)}%`;
}

/** "log.c:88", or nothing. @param {{file: string, line: number}} place */
export function formatLine({ file, line }) {
  return line ? `${file.slice(file.lastIndexOf('/') + 1)}:${line}` : '';
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** The least of 1, 2, 5, 10... that is at least `size`. @param {number} size */
export function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(Math.max(size, 1)));
  return power * ([1, 2, 5].find(factor => factor * power >= size) ?? 10);
}

/** As one word of a shell command. @param {string} text */
export function shellWord(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
