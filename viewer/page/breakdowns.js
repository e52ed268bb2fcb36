import { empty, fill, make, meter, tableHead } from './dom.js';
import { count, counted, duration, rate, roundSize, share, size } from './format.js';
import { describeNothing, MEASURES } from './measures.js';

const LIFETIMES = ['< 1 ms', '< 10 ms', '< 100 ms', '< 1 s', '< 10 s', '< 100 s', '< 1000 s', 'longer', 'not freed'];
const COARSE_LIFETIMES = ['< 10 ms', ...LIFETIMES.slice(1)];
const MOST_SIZE_BARS = 9;
const LEAST_SIZE_CLASS = 4;

/** @typedef {Amount & {title: string}} Bar */

/** @type {(amounts: Amount[]) => Amount} */
const addUp = (amounts) =>
    amounts.reduce((sum, { blocks, bytes }) => ({ blocks: sum.blocks + blocks, bytes: sum.bytes + bytes }), {
        blocks: 0,
        bytes: 0,
    });

/**
 * Joins neighbouring size classes until there are at most MOST_SIZE_BARS bars.
 * @param {Amount[]} sizes class N holds sizes up to 2^N
 * @returns {Bar[]}
 */
function listSizes(sizes) {
    const first = Math.max(
        sizes.findIndex((bar) => bar.blocks),
        LEAST_SIZE_CLASS,
    );
    const last = Math.max(
        sizes.findLastIndex((bar) => bar.blocks),
        first,
    );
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

    return make(
        'table',
        { class: 'histogram', 'aria-label': name },
        tableHead(
            make('th', 'for-title', name),
            make('th', 'number', 'Blocks'),
            make('td', ''),
            make('th', 'number', 'Bytes'),
            make('td', ''),
        ),
        make(
            'tbody',
            '',
            ...bars.map((bar) =>
                make(
                    'tr',
                    '',
                    make('th', { scope: 'row' }, bar.title),
                    make('td', 'number', count(bar.blocks)),
                    make('td', '', meter(bar.blocks / blocks, 'var(--module-0)')),
                    make('td', 'number', bar.bytes ? size(bar.bytes) : '–'),
                    make('td', '', meter(bar.bytes / bytes, 'var(--module-1)')),
                ),
            ),
        ),
    );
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
    fill(
        content,
        make(
            'p',
            'summary',
            make('span', '', make('b', '', counted(total.blocks, 'block')), ` of ${size(total.bytes)} in all`),
        ),
        drawHistogram('Size', listSizes(sizes)),
        drawHistogram('Lifetime', lives),
    );
}

/**
 * @param {HTMLElement} content
 * @param {Rss} rss
 */
export function drawRss(content, { sample }) {
    if (!sample) {
        fill(content, empty('No sample was taken: the process or the window was too short.'));
        return;
    }
    const parts = sample.parts
        .filter((part) => part.bytes || part.name === 'unexplained')
        .sort((left, right) => right.bytes - left.bytes);

    fill(
        content,
        make(
            'p',
            'summary',
            make(
                'span',
                '',
                make('b', '', `RSS ${size(sample.rss)}`),
                ` at its highest, ${duration(sample.ms)} after the start`,
            ),
            make('span', 'faint', `PSS ${size(sample.pss)}`),
        ),
        make(
            'table',
            'parts',
            tableHead(
                make('th', '', 'Part'),
                make('th', 'number', 'Bytes'),
                make('td', 'for-meter'),
                make('th', 'number for-share', 'Share'),
                make('th', 'number', 'Growth'),
            ),
            make(
                'tbody',
                '',
                ...parts.map((part) =>
                    make(
                        'tr',
                        { 'data-part': part.name },
                        make(
                            'th',
                            { scope: 'row' },
                            make('code', '', part.name),
                            make('div', 'faint clipped', part.meaning),
                        ),
                        make('td', 'number', size(part.bytes)),
                        make(
                            'td',
                            '',
                            meter(
                                part.bytes / parts[0].bytes,
                                part.bytes_per_second ? 'var(--gain)' : 'var(--module-0)',
                            ),
                        ),
                        make('td', 'number faint', share(part.bytes, sample.rss)),
                        make('td', 'number growing', rate(part.bytes_per_second)),
                    ),
                ),
            ),
        ),
    );
}
