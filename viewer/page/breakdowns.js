import { empty, fill, make, makeTable, meter } from './dom.js';
import { count, counted, duration, rate, roundSize, share, size } from './format.js';
import { describeNothing, MEASURES } from './measures.js';

const LIFETIMES = ['< 1 ms', '< 10 ms', '< 100 ms', '< 1 s', '< 10 s', '< 100 s', '< 1000 s', 'longer', 'not freed'];
const COARSE_LIFETIMES = ['< 10 ms', ...LIFETIMES.slice(1)];
const MOST_SIZE_BARS = 9;
const LEAST_SIZE_CLASS = 4;

/** @typedef {Amount & {title: string}} Bar */

/** @type {(amounts: Amount[]) => Amount} */
const addUp = (amounts) => ({
    blocks: amounts.reduce((sum, { blocks }) => sum + blocks, 0),
    bytes: amounts.reduce((sum, { bytes }) => sum + bytes, 0),
});

/**
 * Joins neighbouring size classes until there are at most MOST_SIZE_BARS bars.
 * @param {Amount[]} sizes class N holds sizes up to 2^N
 * @returns {Bar[]}
 */
function listSizes(sizes) {
    /** @param {Amount} bar */
    const isUsed = (bar) => bar.blocks > 0;
    const first = Math.max(sizes.findIndex(isUsed), LEAST_SIZE_CLASS);
    const last = Math.max(sizes.findLastIndex(isUsed), first);
    const step = Math.max(Math.ceil((last - first) / (MOST_SIZE_BARS - 1)), 1);

    return Array.from({ length: Math.ceil((last - first) / step) + 1 }, (_, index) => {
        const limit = first + index * step;

        return { title: `≤ ${roundSize(2 ** limit)}`, ...addUp(sizes.slice(index ? limit - step + 1 : 0, limit + 1)) };
    });
}

/**
 * @param {string} name
 * @param {Bar[]} bars
 */
function drawHistogram(name, bars) {
    const [blocks, bytes] = [Math.max(...bars.map((bar) => bar.blocks)), Math.max(...bars.map((bar) => bar.bytes))];
    const titles = ['Blocks', 'Bytes'].flatMap((title) => [make('th', 'number', title), make('td', '')]);
    const rows = bars.map((bar) =>
        make(
            'tr',
            '',
            make('th', { scope: 'row' }, bar.title),
            make('td', 'number', count(bar.blocks)),
            make('td', '', meter(bar.blocks / blocks, 'var(--module-0)')),
            make('td', 'number', bar.bytes ? size(bar.bytes) : '–'),
            make('td', '', meter(bar.bytes / bytes, 'var(--module-1)')),
        ),
    );

    return makeTable({ class: 'histogram', 'aria-label': name }, [make('th', 'for-title', name), ...titles], rows);
}

/**
 * @param {HTMLElement} content
 * @param {Histograms} histograms
 */
export function drawHistograms(content, histograms) {
    const { sizes, lifetimes, is_coarse: isCoarse } = histograms;
    const total = addUp(sizes);
    const longest = lifetimes.slice(0, -1).findLastIndex((bar) => bar.blocks);
    const lives = lifetimes
        .map((bar, index) => ({ title: (isCoarse ? COARSE_LIFETIMES : LIFETIMES)[index], ...bar }))
        .filter((bar, index) => bar.blocks || (!isCoarse && index <= longest));

    if (!total.blocks) {
        fill(content, empty(describeNothing(MEASURES.allocated.nothing, histograms)));
        return;
    }
    const summary = make('span', '', make('b', '', counted(total.blocks, 'block')), ` of ${size(total.bytes)} in all`);
    const tables = [drawHistogram('Size', listSizes(sizes)), drawHistogram('Lifetime', lives)];
    fill(content, make('p', 'summary', summary), ...tables);
}

/**
 * @param {HTMLElement} content
 * @param {Rss} rss
 * @param {Scene} scene
 */
export function drawRss(content, { sample }, { process }) {
    if (!sample) {
        fill(content, empty('No sample was taken: the process or the window was too short.'));
        return;
    }
    const parts = sample.parts
        .filter((part) => part.bytes || part.name === 'unexplained')
        .sort((left, right) => right.bytes - left.bytes);
    const isUntraced = process?.origin === 'snapshot';
    const when = isUntraced ? ' at the snapshot' : ` at its highest, ${duration(sample.ms)} after the start`;
    const rss = make('span', '', make('b', '', `RSS ${size(sample.rss)}`), when);
    const titles = [
        make('th', '', 'Part'),
        make('th', 'number', 'Bytes'),
        make('td', 'for-meter'),
        make('th', 'number for-share', 'Share'),
        make('th', 'number', 'Growth'),
    ];
    const rows = parts.map(({ name, meaning, bytes, bytes_per_second: growth }) =>
        make(
            'tr',
            { 'data-part': name },
            make('th', { scope: 'row' }, make('code', '', name), make('div', 'faint clipped', meaning)),
            make('td', 'number', size(bytes)),
            make('td', '', meter(bytes / parts[0].bytes, growth ? 'var(--gain)' : 'var(--module-0)')),
            make('td', 'number faint', share(bytes, sample.rss)),
            make('td', 'number growing', rate(growth)),
        ),
    );

    fill(
        content,
        make('p', 'summary', rss, make('span', 'faint', `PSS ${size(sample.pss)}`)),
        makeTable('parts', titles, rows),
    );
}
