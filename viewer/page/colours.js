// A module has one colour all over the page. The modules on the timeline have the strong colours.

const STRONG_COLOURS = 7;
const HUES = 360;

/** @type {(string | undefined)[]} */
const owners = Array(STRONG_COLOURS).fill(undefined);

/** @param {string[]} modules the modules that need strong colours; a module that already has one keeps it */
export function assignColours(modules) {
    for (const module of modules.filter((name) => !owners.includes(name))) {
        const unused = owners.indexOf(undefined);

        owners[unused >= 0 ? unused : owners.findLastIndex((owner) => !modules.includes(owner ?? ''))] = module;
    }
}

/** @param {string | null} module */
export function moduleColour(module) {
    if (!module) return 'var(--other)';
    if (owners.includes(module)) return `var(--module-${owners.indexOf(module)})`;
    const hue = [...module].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) % HUES, 0);
    return `hsl(${hue} 22% 56%)`;
}

/** @param {Frame} frame */
export function frameColour(frame) {
    return frame.python ? 'var(--python)' : moduleColour(frame.module);
}

/**
 * Returns the value of a CSS variable, since a canvas cannot use var(--name).
 * @param {string} colour
 */
export function resolveColour(colour) {
    return getComputedStyle(document.documentElement).getPropertyValue(colour.slice('var('.length, -1)).trim();
}
