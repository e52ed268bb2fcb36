// What the panels of holders and of objects share: which snapshots they show, their figures, and long lists.
import { button, fillSelect, find, findInput, make, meter } from './dom.js';
import { count, duration, signed, time } from './format.js';
import { changeState } from './state.js';

const FIRST_ROWS = 10;
const MORE_FACTOR = 5;

/** @type {Record<string, string>} */
const OCCASIONS = {
    requested: 'on request',
    growth: 'while memory grew',
    teardown: 'as the program ended',
    detach: 'at the detach',
    limit: 'near the memory limit',
};

/**
 * @param {Snapshots} snapshots
 * @param {Scene} scene
 */
export function describeSnapshots({ earlier, later }, { state, process }) {
    if (!later) return '';
    if (earlier) return `The change from the snapshot at ${duration(earlier.ms)} to the one at ${duration(later.ms)}.`;
    const when = process?.origin === 'snapshot' ? '' : `Taken at ${duration(later.ms)}, ${OCCASIONS[later.reason]}.`;

    return state.from ? `${when} A change needs two snapshots, and there is only this one.` : when;
}

/**
 * Choosing snapshots sets the page's window, so the other panels show the same span of time.
 * @param {Holders} holders
 * @param {Scene} scene
 */
export function drawSnapshotPickers({ choices, earlier, later }, { source }) {
    const options = choices.map(({ name, ms }) => ({ value: String(ms), text: `${duration(ms)}, ${OCCASIONS[name]}` }));
    const before = options.filter(({ value }) => later && Number(value) < later.ms);
    const choose = () => {
        const [from, to] = [findInput('#earlier').value, Number(findInput('#later').value)];

        changeState({
            from: from && Number(from) < to ? time(Number(from)) : '',
            to: to === choices.at(-1)?.ms ? '' : time(to),
        });
    };

    find('#snapshots').hidden = choices.length < 2 || Boolean(source.saved);
    fillSelect('#later', options, String(later?.ms));
    fillSelect('#earlier', [{ value: '', text: 'nothing' }, ...before], String(earlier?.ms ?? ''));
    find('#snapshots').onchange = choose;
}

/**
 * @param {number} figure
 * @param {(figure: number) => string} format
 * @param {Snapshots} snapshots
 */
export function formatFigure(figure, format, { earlier }) {
    return earlier ? signed(figure, format) : format(figure);
}

/**
 * @param {number} bytes
 * @param {Snapshots & {rows: {bytes: number}[]}} reply whose first row is the largest
 */
export function drawBar(bytes, { earlier, rows }) {
    const signColour = bytes > 0 ? 'var(--gain)' : 'var(--loss)';

    return meter(Math.min(Math.abs(bytes / rows[0].bytes), 1), earlier ? signColour : 'var(--module-0)');
}

/** @type {Map<string, number>} How many rows the user has asked to see, by the key of their list. */
const lengths = new Map();

/** @param {string} key of a list */
export function chosenLength(key) {
    return lengths.get(key) ?? FIRST_ROWS;
}

/**
 * Returns the line below a list that makes it longer or shorter, or false if the list is too short for that.
 * @param {string} key of the list
 * @param {number} shown
 * @param {number} all
 * @param {() => void} redraw
 */
export function drawLength(key, shown, all, redraw) {
    const isWhole = shown >= all;
    const change = () => {
        lengths.set(key, isWhole ? FIRST_ROWS : shown * MORE_FACTOR);
        redraw();
    };

    return (
        all > FIRST_ROWS &&
        make(
            'p',
            'summary faint',
            isWhole ? `All ${count(all)} rows.` : `The first ${count(shown)} of ${count(all)} rows.`,
            button({ class: 'link', 'data-key': `length ${key}` }, change, isWhole ? 'Show fewer' : 'Show more'),
        )
    );
}
