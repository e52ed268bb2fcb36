// What the page shows is all in its address, after the #, so that Back, reloading and bookmarks work.

/** Every key of the state, with nothing chosen. */
export const BLANK = {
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
    hide: '',
    theme: '',
};

/** @param {Partial<State>} state */
export function completeState(state) {
    return { ...BLANK, ...state };
}

/** @type {Partial<State>} What the page shows where the user has chosen nothing. */
let defaults = {};
/** @type {(state: State) => State} Returns the state that the page really shows when asked for this one. */
let resolve = (state) => state;
/** The defaults of a running recording change, so the address spells them out. */
let showsDefaults = false;

/** @type {StateKey[]} The defaults that follow a running recording's findings. */
const FOLLOWED = ['process', 'heap', 'measure'];

/** @type {Partial<Record<StateKey, StateKey[]>>} Choosing a key fixes these defaults, since it depends on them. */
const PINNED_BY = {
    heap: ['process'],
    from: ['process', 'heap'],
    to: ['process', 'heap'],
    focus: FOLLOWED,
    sort: ['measure'],
};

/** @returns {Partial<State>} */
function readAddress() {
    return Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([key]) => key in BLANK));
}

/** The theme is kept apart from the browser's history, so that Back does not change it. */
let theme = readAddress().theme ?? '';

/**
 * What the user has chosen. A key with no value overrides a default. The entry in the browser's history lists the keys
 * that the page wrote by itself, so a copy of the address shows the same view, while this page goes on following.
 * @returns {Partial<State>}
 */
function readChoices() {
    /** @type {string[]} */
    const followed = history.state?.followed ?? [];

    return { ...Object.fromEntries(Object.entries(readAddress()).filter(([key]) => !followed.includes(key))), theme };
}

/** @param {Partial<State>} choices */
function addDefaults(choices) {
    const hasOtherProcess = choices.process && choices.process !== defaults.process;
    const state = completeState({ ...defaults, ...(hasOtherProcess && { heap: '' }), ...choices });

    return { ...state, search: state.search.trim() };
}

export function currentState() {
    return addDefaults(readChoices());
}

/**
 * @param {Partial<State>} choices
 * @param {boolean} isNewStep
 */
function writeAddress(choices, isNewStep) {
    const state = addDefaults(choices);
    const given = Object.entries(choices).filter(([key, value]) => value || defaults[/** @type {StateKey} */ (key)]);
    const followed = FOLLOWED.filter((key) => showsDefaults && state[key] && !(key in choices));
    const hash = String(new URLSearchParams([...followed.map((key) => [key, state[key]]), ...given]));

    if (isNewStep) history.pushState({ followed }, '', `#${hash}`);
    else if (hash !== location.hash.slice(1) || String(followed) !== history.state?.followed?.join())
        history.replaceState({ followed }, '', `#${hash}`);
}

/**
 * @param {Partial<State>} state what the page opens on
 * @param {(state: State) => State} resolver
 * @param {boolean} mayChange
 */
export function setDefaults(state, resolver, mayChange) {
    defaults = state;
    resolve = resolver;
    showsDefaults ||= mayChange;
    writeAddress(readChoices(), false);
}

/** @param {Partial<State>} choices */
function describeView(choices) {
    const state = resolve(addDefaults(choices));

    return JSON.stringify({ ...state, sort: state.sort || state.measure, theme: '' });
}

/**
 * Adds an entry to the browser's history if the view changes, and otherwise only rewrites the address.
 * @param {Partial<State>} changes
 * @param {boolean} amends whether to replace the latest entry even so, as typing does
 * @returns {boolean} whether the view changed
 */
export function changeState(changes, amends = false) {
    const before = readChoices();
    const shown = addDefaults(before);
    const pinned = Object.entries(changes)
        .flatMap(([key, value]) => (showsDefaults && value && PINNED_BY[/** @type {StateKey} */ (key)]) || [])
        .map((key) => [key, shown[key]]);
    const choices = { ...before, ...Object.fromEntries(pinned), ...changes };
    const isChange = describeView(choices) !== describeView(before);

    theme = choices.theme;
    writeAddress(choices, isChange && !amends);
    dispatchEvent(new Event('hashchange'));
    return isChange;
}

/** Clears the choices when a new recording replaces the file, since its processes, times and frames differ. */
export function forgetChoices() {
    defaults = {};
    writeAddress({ theme }, false);
}

// An entry with no state is an address that was typed, and not one that Back has led to.
addEventListener('popstate', () => {
    if (!history.state) theme = readAddress().theme ?? theme;
    writeAddress(readChoices(), false);
});

/** @type {StateKey[]} */
const SUBJECT = ['process', 'heap', 'from', 'to'];

/**
 * The keys of the state that each part's reply depends on.
 * @type {Record<Part, StateKey[]>}
 */
export const DEPENDENCIES = {
    overview: [],
    verdicts: [],
    timeline: SUBJECT,
    holders: ['process', 'from', 'to'],
    objects: ['process', 'from', 'to'],
    flame: [...SUBJECT, 'measure', 'by', 'frames', 'inverted', 'focus', 'search'],
    sites: [...SUBJECT, 'measure', 'by'],
    histograms: SUBJECT,
    rss: SUBJECT,
    errors: SUBJECT,
    doctor: ['process'],
};
