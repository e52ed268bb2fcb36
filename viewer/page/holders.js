// The panel of what keeps memory alive. It is a tree of lists, of which only the opened levels are in the document.
import { button, empty, fill, find, folded, goToPanel, make, present, showText, styled, tag } from './dom.js';
import { count, share, size } from './format.js';
import {
    chosenLength,
    describeSnapshots,
    drawBar,
    drawLength,
    drawSnapshotPickers,
    formatFigure,
} from './snapshots.js';
import { drawStack } from './stack.js';
import { changeState } from './state.js';

/** Deeper levels are indented no further, so that their paths still have room. */
const MOST_INDENTS = 8;

/** @type {Record<string, string>} */
const MEANINGS = {
    garbage: 'It is in cycles that only wait for Python’s collector.',
    lost: 'Nothing points to it.',
    shared: 'Several holders keep it, so dropping only one of them frees none of it.',
};

/** The keys of the opened rows. A key is made of paths, so it outlasts a new snapshot in which the rows have moved. */
const opened = new Set();

/**
 * Two rows may have the same path, as a local variable of two threads does.
 * @param {Holder[]} rows
 * @param {string} outerKey
 */
function makeKeys(rows, outerKey) {
    /** @type {Map<string, number>} */
    const uses = new Map();

    return rows.map(({ kind, path }) => {
        const key = `${outerKey}\n${kind} ${path}`;
        const earlier = uses.get(key) ?? 0;

        uses.set(key, earlier + 1);
        return earlier ? `${key}\t${earlier}` : key;
    });
}

/** @param {Holder} row */
function listKinds({ kind, shared_by: sharers }) {
    return [...(kind === 'reachable' ? [] : [kind]), ...(sharers ? ['shared'] : [])];
}

/**
 * @param {HolderAllocation} allocation
 * @param {string} key
 * @param {Holders} holders
 */
function drawLine({ line, bytes, is_most: isMost, heap, search }, key, { earlier }) {
    const showStacks = () => {
        changeState({ heap, search, measure: earlier ? 'change' : 'peak', focus: '', sort: '' });
        goToPanel('#flame');
    };
    const attributes = { class: 'link', 'data-key': `line ${key}`, title: 'Show its stacks' };
    const lead = isMost ? 'allocated in ' : `${size(bytes)} of it allocated in `;

    return make('p', 'remark faint', lead, button(attributes, showStacks, make('code', '', line)));
}

/**
 * @param {Holder} row
 * @param {string} key
 * @param {Holders} holders
 */
function drawDetails(row, key, holders) {
    const { allocation, contents, shared_by: sharers = [] } = row;
    const types = contents.map(({ type, count: blocks, bytes }) =>
        make(
            'li',
            '',
            make('span', 'number', formatFigure(bytes, size, holders)),
            make('span', '', `${formatFigure(blocks, count, holders)} `, make('code', '', type)),
        ),
    );
    const stack =
        allocation &&
        folded(
            `stack of ${key}`,
            make('summary', 'faint', 'The heaviest stack of that line, innermost first'),
            drawStack(allocation.stack, holders.frames, key),
        );

    return make(
        'div',
        'about',
        ...listKinds(row).map((kind) => make('p', 'faint', MEANINGS[kind])),
        sharers.length > 0 && make('ul', 'sharers', ...sharers.map((path) => make('li', '', make('code', '', path)))),
        make('ul', { class: 'contents', 'aria-label': 'What it is made of' }, ...types),
        stack,
    );
}

/**
 * Returns what a holder's list item holds. Opening or closing it draws only that item again.
 * @param {HTMLElement} item
 * @param {Holder} row
 * @param {string} key
 * @param {number} depth
 * @param {Holders} holders
 * @returns {import('./dom.js').Child[]}
 */
function drawHolder(item, row, key, depth, holders) {
    const isOpen = opened.has(key);
    const toggle = () => {
        if (!opened.delete(key)) opened.add(key);
        fill(item, ...drawHolder(item, row, key, depth, holders));
    };
    const attributes = { class: row.inner ? 'opener' : 'opener leaf', 'data-key': key, 'aria-expanded': `${isOpen}` };
    const name = make(
        'div',
        'who',
        button(attributes, toggle, ...listKinds(row).map(tag), make('code', 'name', row.label)),
        row.allocation && drawLine(row.allocation, key, holders),
        row.resident_bytes !== undefined &&
            make('p', 'remark faint', `only ${size(row.resident_bytes)} of it is resident`),
    );
    const summary = make(
        'div',
        'holder',
        make('span', 'number strong', formatFigure(row.bytes, size, holders)),
        make('span', 'bar', drawBar(row.bytes, holders)),
        name,
        make('span', 'what', row.what),
        holders.earlier && make('span', 'number faint now', size(row.bytes_now)),
    );

    if (!isOpen) return [summary];
    return [summary, drawDetails(row, key, holders), row.inner && drawLevel(row.inner, key, depth + 1, holders)];
}

/**
 * @param {Holder[]} rows
 * @param {string} outerKey
 * @param {number} depth
 * @param {Holders} holders
 */
function drawLevel(rows, outerKey, depth, holders) {
    const level = styled(make('div', 'level'), { '--depth': String(Math.min(depth, MOST_INDENTS)) });
    const keys = makeKeys(rows, outerKey);
    /** @type {(row: Holder, index: number) => HTMLElement} */
    const drawItem = (row, index) => {
        const item = make('li', '');

        item.append(...present(drawHolder(item, row, keys[index], depth, holders)));
        return item;
    };
    /** @type {(length: number) => import('./dom.js').Child[]} */
    const drawList = (length) => {
        const items = rows.slice(0, length).map(drawItem);
        const redraw = () => fill(level, ...drawList(chosenLength(outerKey)));

        return [make('ul', '', ...items), drawLength(outerKey, items.length, rows.length, redraw)];
    };
    // An opened row stays in view when others overtake it.
    const lastOpened = keys.findLastIndex((key) => opened.has(key));

    level.append(...present(drawList(Math.max(chosenLength(outerKey), lastOpened + 1))));
    return level;
}

/**
 * The arrows work as in a file manager's tree.
 * @param {KeyboardEvent} event
 */
function moveByKey(event) {
    const { key, target } = event;

    if (!(target instanceof HTMLElement) || !target.matches('.opener')) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const openers = /** @type {HTMLElement[]} */ ([...find('#holders').querySelectorAll('.opener')]);
    const index = openers.indexOf(target);
    const isOpen = target.getAttribute('aria-expanded') === 'true';
    /** @type {Record<string, HTMLElement | null | undefined>} */
    const neighbours = {
        ArrowUp: openers[index - 1],
        ArrowDown: openers[index + 1],
        ArrowLeft: target.closest('.level')?.closest('li')?.querySelector('.opener'),
        ArrowRight: target.closest('li')?.querySelector(':scope > .level .opener'),
        Home: openers[0],
        End: openers.at(-1),
    };

    if (!(key in neighbours)) return;
    event.preventDefault();
    if (key === (isOpen ? 'ArrowLeft' : 'ArrowRight')) target.click();
    else neighbours[key]?.focus();
}

/**
 * @param {SnapshotTotals} later
 * @param {SnapshotTotals | null} earlier
 */
function describeCoverage(later, earlier) {
    const { anonymous_bytes: whole, free_bytes: free } = later;
    const wholeBefore = earlier ? `, which was ${size(earlier.anonymous_bytes)}` : '';
    const freeBefore = earlier ? `; it was ${size(earlier.free_bytes)}` : '';
    const understood = `Understood ${share(later.understood_bytes, whole)} of the ${size(whole)} of anonymous RSS`;
    const unheld = ` ${size(free)} of it (${share(free, whole)}${freeBefore}) has no holder: it is free, but allocators keep it.`;

    return `${understood}${wholeBefore}.${later.has_much_free ? unheld : ''}`;
}

/**
 * @param {Holders} holders
 * @param {Scene} scene
 */
function drawAbsence({ choices }, { overview, process, source }) {
    if (choices.length || process?.snapshots)
        return make('p', 'faint', 'No snapshot had been taken in this window or before it. Choose a later end.');
    const isRunning = overview.being_written && !source.saved && process?.ending === null;
    const command = make('code', '', `memtrack snapshot ${isRunning ? process.pid : 'PID'}`);

    return make('p', 'faint', 'No snapshot was taken. To see what keeps memory, run ', command, ' while it runs.');
}

/** @param {Holders} holders */
function describeNoRows({ earlier, has_only_types: hasOnlyTypes }) {
    if (hasOnlyTypes) return 'The holders could not be worked out. The objects by type are below.';
    return earlier ? 'No holder changed.' : 'No holder passes the filters.';
}

/**
 * @param {HTMLElement} content
 * @param {Holders} holders
 * @param {Scene} scene
 */
export function drawHolders(content, holders, scene) {
    const { earlier, later, notes, rows } = holders;

    drawSnapshotPickers(holders, scene);
    showText(find('#holders-hint'), describeSnapshots(holders, scene));
    find('#holders').classList.toggle('is-absent', !later);
    find('#holders').classList.toggle('is-change', Boolean(earlier));
    if (!later) {
        fill(content, drawAbsence(holders, scene));
        return;
    }
    const titles = make(
        'div',
        { class: 'holder titles faint', 'aria-hidden': 'true' },
        make(
            'span',
            { class: 'number', title: 'What dropping the holder would free' },
            earlier ? 'Change' : 'Retained',
        ),
        make('span', 'bar'),
        make('span', '', 'Holder'),
        make('span', 'what', 'What'),
        earlier && make('span', 'number now', 'Retained'),
    );

    content.onkeydown = moveByKey;
    fill(
        content,
        ...(rows.length
            ? [titles, drawLevel(rows, scene.state.process, 0, holders)]
            : [empty(describeNoRows(holders))]),
        make('p', 'summary coverage', describeCoverage(later, earlier)),
        notes && make('p', 'notice', notes),
    );
}
