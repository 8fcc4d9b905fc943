// The URL fragment holds the state of the page. Controls change the fragment, and views follow it.

/** @typedef {Record<string, string | number | null>} RouteFields */

// Browsers refuse a history that changes many times a second, so the address trails a drag.
const ADDRESS_DELAY_MS = 200;

let currentRoute = new URLSearchParams(location.hash.slice(1));
let addressTimer = 0;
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

function writeAddress() {
  if (!addressTimer) return;
  clearTimeout(addressTimer);
  addressTimer = 0;
  history.replaceState(null, '', `#${currentRoute}`);
}

/** A step to which the Back button can return. @param {RouteFields} fields */
export function navigate(fields) {
  writeAddress();
  currentRoute = withFields(currentRoute, fields);
  history.pushState(null, '', `#${currentRoute}`);
  routeListener();
}

/** A small change, such as one keystroke. @param {RouteFields} fields */
export function adjust(fields) {
  currentRoute = withFields(currentRoute, fields);
  addressTimer ||= window.setTimeout(writeAddress, ADDRESS_DELAY_MS);
  routeListener();
}

/** @param {() => void} listener */
export function followRoute(listener) {
  routeListener = listener;
  document.addEventListener('click', writeAddress, true);
  window.addEventListener('popstate', () => {
    clearTimeout(addressTimer);
    addressTimer = 0;
    currentRoute = new URLSearchParams(location.hash.slice(1));
    listener();
  });
  listener();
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
