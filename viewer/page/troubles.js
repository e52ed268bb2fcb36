import { empty, fill, make, tag } from './dom.js';
import { baseName, count, counted, duration } from './format.js';
import { drawStack } from './stack.js';

/** The stacks that are shown in full. */
const opened = new Set();

/**
 * @param {string} title
 * @param {number[] | null} stack
 * @param {Frame[]} frames
 * @param {string} key
 */
function drawPlace(title, stack, frames, key) {
    if (!stack) return null;
    const { name, file, line } = frames[stack[0]];
    const details = make(
        'details',
        { open: opened.has(key) ? 'true' : '' },
        make(
            'summary',
            { 'data-key': key },
            make('span', 'faint', `${title} `),
            make('code', '', file ? `${name} at ${baseName(file)}:${line}` : name),
        ),
        drawStack(stack, frames, key),
    );

    details.ontoggle = () => (details.open ? opened.add(key) : opened.delete(key));
    return details;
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
                'trouble',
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
                    drawPlace(title, stack, frames, [row.kind, row.ms, row.detail, title].join()),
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
                ? make('p', 'trouble faint', message)
                : make(
                      'article',
                      'trouble',
                      make('p', '', tag(severity), make('b', '', `${kind.replaceAll('_', ' ')}: `), message),
                      make('p', 'faint', `Remedy: ${advice}`),
                  ),
        ),
    );
}
