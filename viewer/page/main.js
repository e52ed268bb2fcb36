// Keeps the panels in step with the address, and with a recording that is still being written.
import { drawHistograms, drawRss } from './breakdowns.js';
import { applyTheme, connectControls, drawCommand, drawControls, drawStatus } from './controls.js';
import { fill, find, make } from './dom.js';
import { drawFlame } from './flame.js';
import { drawHolders } from './holders.js';
import { drawObjects } from './objects.js';
import { drawDoctor, drawErrors } from './problems.js';
import { drawSites } from './sites.js';
import { openSource } from './source.js';
import { currentState, DEPENDENCIES, forgetChoices, setDefaults } from './state.js';
import { drawTimeline } from './timeline.js';
import { drawVerdicts } from './verdicts.js';
import { drawWindow } from './window.js';
import './themes.css';
import './style.css';
import './controls.css';
import './panels.css';
import './holders.css';

const LEAST_PAUSE_MS = 1000;
const PAUSE_FACTOR = 2; // following a recording takes at most a third of a core from the program

/** @typedef {Exclude<Part, 'overview'>} Panel */

/**
 * The timeline gives the modules their colours, so it is drawn before the others that use them.
 * @type {{[P in Panel]: (content: HTMLElement, reply: PartReplies[P], scene: Scene) => void}}
 */
const PANELS = {
    verdicts: drawVerdicts,
    timeline: drawTimeline,
    holders: drawHolders,
    flame: drawFlame,
    sites: drawSites,
    objects: drawObjects,
    histograms: drawHistograms,
    rss: drawRss,
    errors: drawErrors,
    doctor: drawDoctor,
};
const PANEL_NAMES = /** @type {Panel[]} */ (Object.keys(PANELS));
/** @type {Panel[]} The panels that have something to show of a process that was never traced. */
const UNTRACED_PANELS = ['verdicts', 'holders', 'objects', 'rss'];

/** @type {Replies} */
const replies = {};
/** @type {Map<Part, string>} The request that each of the replies was for. */
const asked = new Map();
/** @type {Map<Panel, string>} */
const drawn = new Map();
/** @type {Overview | undefined} */
let overview;
let hasDefaults = false;
/** Goes up whenever the recording may have changed. */
let revision = 0;
let timer = 0;
let isUpdating = false;
/** @type {Following} */
const following = { hasFailed: false, isPaused: false, readAt: 0 };

/**
 * @param {Source} source
 * @param {Overview} known
 * @param {State} wanted
 * @returns {Scene}
 */
function makeScene(source, known, wanted = currentState()) {
    let state = { ...wanted };
    const process = known.processes.find(({ id }) => String(id) === state.process);

    state.heap ||= process?.heaps[0].name ?? '';
    // A saved page lacks many views, and falls back on simpler ones.
    if (!source.has(state, known)) state = { ...state, frames: 'all', by: 'site' };
    if (!source.has(state, known)) state = { ...state, from: '', to: '' };
    return { state, overview: known, process, source };
}

/**
 * @param {Part} part
 * @param {Scene | undefined} scene
 */
function describeChoices(part, scene) {
    return JSON.stringify(DEPENDENCIES[part].map((key) => scene?.state[key]));
}

/**
 * Returns a text that changes when the recording has something new for a part. Doctor reads every module's file, and a
 * snapshot may have thousands of rows, so those parts do not follow every revision.
 * @param {Part} part
 * @param {Scene | undefined} scene
 */
function describeRevision(part, scene) {
    const { process, overview: known } = scene ?? {};

    if (part === 'doctor') return String(process?.modules);
    if ((part !== 'holders' && part !== 'objects') || replies[part]?.error !== undefined) return String(revision);
    // An end of the window may name a mark that is yet to come.
    return [process?.snapshots, process?.ending, known?.marks.length, known?.being_written].join();
}

/**
 * Returns a text that changes when a part must be requested again.
 * @param {Part} part
 * @param {Scene | undefined} scene
 */
function describeRequest(part, scene) {
    return `${describeRevision(part, scene)} ${describeChoices(part, scene)}`;
}

/**
 * The verdicts decide what the page opens on, and doctor is slow, so each of those is requested by itself.
 * @param {Scene | undefined} scene
 * @returns {Part[]}
 */
function listStaleParts(scene) {
    const panels = scene?.process?.origin === 'snapshot' ? UNTRACED_PANELS : PANEL_NAMES;
    /** @type {Part[]} */
    const wanted = ['overview', ...(hasDefaults ? panels : PANEL_NAMES.slice(0, 1))];
    const stale = wanted.filter((part) => asked.get(part) !== describeRequest(part, scene));

    return stale.length > 1 ? stale.filter((part) => part !== 'doctor') : stale;
}

/**
 * @param {Source} source
 * @param {Overview} known
 */
function chooseDefaults(source, known) {
    const { processes, from, to } = known;
    const verdicts = replies.verdicts?.error === undefined ? replies.verdicts : undefined;

    hasDefaults = processes.length > 0;
    setDefaults(
        {
            process: String(processes[0]?.id ?? ''),
            from: from ?? '',
            to: to ?? '',
            measure: 'peak',
            by: 'site',
            frames: 'all',
            ...verdicts?.start,
        },
        (state) => makeScene(source, known, state).state,
        known.being_written && !source.saved,
    );
}

/**
 * @template {Panel} P
 * @param {P} panel
 * @param {Scene} scene
 */
function drawPanel(panel, scene) {
    const content = find(`#${panel} .content`);
    const reply = /** @type {PartReplies[P] & {error?: string, lacks?: string}} */ (replies[panel]);

    if (reply.error !== undefined) {
        fill(content, make('p', 'empty failed', reply.error));
        return;
    }
    PANELS[panel](content, reply, scene);
    if (reply.lacks) content.append(make('p', 'notice lacks', `Warning: ${reply.lacks}`));
}

/** @param {Scene} scene */
function draw(scene) {
    const look = [applyTheme(), find('main').clientWidth].join();

    drawControls(scene);
    drawStatus(scene, following);
    drawWindow(replies.timeline?.error === undefined ? replies.timeline : undefined, scene);
    for (const panel of PANEL_NAMES) {
        const isFresh = asked.get(panel) === describeRequest(panel, scene);
        const choice = [panel === 'sites' && scene.state.sort, panel === 'timeline' && scene.state.hide];
        const version = [asked.get(panel), look, ...choice].join();

        // Figures that are merely a second old are not dimmed.
        find(`#${panel}`).setAttribute('aria-busy', String(!asked.get(panel)?.endsWith(describeChoices(panel, scene))));
        if (isFresh && drawn.get(panel) !== version) drawPanel(panel, scene);
        if (isFresh) drawn.set(panel, version);
    }
    const sites = asked.get('sites')?.endsWith(describeChoices('sites', scene)) && replies.sites;
    drawCommand(scene, sites && sites.error === undefined ? sites.exit_ms : null);
}

/** @param {Overview} known the overview of a new recording that has replaced the file */
function startOver(known) {
    asked.clear();
    drawn.clear();
    overview = undefined;
    hasDefaults = false;
    forgetChoices();
    for (const panel of PANEL_NAMES) fill(find(`#${panel} .content`));
    fill(
        find('#news'),
        make('p', 'notice', `${known.path} was recorded again. This page now shows the new recording.`),
    );
}

/**
 * Keeps only one request open at a time, so that a slow server never works on what is no longer wanted.
 * @param {Source} source
 */
async function catchUp(source) {
    for (;;) {
        const scene = overview && makeScene(source, overview);
        const parts = listStaleParts(scene);
        const requests = parts.map((part) => describeRequest(part, scene));
        // The overview is part of every request, since it tells which recording the other parts are from.
        const wanted = [...new Set(/** @type {Part[]} */ (['overview', ...parts]))];
        const askedAt = Date.now();
        const pending = parts.length > 0 && source.request(wanted, scene?.state ?? currentState(), overview);

        // Draw what is already here while the server works on the request.
        if (scene) draw(scene);
        if (!pending) return;
        const { overview: latest, ...others } = await pending;
        if (!latest || latest.error !== undefined) throw new Error(latest?.error);
        const hasBeenResumed = overview && !overview.being_written && latest.reading !== overview.reading;
        if (overview && latest.started_unix_ms !== overview.started_unix_ms) {
            startOver(latest);
        } else if (hasBeenResumed && !parts.includes('overview')) {
            revision++; // a daemon has added to a recording that was over
        } else {
            Object.assign(replies, others);
            parts.forEach((part, index) => asked.set(part, requests[index]));
            if (parts.includes('overview')) {
                overview = latest;
                following.readAt = askedAt;
                chooseDefaults(source, latest);
            }
        }
    }
}

/** @param {unknown} failure */
function showFailure(failure) {
    fill(find('#failure'), failure instanceof Error && make('p', 'notice bad', failure.message));
    find('main').classList.toggle('has-failed', Boolean(failure));
    following.hasFailed = Boolean(failure);
}

/** @param {Source} source */
function refreshStatus(source) {
    if (overview) drawStatus(makeScene(source, overview), following);
}

/** Only the panels and the warnings are drawn again. The command and the fields keep their selection. */
function hasSelectionInPanel() {
    const selection = getSelection();

    return (
        selection !== null &&
        !selection.isCollapsed &&
        [...document.querySelectorAll('.content, #warnings')].some((part) => selection.containsNode(part, true))
    );
}

/**
 * Updates a running recording, but not during a drag or while text is selected, which a redraw would spoil.
 * @param {Source} source
 */
function follow(source) {
    following.isPaused = hasSelectionInPanel();
    if (document.hidden || document.querySelector('main:active') || following.isPaused) {
        refreshStatus(source);
        timer = setTimeout(follow, LEAST_PAUSE_MS, source);
        return;
    }
    revision++;
    update(source);
}

/** @param {Source} source */
async function update(source) {
    const start = performance.now();

    applyTheme();
    if (isUpdating) {
        if (overview) draw(makeScene(source, overview));
        return;
    }
    isUpdating = true;
    clearTimeout(timer);
    document.body.setAttribute('aria-busy', 'true');
    const failure = await catchUp(source).then(
        () => undefined,
        (error) => error,
    );
    showFailure(failure);
    refreshStatus(source);
    document.body.setAttribute('aria-busy', 'false');
    isUpdating = false;
    if (!source.saved && (failure || overview?.being_written))
        timer = setTimeout(follow, Math.max(LEAST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - start)), source);
}

applyTheme();
connectControls();
openSource().then(
    (source) => {
        addEventListener('hashchange', () => update(source));
        addEventListener('resize', () => update(source));
        matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => update(source));
        setInterval(refreshStatus, LEAST_PAUSE_MS, source);
        update(source);
    },
    (failure) => {
        showFailure(failure);
        document.body.setAttribute('aria-busy', 'false');
    },
);
