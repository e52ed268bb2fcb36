import { frameColour } from './colours.js';
import { make, swatch } from './dom.js';
import { baseName } from './format.js';

/**
 * @param {number[]} stack innermost first
 * @param {Frame[]} frames
 * @param {string} key
 */
export function drawStack(stack, frames, key) {
    return make(
        'ol',
        { class: 'stack', tabindex: '0', 'data-key': `stack ${key}` },
        ...stack.map((index) => {
            const frame = frames[index];
            const place = frame.file && `${baseName(frame.file)}${frame.line ? `:${frame.line}` : ''}`;

            return make(
                'li',
                frame.python ? 'python' : '',
                swatch(frameColour(frame)),
                make('code', { class: 'clipped', title: frame.name }, frame.name),
                make('code', { class: 'place', title: frame.file ?? '' }, place),
                make('code', 'clipped faint', frame.python ? 'Python' : frame.module),
            );
        }),
    );
}
