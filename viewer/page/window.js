// Choosing the window of time that the panels follow.
import { fill, fillSelect, find, findInput, make, showValue } from './dom.js';
import { parseMoment, time } from './format.js';
import { changeState, currentState } from './state.js';

const MARK_PAIRS_LISTED = 50;

/** @typedef {{text: string, from: string, to: string}} Preset */

/**
 * Returns a mark's name, or its time if several marks have that name.
 * @param {Moment} mark
 * @param {Moment[]} marks
 */
function nameMark(mark, marks) {
    return marks.some((other) => other.ms !== mark.ms && other.name === mark.name) ? time(mark.ms) : mark.name;
}

/**
 * @param {Timeline | undefined} timeline
 * @param {Scene} scene
 * @returns {Preset[]}
 */
function listPresets(timeline, { state, overview, source }) {
    const marks = timeline?.marks ?? [];
    /** @type {Record<string, Span>} */
    const phases = timeline
        ? { 'Start-up': [timeline.life[0], timeline.steady[0]], 'After start-up': timeline.steady }
        : {};
    const given = { from: overview.from ?? '', to: overview.to ?? '' };

    return [
        { text: 'Whole run', from: '', to: '' },
        ...(given.from || given.to
            ? [{ text: `As given: ${given.from || 'start'} → ${given.to || 'end'}`, ...given }]
            : []),
        ...Object.entries(phases)
            .filter(([, [start, end]]) => start < end)
            .map(([text, [start, end]]) => ({ text, from: time(start), to: time(end) })),
        ...marks.slice(1, MARK_PAIRS_LISTED + 1).map((mark, index) => ({
            text: `${marks[index].name} → ${mark.name}`,
            from: nameMark(marks[index], overview.marks),
            to: nameMark(mark, overview.marks),
        })),
    ].filter(({ from, to }) => source.has({ ...state, from, to, frames: 'all', by: 'site' }, overview));
}

/**
 * Sets the window. A saved page has only some windows, so it shows the one that overlaps the span best.
 * @param {Span} span
 * @param {Timeline} timeline
 * @param {Scene} scene
 */
export function chooseSpan(span, timeline, scene) {
    const { life } = timeline;
    const [start, end] = [Math.max(Math.floor(span[0]), life[0]), Math.min(Math.ceil(span[1]), life[1])];
    /** @param {Preset} preset */
    const likeness = (preset) => {
        const [from, to] = [preset.from, preset.to].map(
            (text, side) => parseMoment(text, scene.overview.marks) ?? life[side],
        );

        return (Math.min(to, end) - Math.max(from, start)) / (Math.max(to, end) - Math.min(from, start));
    };

    if (start >= end) return;
    const { from, to } = scene.source.saved
        ? listPresets(timeline, scene).reduce((best, preset) => (likeness(preset) > likeness(best) ? preset : best))
        : { from: start > life[0] ? time(start) : '', to: end < life[1] ? time(end) : '' };
    changeState({ from, to });
}

/**
 * Returns the window that the address asks for. It is ahead of the drawn one when keys are pressed in quick succession.
 * @param {Timeline} timeline
 * @param {Scene} scene the scene that the timeline was drawn in
 * @returns {Span}
 */
function findLatestSpan({ life, span, marks }, scene) {
    const { from, to } = currentState();

    if (from === scene.state.from && to === scene.state.to) return span;
    return [Math.max(parseMoment(from, marks) ?? 0, life[0]), Math.min(parseMoment(to, marks) ?? Infinity, life[1])];
}

/**
 * @param {KeyboardEvent} event
 * @param {Timeline} timeline
 * @param {Scene} scene
 */
export function moveByKey(event, timeline, scene) {
    const { life } = timeline;
    const [start, end] = findLatestSpan(timeline, scene);
    const length = end - start;
    const [back, on] = [Math.min(length / 2, start - life[0]), Math.min(length / 2, life[1] - end)].map(Math.round);
    /** @type {Record<string, Span>} */
    const spans = {
        '+': [start + length / 4, end - length / 4],
        '-': [start - length / 2, end + length / 2],
        ArrowLeft: [start - back, end - back],
        ArrowRight: [start + on, end + on],
        Escape: life,
    };
    const span = spans[event.key === '=' ? '+' : event.key];

    if (span && !event.ctrlKey && !event.metaKey && !event.altKey) {
        event.preventDefault();
        chooseSpan(span, timeline, scene);
    }
}

/**
 * @param {Timeline | undefined} timeline
 * @param {Scene} scene
 */
export function drawWindow(timeline, scene) {
    const { state, overview, source } = scene;
    const presets = listPresets(timeline, scene);
    const chosen = presets.findIndex(({ from, to }) => from === state.from && to === state.to);
    const options = presets.map(({ text }, index) => ({ value: String(index), text }));
    const selection = { value: '-1', text: 'Selection', disabled: true };

    fillSelect('#preset', chosen < 0 ? [...options, selection] : options, String(chosen));
    find('#preset').onchange = () => {
        const { from, to } = presets[Number(findInput('#preset').value)];

        changeState({ from, to });
    };
    for (const end of /** @type {const} */ (['from', 'to'])) {
        const input = findInput(`#${end}`);

        showValue(input, state[end]);
        input.disabled = Boolean(source.saved);
        input.onchange = () => changeState({ [end]: input.value.trim() });
    }
    const names = [...new Set(overview.marks.map((mark) => mark.name))];
    if (names.length !== find('#marks').childElementCount)
        fill(find('#marks'), ...names.map((value) => make('option', { value })));
    find('#timeline-hint').textContent = source.saved
        ? 'A saved page has only the listed windows; dragging picks the nearest.'
        : 'Drag to choose a window; double-click for the whole run. Click a name to hide it.';
}
