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
    fill(
        content,
        !rows.length && empty('No error was found in this window.'),
        ...rows.map((row) =>
            make(
                'article',
                'problem',
                make(
                    'p',
                    '',
                    tag(row.kind),
                    row.detail,
                    make(
                        'span',
                        'faint',
                        row.count > 1
                            ? ` · ${count(row.count)} times, from ${duration(row.ms)} on`
                            : ` · at ${duration(row.ms)}`,
                    ),
                ),
                ...Object.entries({
                    'found in': row.stack,
                    'allocated by': row.allocated_at,
                    'freed by': row.freed_at,
                }).map(([title, stack]) =>
                    drawSite(title, stack, frames, [row.kind, row.ms, row.detail, title].join()),
                ),
            ),
        ),
        omitted > 0 && make('p', 'faint', `And ${count(omitted)} more, which memtrack errors --top 0 lists.`),
        unwatched.length > 0 &&
            make(
                'p',
                'faint',
                `Not looked for: ${unwatched.join(', ').replaceAll('_', ' ')}. See memtrackd run --check.`,
            ),
    );
}

/**
 * @param {HTMLElement} content
 * @param {Doctor} doctor
 */
export function drawDoctor(content, { findings, modules }) {
    const isHealthy = findings.every(({ severity }) => severity === 'note' || severity === 'info');

    fill(
        content,
        make('p', 'summary', `${counted(modules, 'module')} inspected${isHealthy ? ': no problem found' : ''}.`),
        ...findings.map(({ kind, severity, message, advice }) =>
            severity === 'info'
                ? make('p', 'problem faint', message)
                : make(
                      'article',
                      'problem',
                      make('p', '', tag(severity), make('b', '', `${kind.replaceAll('_', ' ')}: `), message),
                      make('p', 'faint', `Remedy: ${advice}`),
                  ),
        ),
    );
}
