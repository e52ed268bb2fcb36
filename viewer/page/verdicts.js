// The first panel. Its sentences are those of memtrack leaks, and come from the server as they are.
import { button, fill, find, folded, goToPanel, make } from './dom.js';
import { counted } from './format.js';
import { drawStack } from './stack.js';
import { changeState } from './state.js';

const FINDINGS_IN_VIEW = 3;

/**
 * @param {Partial<State>} view
 * @param {string} panel
 */
function show(view, panel) {
    changeState({ from: '', to: '', focus: '', sort: '', search: '', ...view });
    goToPanel(`#${panel}`);
}

/**
 * @param {Finding['rows'][number]} row
 * @param {Finding} finding
 * @param {string} key
 */
function drawValue({ text, is_line: isLine, is_holder: isHolder, is_source: isSource }, finding, key) {
    const { holders_view: view } = finding;

    if (!isHolder || !view)
        return make('dd', isSource ? 'source' : '', isLine || isSource ? make('code', '', text) : text);
    const attributes = { class: 'link', 'data-key': key, title: 'Show the holders' };
    const link = button(attributes, () => show(view, 'holders'), make('code', '', text));

    // A click anywhere else in the list leads to the finding's stacks.
    link.addEventListener('click', (event) => event.stopPropagation());
    return make('dd', '', link);
}

/**
 * @param {Finding} finding
 * @param {number} index
 * @param {Frame[]} frames
 */
function drawFinding(finding, index, frames) {
    const { kind, headline, rows, view, panel, stack } = finding;
    const key = `finding ${index}`;
    const title = make('b', index ? 'headline' : 'headline verdict', headline);
    const action = make('span', 'link', panel === 'flame' ? 'Show its stacks' : 'Show resident memory');
    const list = make(
        'dl',
        '',
        ...rows.flatMap((row, number) => [
            make('dt', 'faint', row.label),
            drawValue(row, finding, `${key} row ${number}`),
        ]),
    );

    // A drag that selects some of the text must not count as a click.
    list.onclick = () => {
        if (getSelection()?.isCollapsed !== false) show(view, panel);
    };
    return make(
        'article',
        { class: 'finding', 'data-kind': kind },
        button({ 'data-key': key }, () => show(view, panel), title, action),
        list,
        stack &&
            folded(
                `${key} stack`,
                make('summary', 'faint', 'Its stack, innermost first'),
                drawStack(stack, frames, key),
            ),
    );
}

/** @param {{count: number, process: number}} errors */
function drawErrorLink({ count, process }) {
    const text = `${counted(count, 'heap error')} ${count === 1 ? 'was' : 'were'} found.`;
    const showErrors = () => show({ process: String(process), heap: '' }, 'errors');

    return make('p', '', button({ class: 'link', 'data-key': 'errors' }, showErrors, text));
}

/**
 * @param {HTMLElement} content
 * @param {Verdicts} verdicts
 * @param {Scene} scene
 */
export function drawVerdicts(content, verdicts, { overview }) {
    const { errors, findings, verdict, remainder, unscanned } = verdicts;
    const isBad = findings.length > 0 || errors !== null;
    const isCertain = overview.complete && overview.processes.length > 0 && !unscanned && !verdicts.is_too_early;
    const articles = findings.map((finding, index) => drawFinding(finding, index, verdicts.frames));
    const rest = articles.splice(FINDINGS_IN_VIEW);

    find('#verdicts').classList.toggle('bad', isBad);
    find('#verdicts').classList.toggle('good', !isBad && isCertain);
    if (!overview.processes.length) {
        const reason = overview.being_written
            ? 'This page will show the first one that joins the daemon.'
            : 'The program may have failed to start, or be one that cannot be traced: see memtrack doctor.';

        fill(content, make('h2', 'verdict', 'No process has been recorded.'), make('p', 'faint', reason));
        return;
    }
    fill(
        content,
        verdict && make('h2', 'verdict', verdict),
        ...articles,
        rest.length > 0 && folded('more', make('summary', 'faint', counted(rest.length, 'smaller finding')), ...rest),
        remainder && make('p', 'faint remainder', remainder),
        unscanned && make('p', 'faint', unscanned),
        errors && drawErrorLink(errors),
    );
}
