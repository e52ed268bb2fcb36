// The packages are in the build folder, which run.sh names.
import { createRequire } from 'node:module';

const { configs } = createRequire(`${process.env.LINT_PACKAGES}/`)('@eslint/js');

export default [
    configs.recommended,
    {
        rules: {
            'no-undef': 'off', // tsc knows the browser's names
            eqeqeq: 'error',
            'no-eval': 'error',
            'no-shadow': 'error',
            'no-var': 'error',
            'prefer-const': 'error',
            // A name from a recording must never be read as markup.
            'no-restricted-properties': [
                'error',
                ...['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'html', 'write'].map((property) => ({ property })),
            ],
        },
    },
];
