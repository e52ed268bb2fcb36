// What the page shows is all in its address, after the #, so that Back, reloading and bookmarks work.

/** @type {State} */
const BLANK = {
    process: '',
    heap: '',
    from: '',
    to: '',
    measure: '',
    by: '',
    frames: '',
    inverted: '',
    focus: '',
    search: '',
    sort: '',
    theme: '',
};

/** @param {Partial<State>} state */
export function completeState(state) {
    return { ...BLANK, ...state };
}

/**
 * Only what the address gives. A key with no value overrides a default.
 * @returns {Partial<State>}
 */
function readState() {
    return Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([key]) => key in BLANK));
}

/** @type {Partial<State>} */
let defaults = {};

/** @param {Partial<State>} state what the page opens on */
export function setDefaults(state) {
    defaults = state;
}

export function currentState() {
    const given = readState();

    return completeState({ ...defaults, ...(given.process && { heap: '' }), ...given });
}

/**
 * @param {Partial<State>} changes
 * @param {boolean} isMinor whether Back should pass over it
 */
export function changeState(changes, isMinor = false) {
    const entries = Object.entries({ ...readState(), ...changes }).filter(
        ([key, value]) => value || defaults[/** @type {StateKey} */ (key)],
    );

    history[isMinor ? 'replaceState' : 'pushState'](null, '', `#${new URLSearchParams(entries)}`);
    dispatchEvent(new Event('hashchange'));
}

/** @type {StateKey[]} */
const SUBJECT = ['process', 'heap', 'from', 'to'];

/**
 * What each part's answer depends on.
 * @type {Record<Part, StateKey[]>}
 */
export const DEPENDENCIES = {
    overview: [],
    verdicts: [],
    timeline: SUBJECT,
    flame: [...SUBJECT, 'measure', 'by', 'frames', 'inverted', 'focus', 'search'],
    sites: [...SUBJECT, 'measure', 'by'],
    histograms: SUBJECT,
    rss: SUBJECT,
    errors: SUBJECT,
    doctor: ['process'],
};
