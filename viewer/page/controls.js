// The header, the warnings, and the choices above the flame graph and the table.
import { button, fill, fillSelect, find, findInput, make, showText, showValue, tag } from './dom.js';
import { baseName, duration, shellWord, size, time } from './format.js';
import { MEASURES } from './measures.js';
import { changeState, currentState } from './state.js';

const COMMAND_LENGTH = 48;
const WARNINGS_SHOWN = 3;
const TYPING_PAUSE_MS = 150;
const MS_PER_SECOND = 1000;
const FRAME_CHOICES = { all: 'All frames', python: 'Python', native: 'Native' };
const GROUPINGS = {
    site: 'Site',
    python: 'Python line',
    function: 'Function',
    module: 'Module',
    component: 'Component',
    thread: 'Thread',
};

/** @param {Process} process */
function describeProcess(process) {
    const command = process.command.replace(/\S*\//g, '');
    const remarks = [
        size(process.origin === 'snapshot' ? process.snapshot_bytes : process.heaps[0].peak_bytes),
        process.origin === 'fork' && 'forked',
        process.ending === 'exec' && 'until exec',
        process.signal && `signal ${process.signal}`,
    ];
    const rank = process.rank === null ? '' : `rank ${process.rank} · `;
    const host = process.host ? ` on ${process.host}` : '';
    const brief = command.length > COMMAND_LENGTH ? `${command.slice(0, COMMAND_LENGTH)}…` : command;

    return `${rank}pid ${process.pid}${host} · ${brief} (${remarks.filter(Boolean).join(', ')})`;
}

/**
 * Draws the badges, and says how old the figures of a running recording are.
 * @param {Scene} scene
 * @param {Following} following
 */
export function drawStatus({ state, overview, process, source }, { hasFailed, isPaused, readAt }) {
    const isRunning = overview.being_written && !source.saved;
    const seconds = Math.max(Math.round((overview.age_ms + Date.now() - readAt) / MS_PER_SECOND), 1);
    const held = isPaused && !hasFailed ? ', held while text is selected' : '';

    fill(
        find('#badges'),
        source.saved && tag('saved'),
        isRunning && !hasFailed && tag(isPaused ? 'paused' : 'live'),
        !overview.complete && tag('incomplete'),
        process?.heaps.some((heap) => heap.name === state.heap && heap.estimated) && tag('estimated'),
        overview.module && make('span', 'tag', `--module ${overview.module}`),
        overview.under && make('span', 'tag', `--under ${overview.under}`),
    );
    showText(find('#age'), isRunning ? `figures from ${time(seconds * MS_PER_SECOND)} ago${held}` : '');
}

/** @param {Scene} scene */
function drawHeader({ state, overview, process, source }) {
    const processes = overview.processes.toSorted((left, right) => (left.rank ?? -1) - (right.rank ?? -1));
    const extent = overview.has_only_snapshots ? 'snapshot' : duration(overview.duration_ms);

    document.title = `${baseName(overview.path)} · memtrack`;
    fill(find('#file'), make('b', { title: overview.path }, baseName(overview.path)), extent);
    fillSelect(
        '#process',
        processes.map((each) => ({
            value: String(each.id),
            text: describeProcess(each),
            disabled: source.saved?.every((saved) => saved.process !== String(each.id)),
        })),
        state.process,
    );
    fillSelect(
        '#heap',
        (process?.heaps ?? []).map((heap) => ({
            value: heap.name,
            text: `${heap.name} (${size(heap.peak_bytes)})`,
            disabled: source.saved?.every((saved) => saved.process !== state.process || saved.heap !== heap.name),
        })),
        state.heap,
    );
}

/** @param {Scene} scene */
function drawWarnings({ overview: { warnings, complete, being_written: isWritten }, source }) {
    const unfinished = source.saved && isWritten ? ['this page was saved before the recording ended'] : [];
    const lines = [...unfinished, ...warnings].map((warning) => make('li', '', warning));
    const rest = lines.splice(WARNINGS_SHOWN);
    const open = document.querySelector('#warnings details[open]') ? 'true' : '';
    const summary = make('summary', { 'data-key': 'more' }, `${rest.length} more`);
    const more = rest.length > 0 && make('details', { open }, summary, make('ul', '', ...rest));
    const notice = make('div', complete ? 'notice' : 'notice bad', make('ul', '', ...lines), more);

    fill(find('#warnings'), lines.length > 0 && notice);
}

/**
 * @param {Scene} scene
 * @param {StateKey} key
 * @param {Record<string, string>} titles the title of each value
 * @param {Partial<State>} resets the other keys of the state that a new choice clears
 */
function drawChoices({ state, overview, source }, key, titles, resets = {}) {
    const offered = Object.entries(titles).filter(
        ([value]) =>
            (overview.has_python || value !== 'python') &&
            (value === state[key] || !source.saved || source.saved.some((saved) => saved[key] === value)),
    );
    /** @param {string} value */
    const lacks = (value) => value !== state[key] && !source.has({ ...state, [key]: value }, overview);

    fill(
        find(`#${key}`),
        ...offered.map(([value, title]) =>
            button(
                {
                    'data-key': value,
                    'aria-pressed': String(value === state[key]),
                    ...(lacks(value) && { disabled: 'true', title: 'This saved page leaves that out here.' }),
                },
                () => changeState({ [key]: value, ...resets }),
                title,
            ),
        ),
    );
    find(`#${key}`).hidden = offered.length < 2;
}

/**
 * @param {Scene} scene
 * @param {number | null} exitMs where a difference ends, if that is not the window's end
 */
function describeCommand({ state, overview, process }, exitMs) {
    const [command, ...options] = (MEASURES[state.measure]?.command ?? '').split(' ');
    const filters = Object.entries({
        by: state.by === 'site' && command !== 'leaks' ? '' : state.by, // leaks prints a table only with --by
        pid: overview.processes.length > 1 ? String(process?.pid) : '',
        host: overview.processes.some(({ host }) => host !== process?.host) ? process?.host : '',
        rank: overview.processes.some(({ rank }) => rank !== process?.rank) ? String(process?.rank ?? '') : '',
        heap: state.heap,
        module: overview.module,
        under: overview.under,
        from: state.from || (command === 'diff' ? '0s' : ''),
        to: exitMs === null ? state.to : time(exitMs),
    }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));

    const files = [...overview.wrapper_options, ...(command === 'leaks' ? overview.suppression_options : [])];

    return ['memtrack', command, overview.path, ...options, ...filters, ...files].map(shellWord).join(' ');
}

/**
 * @param {Scene} scene
 * @param {number | null} exitMs
 */
export function drawCommand(scene, exitMs) {
    showText(find('#command'), describeCommand(scene, exitMs));
    showText(find('#caveat'), MEASURES[scene.state.measure]?.caveat ?? '');
}

/** @param {Scene} scene */
export function drawControls(scene) {
    const { state, overview } = scene;
    const measures = Object.fromEntries(Object.entries(MEASURES).map(([value, { title }]) => [value, title]));

    drawHeader(scene);
    drawWarnings(scene);
    drawChoices(scene, 'measure', measures, { sort: '' });
    drawChoices(scene, 'frames', overview.has_python ? FRAME_CHOICES : {}, { focus: '' });
    drawChoices(scene, 'by', GROUPINGS);
    find('#inverted').setAttribute('aria-pressed', String(Boolean(state.inverted)));
    showValue(findInput('#search'), state.search);
    find('main').classList.toggle('no-process', !overview.processes.length);
    find('main').classList.toggle('only-snapshots', overview.has_only_snapshots);
    document.body.classList.toggle('untraced', scene.process?.origin === 'snapshot');
}

/** Applies the chosen theme, or else the system's, and returns its name. */
export function applyTheme() {
    const { theme } = currentState();
    const isDark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;

    find('#theme').textContent = isDark ? 'Light' : 'Dark';
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    return document.documentElement.dataset.theme;
}

/** Searches while the user types. A whole word makes one entry in the browser's history, not one for each letter. */
function connectSearch() {
    const input = findInput('#search');
    let timer = 0;
    /** @type {string | undefined} The address that the typing so far has led to. */
    let stepAddress;
    const commit = () => {
        const search = input.value.trim();

        clearTimeout(timer);
        input.defaultValue = search;
        if (changeState({ search }, Boolean(search) && stepAddress === location.hash))
            stepAddress = search ? location.hash : undefined;
    };

    input.oninput = () => {
        clearTimeout(timer);
        timer = setTimeout(commit, TYPING_PAUSE_MS);
    };
    input.onblur = () => {
        if (input.value.trim() !== input.defaultValue) commit();
        stepAddress = undefined;
    };
    addEventListener('popstate', () => {
        clearTimeout(timer);
        stepAddress = undefined;
        input.defaultValue = currentState().search;
        input.value = input.defaultValue;
    });
}

export function connectControls() {
    find('#process').onchange = () => changeState({ process: findInput('#process').value, heap: '', focus: '' });
    find('#heap').onchange = () => changeState({ heap: findInput('#heap').value, focus: '' });
    find('#theme').onclick = () => changeState({ theme: applyTheme() === 'dark' ? 'light' : 'dark' });
    find('#inverted').onclick = () => changeState({ inverted: currentState().inverted ? '' : '1', focus: '' });
    connectSearch();
    addEventListener('keydown', (event) => {
        if (event.key === '/' && !(event.target instanceof HTMLInputElement)) {
            event.preventDefault();
            find('#search').focus();
        }
    });
}
