import UPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';

import { assignColours, moduleColour, resolveColour } from './colours.js';
import { button, empty, fill, make, swatch } from './dom.js';
import { duration, roundSize, size, time } from './format.js';
import { changeState, currentState } from './state.js';
import { chooseSpan, moveByKey } from './window.js';

const HEIGHT = 240;
const TOP_MARGIN = 1.05;
const LEAST_DRAG = 3;
const LOAD_TICK = 7;
const LOAD_REACH = 4; // pixels from the cursor, within which loads are named
const LOADS_NAMED = 3;
const COARSE =
    'The events here were dropped, or are too many, so this shows levels noted at intervals, without brief peaks.';
const FONT_SIZE = 11;
const RSS = 'RSS';
const OTHER_MODULES = 'other modules';
const SEPARATOR = '/'; // joins the names of hidden modules, none of which can contain it
const SIZE_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);
const TIME_STEPS = [
    ...[1, 2, 5].flatMap((step) => [step, step * 10, step * 100]),
    ...[1, 2, 5, 10, 15, 30].flatMap((step) => [step * 1e3, step * 6e4]),
    ...[1, 2, 3, 6, 12, 24, 48, 96, 240, 720].map((hours) => hours * 36e5),
].sort((left, right) => left - right);

/** @type {UPlot | undefined} */
let plot;

/**
 * Marks are lines with their names, where those fit, and module loads are ticks under the plot.
 * @param {UPlot} chart
 * @param {Moment[]} marks
 * @param {Moment[]} loads
 */
function drawMoments(chart, marks, loads) {
    const context = chart.ctx;
    const { left, top, width, height } = chart.bbox;
    const pixel = devicePixelRatio;
    let taken = 0;

    context.save();
    context.fillStyle = resolveColour('var(--load)');
    for (const load of loads)
        context.fillRect(chart.valToPos(load.ms, 'x', true), top + height, pixel, LOAD_TICK * pixel);
    context.fillStyle = resolveColour('var(--mark)');
    context.font = `600 ${FONT_SIZE * pixel}px ${getComputedStyle(document.body).fontFamily}`;
    context.textAlign = 'left';
    context.textBaseline = 'bottom';
    for (const mark of marks) {
        const x = chart.valToPos(mark.ms, 'x', true);
        const length = context.measureText(mark.name).width;
        const start = Math.max(Math.min(x - length / 2, left + width - length), left);

        context.fillRect(x, top, pixel, height);
        if (start >= taken) {
            context.fillText(mark.name, start, top - 2 * pixel);
            taken = start + length + FONT_SIZE * pixel;
        }
    }
    context.restore();
}

/** @param {State} state */
function listHidden({ hide }) {
    return hide.split(SEPARATOR).filter(Boolean);
}

/**
 * An entry of the legend that hides its series, or shows it again.
 * @param {string} name
 * @param {(Node | false)[]} children
 */
function drawSwitch(name, ...children) {
    const isShown = !listHidden(currentState()).includes(name);
    const toggle = () => {
        const hidden = listHidden(currentState());
        const others = hidden.filter((other) => other !== name);

        changeState({ hide: (others.length < hidden.length ? others : [...hidden, name]).join(SEPARATOR) });
    };
    const title = `${isShown ? 'Hide' : 'Show'} ${name}`;

    return make('li', '', button({ 'data-key': name, 'aria-pressed': String(isShown), title }, toggle, ...children));
}

/**
 * @param {Timeline} timeline
 * @param {number} point
 * @param {string} when
 * @param {Moment[]} loads
 */
function describePoint({ layers, rss, rss_ms: sampleTimes }, point, when, loads) {
    /** @type {(key: HTMLElement, name: string, value: string) => HTMLElement[]} */
    const entry = (key, name, value) => [key, make('span', 'clipped', name), make('span', 'number', value)];
    const resident = rss[point];
    const residentName = resident === null ? RSS : `${RSS}, sampled at ${duration(sampleTimes[point] ?? 0)}`;
    const names = loads.map((load) => load.name);
    const loadNames = names.slice(0, LOADS_NAMED).join(', ') || 'module loads';
    const moreLoads = loads.length > LOADS_NAMED ? `+${loads.length - LOADS_NAMED}` : '';
    const total = layers.reduce((sum, layer) => sum + layer.bytes[point], 0);
    const switches = layers.map(({ module, bytes }) => {
        const name = module ?? OTHER_MODULES;

        return drawSwitch(name, ...entry(swatch(moduleColour(module)), name, size(bytes[point])));
    });

    return [
        make('li', 'strong', make('span', 'clipped', when), make('span', 'number', size(total))),
        ...switches,
        drawSwitch(RSS, ...entry(make('i', 'swatch line'), residentName, resident === null ? '–' : size(resident))),
        make('li', '', ...entry(make('i', 'swatch tick'), loadNames, moreLoads)),
    ];
}

/**
 * Each layer is drawn as the sum of itself and those under it, the top one first.
 * @param {Timeline} timeline
 * @param {string[]} hidden
 */
function stackLayers({ layers, ms }, hidden) {
    let sums = ms.map(() => 0);

    return layers
        .filter(({ module }) => !hidden.includes(module ?? OTHER_MODULES))
        .map(({ module, bytes }) => {
            sums = sums.map((sum, point) => sum + bytes[point]);
            return { colour: resolveColour(moduleColour(module)), sums };
        })
        .reverse();
}

/** @returns {UPlot.Axis[]} */
function makeAxes() {
    const axis = {
        stroke: resolveColour('var(--faint)'),
        ticks: { show: false },
        font: `${FONT_SIZE}px ${getComputedStyle(document.body).fontFamily}`,
    };
    const grid = { stroke: resolveColour('var(--line)'), width: 1 };

    return [
        {
            ...axis,
            grid: { show: false },
            size: 26,
            gap: 10,
            space: 80,
            incrs: TIME_STEPS,
            values: (_, ms) => ms.map(time),
        },
        { ...axis, grid, size: 60, space: 28, incrs: SIZE_STEPS, values: (_, bytes) => bytes.map(roundSize) },
    ];
}

/**
 * @param {HTMLElement} content
 * @param {Timeline} timeline
 * @param {Scene} scene
 */
export function drawTimeline(content, timeline, scene) {
    const { ms, span, life, loads } = timeline;

    plot?.destroy();
    plot = undefined;
    content.onkeydown = (event) => moveByKey(event, timeline, scene);
    if (!ms.length) {
        const outside = `The process was not running in this window: it ran from ${time(life[0])} to ${time(life[1])}.`;

        fill(content, empty(timeline.is_instant ? 'This window has no length: it ends where it begins.' : outside));
        return;
    }
    assignColours(timeline.layers.flatMap((layer) => layer.module ?? []));
    const hidden = listHidden(scene.state);
    const stacked = stackLayers(timeline, hidden);
    const totals = stackLayers(timeline, [])[0]?.sums ?? [0];
    const highest = totals.indexOf(Math.max(...totals));
    const marks = timeline.marks.filter((mark) => mark.ms >= span[0] && mark.ms <= span[1]);
    const [area, legend] = [make('div', 'plot'), make('ul', 'legend')];
    const canvasText =
        `Highest: ${size(totals[highest])}. Marks: ${marks.map((mark) => mark.name).join(', ') || 'none'}.` +
        ` Modules loaded: ${loads.length}.`;
    /** @param {UPlot} chart */
    const followCursor = (chart) => {
        const { idx: index, left = 0 } = chart.cursor;
        const point = Math.min(index ?? highest, ms.length - 1);
        const isAway = index === null || index === undefined;
        const near = loads.filter((load) => !isAway && Math.abs(chart.valToPos(load.ms, 'x') - left) <= LOAD_REACH);
        const when = `${isAway ? 'Highest, at' : 'At'} ${duration(ms[point])}`;

        fill(legend, ...describePoint(timeline, point, when, near));
    };
    const showWholeRun = () => {
        chooseSpan(life, timeline, scene);
        return null;
    };
    /** @type {<T>(values: T[]) => T[]} Repeats the last value, so that the plot reaches the window's end. */
    const extend = (values) => [...values, values[values.length - 1]];

    fill(legend, ...describePoint(timeline, highest, `Highest, at ${duration(ms[highest])}`, []));
    fill(content, area, legend, timeline.is_coarse && make('p', 'faint', COARSE));
    plot = new UPlot(
        {
            width: area.clientWidth,
            height: HEIGHT,
            padding: [18, 22, 0, 0],
            legend: { show: false },
            cursor: {
                y: false,
                points: { show: false },
                drag: { setScale: false, dist: LEAST_DRAG },
                bind: { dblclick: () => showWholeRun },
            },
            scales: {
                x: { time: false, range: span },
                y: { range: (_chart, _least, most) => [0, (most || 1) * TOP_MARGIN] },
            },
            axes: makeAxes(),
            series: [
                {},
                ...stacked.map(({ colour }) => ({ fill: colour, width: 0, points: { show: false } })),
                {
                    show: !hidden.includes(RSS),
                    stroke: resolveColour('var(--text)'),
                    width: 1.5,
                    dash: [5, 3],
                    points: { show: false },
                },
            ],
            hooks: {
                setScale: [(chart) => area.setAttribute('data-top', String(chart.scales.y.max))],
                draw: [(chart) => drawMoments(chart, marks, loads)],
                setCursor: [followCursor],
                setSelect: [
                    (chart) => {
                        const { left, width } = chart.select;

                        if (width >= LEAST_DRAG)
                            chooseSpan([chart.posToVal(left, 'x'), chart.posToVal(left + width, 'x')], timeline, scene);
                        chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
                    },
                ],
            },
        },
        [[...ms, span[1]], ...stacked.map(({ sums }) => extend(sums)), extend(timeline.rss)],
        area,
    );
    plot.ctx.canvas.textContent = canvasText;
}
