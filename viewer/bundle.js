// node bundle.js PACKAGES OUT: makes one HTML file of page/ and the npm packages that are installed in PACKAGES.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const page = fileURLToPath(new URL('page', import.meta.url));
const modules = resolve(process.argv[2], 'node_modules');
const esbuild = createRequire(`${modules}/`)('esbuild');

/** @type {{outputFiles: {path: string, text: string}[], metafile: {inputs: object}}} */
const { outputFiles, metafile } = esbuild.buildSync({
    entryPoints: [join(page, 'main.js')],
    nodePaths: [modules],
    bundle: true,
    format: 'esm',
    minify: true,
    metafile: true,
    outdir: 'unused',
    write: false,
});

/** @param {string} ending */
function findOutput(ending) {
    return outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? '';
}

/** @param {string} text */
function hashSource(text) {
    return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** @param {string} name */
function quoteLicence(name) {
    const folder = join(modules, name);
    const file = readdirSync(folder).find((entry) => entry.startsWith('LICENSE')) ?? 'LICENSE';
    const { version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

    return `${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8').trim()}`;
}

const packages = new Set(
    Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/([^/]+)/.exec(path)?.[1] ?? []),
);
const [script, style] = [findOutput('.js'), findOutput('.css')];
/** @type {Record<string, string>} */
const values = {
    POLICY:
        `default-src 'none'; script-src ${hashSource(script)}; style-src ${hashSource(style)}; connect-src 'self'; ` +
        "img-src data:; base-uri 'none'; form-action 'none'",
    STYLE: style,
    LICENCES: [
        'This page includes these packages, under these licences.',
        ...[...packages].sort().map(quoteLicence),
    ].join('\n\n\n'),
    SCRIPT: script,
};

writeFileSync(
    process.argv[3],
    readFileSync(join(page, 'index.html'), 'utf8').replace(/@([A-Z]+)@/g, (_, name) => values[name]),
);
