// The header, the warnings, and the choices above the flame graph and the table.
import { button, fill, fillSelect, find, findInput, make, tag } from './dom.js';
import { baseName, duration, shellWord, size } from './format.js';
import { MEASURES } from './measures.js';
import { changeState, currentState } from './state.js';

const COMMAND_LENGTH = 48;
const WARNINGS_SHOWN = 3;
const TYPING_PAUSE_MS = 150;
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
export function nameProcess(process) {
    return (
        `${process.rank === null ? '' : `rank ${process.rank} · `}pid ${process.pid}` +
        (process.host ? ` on ${process.host}` : '')
    );
}

/** @param {Process} process */
function describeProcess(process) {
    const command = process.command.replace(/\S*\//g, '');
    const remarks = [
        size(process.heaps[0].peak_bytes),
        process.origin === 'fork' && 'forked',
        process.ending === 'exec' && 'until exec',
        process.signal && `signal ${process.signal}`,
    ];

    return (
        `${nameProcess(process)} · ${command.length > COMMAND_LENGTH ? `${command.slice(0, COMMAND_LENGTH)}…` : command}` +
        ` (${remarks.filter(Boolean).join(', ')})`
    );
}

/** @param {Scene} scene */
function drawHeader({ state, overview, process, source }) {
    const processes = overview.processes.toSorted((left, right) => (left.rank ?? -1) - (right.rank ?? -1));

    document.title = `${baseName(overview.path)} · memtrack`;
    fill(find('#file'), make('b', { title: overview.path }, baseName(overview.path)), duration(overview.duration_ms));
    fill(
        find('#badges'),
        source.saved ? tag('saved') : overview.being_written && tag('live'),
        !overview.complete && tag('incomplete'),
        process?.estimated && tag('estimated'),
        overview.module && make('span', 'tag', `--module ${overview.module}`),
        overview.under && make('span', 'tag', `--under ${overview.under}`),
    );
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

/** @param {Overview} overview */
function drawWarnings({ warnings, complete }) {
    const lines = warnings.map((warning) => make('li', '', warning));
    const rest = lines.splice(WARNINGS_SHOWN);
    const open = document.querySelector('#warnings details[open]') ? 'true' : '';

    fill(
        find('#warnings'),
        lines.length > 0 &&
            make(
                'div',
                complete ? 'notice' : 'notice bad',
                make('ul', '', ...lines),
                rest.length > 0 &&
                    make(
                        'details',
                        { open },
                        make('summary', { 'data-key': 'more' }, `${rest.length} more`),
                        make('ul', '', ...rest),
                    ),
            ),
    );
}

/**
 * @param {Scene} scene
 * @param {StateKey} key
 * @param {Record<string, string>} titles by value
 * @param {Partial<State>} resets what no longer applies after a choice
 */
function drawChoices({ state, overview, source }, key, titles, resets = {}) {
    const offered = Object.entries(titles).filter(
        ([value]) =>
            (overview.has_python || value !== 'python') &&
            (value === state[key] || source.has({ ...state, [key]: value }, overview)),
    );

    fill(
        find(`#${key}`),
        ...offered.map(([value, title]) =>
            button(
                { 'data-key': value, 'aria-pressed': String(value === state[key]) },
                () => changeState({ [key]: value, ...resets }),
                title,
            ),
        ),
    );
    find(`#${key}`).hidden = offered.length < 2;
}

/** @param {Scene} scene */
function describeCommand({ state, overview, process }) {
    const [command, ...options] = (MEASURES[state.measure]?.command ?? '').split(' ');
    const filters = Object.entries({
        by: state.by === 'site' ? '' : state.by,
        pid: overview.processes.length > 1 ? String(process?.pid) : '',
        host: overview.processes.some(({ host }) => host !== process?.host) ? process?.host : '',
        heap: state.heap,
        module: overview.module,
        under: overview.under,
        from: state.from || (command === 'diff' ? '0s' : ''),
        to: state.to,
    }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));

    return ['memtrack', command, overview.path, ...options, ...filters].map(shellWord).join(' ');
}

/** @param {Scene} scene */
export function drawControls(scene) {
    const { state, overview } = scene;
    const measures = Object.fromEntries(Object.entries(MEASURES).map(([value, { title }]) => [value, title]));

    drawHeader(scene);
    drawWarnings(overview);
    drawChoices(scene, 'measure', measures, { sort: '' });
    drawChoices(scene, 'frames', overview.has_python ? FRAME_CHOICES : {}, { focus: '' });
    drawChoices(scene, 'by', GROUPINGS);
    find('#inverted').setAttribute('aria-pressed', String(Boolean(state.inverted)));
    find('#command').textContent = describeCommand(scene);
    if (find('#search') !== document.activeElement) findInput('#search').value = state.search;
    find('main').classList.toggle('no-process', !overview.processes.length);
}

/** Returns the one that is now in force. */
export function applyTheme() {
    const { theme } = currentState();
    const isDark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;

    find('#theme').textContent = isDark ? 'Light' : 'Dark';
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    return document.documentElement.dataset.theme;
}

export function connectControls() {
    const search = findInput('#search');
    let typing = 0;

    find('#process').onchange = () => changeState({ process: findInput('#process').value, heap: '', focus: '' });
    find('#heap').onchange = () => changeState({ heap: findInput('#heap').value, focus: '' });
    find('#theme').onclick = () => changeState({ theme: applyTheme() === 'dark' ? 'light' : 'dark' }, true);
    find('#inverted').onclick = () => changeState({ inverted: currentState().inverted ? '' : '1', focus: '' });
    search.oninput = () => {
        clearTimeout(typing);
        typing = setTimeout(() => changeState({ search: search.value }, true), TYPING_PAUSE_MS);
    };
    addEventListener('keydown', (event) => {
        if (event.key === '/' && !(event.target instanceof HTMLInputElement)) {
            event.preventDefault();
            search.focus();
        }
    });
}
