// Joins causes into themes, as causes_find_themes() does in analysis/path_causes.c. A browser test compares the two.

/**
 * @param {Sections['trees']} trees
 * @param {number[]} used The causes that occur in either group.
 * @param {Float64Array} deltaNs By cause.
 * @param {number} smallNs Functions with less may be gathered under their caller.
 * @returns {{themeOf: Uint32Array, callers: number[]}} A theme's caller is a name, or 0.
 */
export function findThemes({ keys, causes }, used, deltaNs, smallNs) {
  const count = keys.parent.length, kind = new Uint32Array(count);
  for (let key = 1; key < count; key++) kind[key] = keys.parent[key] ? kind[keys.parent[key]] : key;
  /** @param {number} key */
  const functionOf = key => keys.name[key] * count + kind[key];

  /** @type {Map<number, number>} */
  const functionNs = new Map();
  for (const cause of used) {
    const id = functionOf(causes.key[cause]);
    functionNs.set(id, (functionNs.get(id) ?? 0) + deltaNs[cause]);
  }
  /** @param {number} cause */
  const isSmall = cause => Math.abs(functionNs.get(functionOf(causes.key[cause])) ?? 0) < smallNs;

  const unclaimedNs = new Float64Array(count), parts = new Uint32Array(count), gatherer = new Uint32Array(count);
  for (const cause of used.filter(isSmall)) {
    unclaimedNs[causes.key[cause]] += deltaNs[cause];
    parts[causes.key[cause]]++;
  }
  for (let key = count - 1; key > 0; key--) {
    const parent = keys.parent[key];
    if (parent && Math.abs(unclaimedNs[key]) >= smallNs && parts[key] > 1) {
      gatherer[key] = key;
    } else {
      unclaimedNs[parent] += unclaimedNs[key];
      parts[parent] += parts[key];
    }
  }
  for (let key = 1; key < count; key++) gatherer[key] ||= gatherer[keys.parent[key]];

  /** @type {Map<number, number>} */
  const indices = new Map();
  /** @type {number[]} */
  const callers = [];
  const themeOf = new Uint32Array(causes.key.length);
  for (const cause of used) {
    const caller = isSmall(cause) ? gatherer[causes.key[cause]] : 0, id = functionOf(caller || causes.key[cause]);
    const theme = themeOf[cause] = indices.get(id) ?? indices.size;
    indices.set(id, theme);
    callers[theme] = caller ? keys.name[caller] : callers[theme] ?? 0;
  }
  return { themeOf, callers };
}
