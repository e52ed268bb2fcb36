import flamegraph from 'd3-flame-graph';
import { select } from 'd3-selection';

import { frameColour } from './colours.js';
import { button, empty, fill, make, swatch } from './dom.js';
import { duration, share, signed } from './format.js';
import { describeNothing, MEASURES } from './measures.js';
import { changeState } from './state.js';

const ROW_HEIGHT = 19;
const KEY_BASE = 36;
const CALLERS_IN_VIEW = 2; // rows that stay visible above the focused frame, or above the widest match

/**
 * `name`, `value` and `children` are for d3-flame-graph.
 * @typedef {object} Box
 * @property {string} name
 * @property {number} value
 * @property {Box[]} children
 * @property {Box | undefined} parent
 * @property {Frame} frame
 * @property {string[]} path
 * @property {number} gained
 * @property {number} lost
 * @property {SVGGElement} [element]
 */

/** The path of the frame that the keyboard is on, and the view that it was chosen in. */
let chosen = { path: '', view: '' };

/** @param {Flame} flame */
function buildTree({ labels, frames }) {
    /** @type {Box[]} */
    const open = [];

    for (const [depth, label, gained, lost] of frames) {
        const parent = open[depth - 1];
        const frame = labels[label];
        const name = frame.name || 'all';
        const path = parent ? [...parent.path, frame.key.toString(KEY_BASE)] : [];

        open[depth] = { name: name, value: gained + lost, children: [], parent, frame, path, gained, lost };
        parent?.children.push(open[depth]);
    }
    return open[0];
}

/**
 * @param {Box} box
 * @param {string[]} path
 * @returns {Box} the deepest box on the path that exists
 */
function follow(box, path) {
    const next = box.children.find((child) => child.path.at(-1) === path[box.path.length]);

    return next ? follow(next, path) : box;
}

/**
 * Removes all but the focused frame, its callees and its callers, and makes the callers as wide as that frame.
 * @param {Box} focus
 */
function isolate(focus) {
    for (let box = focus; box.parent; box = box.parent)
        Object.assign(box.parent, { children: [box], value: focus.value });
}

/**
 * Whether a frame matches the search, by the same rule as label_matches in ../server/parts/flame.c.
 * @param {Frame} frame
 * @param {string} search
 */
function matches({ name, module, file, python }, search) {
    const wanted = search.toLowerCase();
    const isLine = /:\d+$/.test(search);

    return [name, module, python && file].some(
        (text) => text && (isLine ? text.toLowerCase().endsWith(wanted) : text.toLowerCase().includes(wanted)),
    );
}

/** @type {(box: Box | undefined, search: string) => boolean} */
const isWithinMatch = (box, search) =>
    box !== undefined && (matches(box.frame, search) || isWithinMatch(box.parent, search));

/** @type {(box: Box, search: string) => number} */
const weighMatches = (box, search) =>
    matches(box.frame, search) ? box.value : box.children.reduce((sum, child) => sum + weighMatches(child, search), 0);

/**
 * @param {Box} box
 * @param {string} search
 * @returns {Box | undefined}
 */
function findWidestMatch(box, search) {
    if (matches(box.frame, search)) return box;
    return box.children
        .flatMap((child) => findWidestMatch(child, search) ?? [])
        .sort((left, right) => right.value - left.value)[0];
}

/**
 * @param {Box} box
 * @param {State} state
 */
function describeWeight({ gained, lost }, { measure }) {
    const { format } = MEASURES[measure];

    if (measure !== 'change') return format(gained);
    return signed(gained - lost, format) + (gained && lost ? ` (+${format(gained)}, −${format(lost)})` : '');
}

/**
 * @param {Box} box
 * @param {Box} root
 * @param {State} state
 */
function describeBox(box, root, state) {
    return [
        swatch(frameColour(box.frame)),
        make('b', 'number', describeWeight(box, state)),
        make('span', 'number faint', share(box.gained + box.lost, root.gained + root.lost)),
        make('code', 'clipped strong', box.name),
        make('code', 'clipped faint', box.frame.python ? box.frame.file : box.frame.module),
    ];
}

/**
 * @param {Flame} flame
 * @param {Box} root
 * @param {State} state
 */
function describeWhole(flame, root, state) {
    const { format, meaning } = MEASURES[state.measure];
    const untilExit = `in live bytes, from the window’s start until the program began to exit, at ${duration(flame.exit_ms ?? 0)}`;
    const matched = flame.matched ?? weighMatches(root, state.search);
    const amount = `${flame.matched === null ? 'At least ' : ''}${format(matched)} (${share(matched, root.value)})`;
    const noMatch = `No ${flame.matched === null ? 'wide ' : ''}frame matches`;
    const total = make('b', { id: 'flame-total' }, describeWeight(root, state));

    return [
        make('span', '', total, ` ${flame.exit_ms === null ? meaning : untilExit}`),
        state.measure === 'change' &&
            make('span', 'key', swatch('var(--gain)'), 'grew', swatch('var(--loss)'), 'shrank'),
        flame.frameless > 0 && make('span', 'faint', `${format(flame.frameless)} has no such frames`),
        state.search && make('mark', '', matched ? `${amount} matches` : noMatch),
    ];
}

/**
 * @param {Box} box
 * @param {State} state
 */
function colourBox({ gained, lost, frame }, { measure }) {
    const strength = Math.round((100 * Math.abs(gained - lost)) / (gained + lost));

    return measure === 'change'
        ? `color-mix(in srgb, var(${gained > lost ? '--gain' : '--loss'}) ${strength}%, var(--other))`
        : frameColour(frame);
}

/** @type {(box: Box) => number} */
const countRows = (box) => 1 + Math.max(0, ...box.children.map(countRows));

/**
 * @param {HTMLElement} graph
 * @param {Box} root
 * @param {Box} focus
 * @param {State} state
 */
function drawBoxes(graph, root, focus, state) {
    select(graph)
        .datum(root)
        .call(
            flamegraph()
                .width(graph.clientWidth)
                .height(countRows(root) * ROW_HEIGHT)
                .cellHeight(ROW_HEIGHT)
                .inverted(true)
                .transitionDuration(0)
                .label(() => ''),
        );
    for (const element of graph.querySelectorAll('g')) {
        const box = boxOf(element) ?? root;

        box.element = element;
        element.style.setProperty('--colour', colourBox(box, state));
        // The library lets each box grow from nothing, which a running recording would show every second.
        element.querySelector('rect')?.style.setProperty('width', `${(graph.clientWidth * box.value) / root.value}px`);
        element.classList.toggle('caller', box.path.length < focus.path.length);
        element.classList.toggle('python', box.frame.python);
        if (!state.search) continue;
        element.classList.toggle('match', matches(box.frame, state.search));
        element.classList.toggle('no-match', !isWithinMatch(box, state.search));
    }
}

/**
 * @param {EventTarget | null} target
 * @returns {Box | undefined}
 */
function boxOf(target) {
    const element = target instanceof Element ? target.closest('g') : null;

    return element ? Reflect.get(element, '__data__').data : undefined;
}

/**
 * @param {Box} box
 * @param {string} key
 */
function findNeighbour(box, key) {
    const siblings = box.parent?.children ?? [];
    const index = siblings.indexOf(box);

    return {
        ArrowUp: box.parent ?? box,
        ArrowDown: box.children[0] ?? box,
        ArrowLeft: siblings[index - 1] ?? box,
        ArrowRight: siblings[index + 1] ?? box,
    }[key];
}

/**
 * @param {HTMLElement} graph
 * @param {Box} root
 * @param {(box: Box) => void} describe
 */
function connect(graph, root, describe) {
    let current = follow(root, chosen.path.split('.'));
    /** @param {Box} box */
    const choose = (box) => {
        current.element?.classList.remove('chosen');
        current = box;
        chosen.path = box.path.join('.');
        box.element?.classList.add('chosen');
        describe(box);
    };

    choose(current);
    graph.onmouseover = (event) => describe(boxOf(event.target) ?? current);
    graph.onmouseleave = () => describe(current);
    // The library's own zoom would lack the frames that were too narrow to send, so the server is asked again.
    graph.addEventListener(
        'click',
        (event) => {
            event.stopPropagation();
            choose(boxOf(event.target) ?? current);
            if (boxOf(event.target)) changeState({ focus: chosen.path });
        },
        true,
    );
    graph.onkeydown = (event) => {
        const next = event.altKey ? undefined : findNeighbour(current, event.key);

        if (event.key === 'Enter' || event.key === 'Escape')
            changeState({ focus: event.key === 'Enter' ? chosen.path : '' });
        if (!next) return;
        event.preventDefault();
        choose(next);
        next.element?.scrollIntoView({ block: 'nearest' });
    };
}

/**
 * @param {HTMLElement} content
 * @param {Flame} flame
 * @param {Scene} scene
 */
export function drawFlame(content, flame, { state }) {
    const root = buildTree(flame);
    const focus = follow(root, state.focus.split('.'));
    const view = [state.process, state.frames, state.inverted, state.focus, state.search].join();
    const details = make('div', { class: 'details', 'aria-live': 'polite' });
    const graph = make('div', {
        class: 'graph',
        tabindex: '0',
        role: 'application',
        'data-key': 'graph',
        'aria-label': 'Flame graph. The arrows move between frames, Enter zooms in, and Escape zooms out.',
    });

    if (!root.value) {
        fill(content, empty(describeNothing(MEASURES[state.measure].nothing, flame)));
        return;
    }
    const summary = make(
        'div',
        'summary',
        ...describeWhole(flame, root, state),
        focus !== root && button({ class: 'link', 'data-key': 'out' }, () => changeState({ focus: '' }), 'Zoom out'),
    );
    isolate(focus);
    // The new graph needs its height now, or fill() could not restore the scroll position of the old one.
    graph.style.setProperty('--rows-height', `${countRows(root) * ROW_HEIGHT}px`);
    fill(content, summary, graph, details);
    drawBoxes(graph, root, focus, state);
    if (view !== chosen.view) {
        const start = (state.search && findWidestMatch(focus, state.search)) || focus;

        chosen = { path: start.path.join('.'), view };
        graph.scrollTop = (start.path.length - CALLERS_IN_VIEW) * ROW_HEIGHT;
    }
    connect(graph, root, (box) => fill(details, ...describeBox(box, root, state)));
}
