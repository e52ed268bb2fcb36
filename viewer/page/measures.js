import { count, size } from './format.js';

/**
 * What the flame graph and the table can weigh, and the command that gives the same figures.
 * @type {Record<string, Measure>}
 */
export const MEASURES = {
    leaked: {
        title: 'Leaks',
        meaning: 'lost, or still growing',
        command: 'leaks',
        format: size,
        nothing: 'No block of this heap, from this window, is known to be lost or still growing.',
    },
    peak: {
        title: 'Live at peak',
        meaning: 'live when the heap was highest',
        command: 'peak',
        format: size,
        nothing: 'No block was live in this window.',
    },
    live: {
        title: 'Still live',
        meaning: 'allocated in this window and never freed',
        command: 'leaks --all',
        caveat: 'which also counts what grew and was freed at exit',
        format: size,
        nothing: 'No block from this window is still live.',
    },
    allocated: {
        title: 'Allocated',
        meaning: 'allocated in this window',
        command: 'hotspots --sort bytes',
        format: size,
        nothing: 'Nothing was allocated in this window.',
    },
    calls: {
        title: 'Calls',
        meaning: 'calls of the allocator',
        command: 'hotspots --sort allocs',
        format: count,
        nothing: 'Nothing was allocated in this window.',
    },
    change: {
        title: 'Difference',
        meaning: 'in live bytes, from the window’s start to its end',
        command: 'diff',
        format: size,
        nothing: 'The same bytes were live at both ends of this window.',
    },
};

/**
 * Returns the text for an empty panel. If the window's events were dropped, it must not claim that nothing happened.
 * @param {string} sentence
 * @param {{lacks?: string}} reply
 */
export function describeNothing(sentence, { lacks }) {
    return lacks ? 'The recording no longer has the events that would tell.' : sentence;
}
