import { nameProcess } from './controls.js';
import { button, fill, find, goToPanel, make, tag } from './dom.js';
import { counted, rate, size } from './format.js';
import { changeState } from './state.js';

/** @param {Verdicts} verdicts */
function describeVerdict({ totals, bytes_per_second: bytesPerSecond, scanned }) {
    const problems = Object.entries({
        lost: 'is lost',
        indirect: 'is held only by lost blocks',
        growing: `keeps growing, by ${size(bytesPerSecond)} a second`,
    })
        .filter(([kind]) => totals[kind].blocks)
        .map(([kind, words]) => `${size(totals[kind].bytes)} in ${counted(totals[kind].blocks, 'block')} ${words}`);

    return `${problems.join('; ') || (scanned ? 'Nothing is lost, and nothing keeps growing' : 'Nothing keeps growing')}.`;
}

/** @param {Verdicts} verdicts */
function describeRest({ totals, suppressed_bytes: suppressed, scanned, unscanned }) {
    const rest = Object.entries({
        reachable: totals.reachable.bytes,
        'possibly so': totals.possible.bytes,
        unscanned: totals.unscanned.bytes,
        suppressed,
    })
        .filter(([, bytes]) => bytes)
        .map(([words, bytes]) => `${size(bytes)} ${words}`);

    return (
        (rest.length ? `Also live: ${rest.join(', ')}. ` : '') +
        (unscanned
            ? `${scanned ? 'Some processes were' : 'Memory was'} not scanned, so lost blocks may be missed.`
            : '')
    );
}

/**
 * @param {Partial<State>} changes
 * @param {string} panel
 */
function show(changes, panel) {
    changeState({ from: '', to: '', focus: '', sort: '', ...changes });
    goToPanel(panel);
}

/**
 * @param {Finding} finding
 * @param {number} index
 * @param {Overview} overview
 */
function drawFinding(finding, index, overview) {
    const process = overview.processes.length > 1 && overview.processes.find(({ id }) => id === finding.process);
    const module = finding.name.startsWith(`${finding.module}+`) ? '' : finding.module;
    const where = [finding.python && finding.name, module].filter(Boolean).join(' in ');

    return button(
        { class: 'finding', 'data-key': `finding ${index}`, title: 'Show its stacks' },
        () => show({ process: String(finding.process), heap: finding.heap, measure: 'leaked' }, '#flame'),
        tag(finding.kind),
        make('b', 'number', size(finding.bytes)),
        make('span', 'number faint', rate(finding.bytes_per_second) || counted(finding.blocks, 'block')),
        make('span', 'clipped', make('code', 'strong', finding.python ?? finding.name), make('code', 'faint', where)),
        make('span', 'faint', [`heap ${finding.heap}`, process && nameProcess(process)].filter(Boolean).join(' · ')),
    );
}

/**
 * @param {HTMLElement} content
 * @param {Verdicts} verdicts
 * @param {Scene} scene
 */
export function drawVerdicts(content, verdicts, { overview }) {
    const { errors, findings } = verdicts;

    find('#verdicts').classList.toggle('bad', findings.length > 0 || errors !== null);
    find('#verdicts').classList.toggle(
        'good',
        !findings.length && !errors && overview.complete && verdicts.scanned > 0,
    );
    if (!overview.processes.length) {
        fill(
            content,
            make('h2', 'verdict', 'No process has been recorded.'),
            make(
                'p',
                'faint',
                overview.being_written
                    ? 'This page will show the first one that joins the daemon.'
                    : 'The program may have failed to start, or be one that cannot be traced: see memtrack doctor.',
            ),
        );
        return;
    }
    fill(
        content,
        make('h2', 'verdict', describeVerdict(verdicts)),
        findings.length > 0 &&
            make('div', 'findings', ...findings.map((each, index) => drawFinding(each, index, overview))),
        make(
            'p',
            'faint',
            verdicts.omitted > 0 && `And ${counted(verdicts.omitted, 'smaller finding')}. `,
            describeRest(verdicts),
        ),
        errors &&
            make(
                'p',
                '',
                button(
                    { class: 'link', 'data-key': 'errors' },
                    () => show({ process: String(errors.process), heap: '' }, '#errors'),
                    `${counted(errors.count, 'heap error')} ${errors.count === 1 ? 'was' : 'were'} found.`,
                ),
            ),
        ...verdicts.advice.map((advice) => make('p', 'advice', tag('advice'), advice)),
    );
}
