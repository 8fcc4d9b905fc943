// The URL fragment holds the state of the view that is shown. Controls change the fragment, and views follow it.
// The history entry holds the rest, so that it outlives a reload.

/** @typedef {Record<string, string | number | null>} RouteFields */
/** @typedef {'link' | 'return' | 'control'} Arrival How the reader came to the present fragment. */

// Browsers refuse a history that changes many times a second, so the address trails a drag.
const ADDRESS_DELAY_MS = 200;

/** @type {{theme: string, fragments: Record<string, string>, scrolls: Record<string, number>}} */
export const memory = history.state ?? { theme: '', fragments: {}, scrolls: {} };

let currentRoute = new URLSearchParams(location.hash.slice(1));
let addressTimer = 0;
/** @type {(arrival: Arrival) => void} */
let routeListener = () => {};

export function route() {
  return currentRoute;
}

/** @param {URLSearchParams} base @param {RouteFields} fields A null or empty one is removed. */
function withFields(base, fields) {
  const result = new URLSearchParams(base);
  for (const [key, value] of Object.entries(fields)) {
    if (value === null || value === '') result.delete(key);
    else result.set(key, String(value));
  }
  return result;
}

/** @param {RouteFields} fields */
export function fragmentFor(fields) {
  return `#${withFields(new URLSearchParams(), fields)}`;
}

function address() {
  return `#${withFields(currentRoute, { theme: memory.theme })}`;
}

function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  history.replaceState(memory, '', address());
}

/** Call after a change to `memory`. */
export function remember() {
  addressTimer ||= window.setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

/** @param {URLSearchParams} fields @param {Arrival} arrival */
export function visit(fields, arrival) {
  writeAddress();
  currentRoute = fields;
  history.pushState(memory, '', address());
  routeListener(arrival);
}

/** A step to which the Back button can return. @param {RouteFields} fields */
export function navigate(fields) {
  visit(withFields(currentRoute, fields), 'control');
}

/** A small change, such as one keystroke. @param {RouteFields} fields */
export function adjust(fields) {
  currentRoute = withFields(currentRoute, fields);
  remember();
  routeListener('control');
}

/** @param {(arrival: Arrival) => void} listener */
export function followRoute(listener) {
  // The theme is the reader's, so only an address that is new to the history can set it.
  const arrive = () => {
    const isNew = !history.state;
    currentRoute = new URLSearchParams(location.hash.slice(1));
    if (isNew) memory.theme = currentRoute.get('theme') ?? memory.theme;
    currentRoute.delete('theme');
    writeAddress();
    listener(isNew ? 'link' : 'return');
  };
  routeListener = listener;
  history.scrollRestoration = 'manual';
  document.addEventListener('click', () => addressTimer && writeAddress(), true);
  window.addEventListener('beforeunload', writeAddress);
  window.addEventListener('popstate', arrive);
  arrive();
}

/** The field's number, if it holds one. @param {string} key */
export function routeNumber(key) {
  const value = Number.parseFloat(currentRoute.get(key) ?? '');
  return Number.isFinite(value) ? value : undefined;
}

/**
 * The field's value if it is among the choices, or else the usual one, or the first.
 * @template {string} Choice
 * @param {string} key
 * @param {Record<Choice, unknown>} choices
 * @param {NoInfer<Choice>} [usual]
 */
export function routeChoice(key, choices, usual) {
  const names = /** @type {Choice[]} */ (Object.keys(choices));
  return names.find(name => name === currentRoute.get(key)) ?? usual ?? names[0];
}
