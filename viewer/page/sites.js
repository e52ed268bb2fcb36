import { moduleColour } from './colours.js';
import { button, empty, fill, make, makeTable, meter, swatch, tag } from './dom.js';
import { count, counted, rate, signed, size } from './format.js';
import { describeNothing, MEASURES } from './measures.js';
import { drawStack } from './stack.js';
import { changeState } from './state.js';

const FIRST_ROWS = 10;
const MOST_ROWS = 40; // the server sends that many for each column

/** @type {Record<string, [title: string, format: (figure: number) => string]>} */
const COLUMNS = {
    leaked: ['Bytes', size],
    blocks: ['Blocks', count],
    rate: ['Rate', rate],
    peak: ['Live at peak', size],
    live: ['Still live', size],
    allocated: ['Allocated', size],
    calls: ['Calls', count],
    short_lived: ['Short-lived', count],
    change: ['Live bytes', (bytes) => signed(bytes, size)],
    blocks_change: ['Live blocks', (blocks) => signed(blocks, count)],
};

/** A narrow table hides these columns to make room for names, unless one is the measure or sorts the rows. */
const SPARE_COLUMNS = ['short_lived', 'live'];

/** @typedef {{columns: string[], sort: string, measure: string, most: number, redraw: () => void}} Table */

/**
 * @param {string} column
 * @param {Table} table
 */
function classifyColumn(column, { sort, measure }) {
    if (column === sort) return 'number strong';
    return SPARE_COLUMNS.includes(column) && column !== measure ? 'number spare' : 'number';
}

/** The rows whose stacks are shown. */
const opened = new Set();
let isLong = false;

/**
 * @param {Site} row
 * @param {Frame[]} frames
 * @param {Table} table
 */
function drawRow(row, frames, table) {
    const { columns, sort, most, redraw } = table;
    const kinds = Object.entries(row.kinds ?? {});
    const { key } = row;
    const isOpen = opened.has(key);
    const toggle = () => {
        if (!opened.delete(key)) opened.add(key);
        redraw();
    };
    const colour = row.module ? moduleColour(row.module) : 'var(--python)';
    const signColour = row.figures[sort] > 0 ? 'var(--gain)' : 'var(--loss)';
    const meterColour = 'change' in row.figures ? signColour : colour;
    const names = make(
        'span',
        'names',
        make('code', 'name', row.name),
        row.python && make('code', 'faint', row.python),
    );
    const attributes = { 'data-key': key, 'aria-expanded': String(isOpen), title: row.title };
    const summary = make(
        'tr',
        'site',
        make('th', { scope: 'row' }, button(attributes, toggle, ...kinds.map(([kind]) => tag(kind)), names)),
        make('td', '', row.module && make('span', 'module', swatch(colour), make('span', 'clipped', row.module))),
        make('td', 'for-meter', meter(Math.abs(row.figures[sort]) / most, meterColour)),
        ...columns.map((column) =>
            make(
                'td',
                { class: classifyColumn(column, table), 'data-column': column },
                COLUMNS[column][1](row.figures[column]),
            ),
        ),
    );

    if (!isOpen) return [summary];
    const details = [
        kinds.length > 1 && make('p', '', kinds.map(([kind, bytes]) => `${size(bytes)} ${kind}`).join(', ')),
        make('p', 'faint', 'Its heaviest stack, innermost first'),
        drawStack(row.stack, frames, key),
    ];
    return [summary, make('tr', 'opened', make('td', { colspan: String(columns.length + 3) }, ...details))];
}

/**
 * @param {string} column
 * @param {Table} table
 */
function drawTitle(column, table) {
    return make(
        'th',
        { class: classifyColumn(column, table), scope: 'col', 'aria-sort': column === table.sort ? 'descending' : '' },
        button({ 'data-key': `sort ${column}` }, () => changeState({ sort: column }), COLUMNS[column][0]),
    );
}

/**
 * @param {HTMLElement} content
 * @param {Sites} sites
 * @param {Scene} scene
 */
export function drawSites(content, sites, scene) {
    const { state } = scene;

    if (!sites.rows.some((row) => row.figures[state.measure])) {
        fill(content, empty(describeNothing(MEASURES[state.measure].nothing, sites)));
        return;
    }
    const columns = Object.keys(sites.rows[0].figures);
    const sort = columns.includes(state.sort) ? state.sort : state.measure;
    const rows = sites.rows
        .toSorted((left, right) => Math.abs(right.figures[sort]) - Math.abs(left.figures[sort]))
        .slice(0, isLong ? MOST_ROWS : FIRST_ROWS);
    const redraw = () => drawSites(content, sites, scene);
    const table = { columns, sort, measure: state.measure, most: Math.abs(rows[0].figures[sort]), redraw };
    const changeLength = () => {
        isLong = !isLong;
        redraw();
    };
    const titles = [
        make('th', { scope: 'col' }, 'Where'),
        make('th', { scope: 'col', class: rows[0].module ? 'for-module' : 'for-nothing' }, rows[0].module && 'Module'),
        make('td', 'for-meter'),
        ...columns.map((column) => drawTitle(column, table)),
    ];
    const body = rows.flatMap((row) => drawRow(row, sites.frames, table));
    const shown =
        rows.length < sites.count
            ? `The first ${rows.length} of ${count(sites.count)} rows`
            : counted(rows.length, 'row');
    const more = button({ class: 'link', 'data-key': 'length' }, changeLength, isLong ? 'Show fewer' : 'Show more');
    const footer = make('p', 'summary faint', `${shown}.`, sites.rows.length > FIRST_ROWS && more);

    fill(content, makeTable('', titles, body), footer);
}
