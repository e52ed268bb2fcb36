// The panels of heap errors and of the doctor's findings.
import { empty, fill, folded, make, tag } from './dom.js';
import { baseName, count, counted, duration } from './format.js';
import { drawStack } from './stack.js';

/**
 * @param {string} title
 * @param {number[] | null} stack
 * @param {Frame[]} frames
 * @param {string} key
 */
function drawSite(title, stack, frames, key) {
    if (!stack) return null;
    const { name, file, line } = frames[stack[0]];
    const site = make('code', '', file ? `${name} at ${baseName(file)}:${line}` : name);

    return folded(key, make('summary', '', make('span', 'faint', `${title} `), site), drawStack(stack, frames, key));
}

/**
 * @param {HTMLElement} content
 * @param {HeapErrors} errors
 */
export function drawErrors(content, { rows, frames, omitted, unwatched }) {
    const articles = rows.map(({ kind, count: times, ms, detail, ...row }) => {
        const when = times > 1 ? ` · ${count(times)} times, from ${duration(ms)} on` : ` · at ${duration(ms)}`;
        const stacks = { 'found in': row.stack, 'allocated by': row.allocated_at, 'freed by': row.freed_at };
        const sites = Object.entries(stacks).map(([title, stack]) =>
            drawSite(title, stack, frames, [kind, ms, detail, title].join()),
        );

        return make('article', 'problem', make('p', '', tag(kind), detail, make('span', 'faint', when)), ...sites);
    });
    const unchecked = unwatched.join(', ').replaceAll('_', ' ');

    fill(
        content,
        !rows.length && empty('No error was found in this window.'),
        ...articles,
        omitted > 0 && make('p', 'faint', `And ${count(omitted)} more, which memtrack errors --top 0 lists.`),
        unchecked && make('p', 'faint', `Not looked for: ${unchecked}. See memtrackd run --check.`),
    );
}

/**
 * @param {HTMLElement} content
 * @param {Doctor} doctor
 */
export function drawDoctor(content, { findings, modules, is_healthy: isHealthy }) {
    const summary = `${counted(modules, 'module')} inspected${isHealthy ? ': no problem found' : ''}.`;
    const articles = findings.map(({ kind, severity, message, advice }) => {
        if (severity === 'info') return make('p', 'problem faint', message);
        const headline = make('p', '', tag(severity), make('b', '', `${kind.replaceAll('_', ' ')}: `), message);
        return make('article', 'problem', headline, make('p', 'faint', `Remedy: ${advice}`));
    });

    fill(content, make('p', 'summary', summary), ...articles);
}
