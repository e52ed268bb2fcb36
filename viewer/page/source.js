// Replies come from one of two sources: the server, or the data inside a saved page.
import { parseMoment } from './format.js';
import { completeState, DEPENDENCIES } from './state.js';

/** @type {Source} */
const server = {
    has: () => true,
    async request(parts, state) {
        const token = new URLSearchParams(location.search).get('token') ?? '';
        const choices = parts.flatMap((part) => DEPENDENCIES[part]).map((key) => [key, state[key]]);
        const query = new URLSearchParams({ ...Object.fromEntries(choices), parts: parts.join(), token });
        const response = await fetch(`data?${query}`).catch(() => {
            throw new Error('memtrack view no longer answers. Start it again, and open the address that it prints.');
        });

        if (response.headers.get('Content-Type') !== 'application/json') throw new Error(await response.text());
        const body = await response.json();
        if (body.error) throw new Error(body.error);
        return body;
    },
};

/** @param {string} base64 */
function unpack(base64) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'))).json();
}

/**
 * Returns the key of a saved reply. A saved flame graph serves for any focus and search. Only the flame graph of leaks
 * depends on the grouping, since growth is judged row by row.
 * @param {Part} part
 * @param {State} state
 * @param {Moment[]} marks
 */
function savedKey(part, state, marks) {
    const ends = { from: parseMoment(state.from, marks) ?? state.from, to: parseMoment(state.to, marks) ?? state.to };
    const by = part === 'flame' && state.measure !== 'leaked' ? '' : state.by;
    const plain = { ...state, ...ends, focus: '', search: '', by };

    return JSON.stringify([part, ...DEPENDENCIES[part].map((key) => plain[key])]);
}

/**
 * @param {string} packed what ../server/saved_page.c wrote
 * @returns {Promise<Source>}
 */
async function openSaved(packed) {
    /** @type {{part: Part, state: Partial<State>, data: string}[]} */
    const replies = await unpack(packed);
    /** @type {Map<string, string> | undefined} */
    let index;
    /** @type {(part: Part, state: State, overview?: Overview) => string | undefined} */
    const look = (part, state, overview) => {
        if (!overview) return replies.find((reply) => reply.part === part)?.data;
        index ??= new Map(
            replies.map((reply) => [savedKey(reply.part, completeState(reply.state), overview.marks), reply.data]),
        );
        return index.get(savedKey(part, state, overview.marks));
    };
    const missing = { error: 'This saved page leaves that out. Open the recording with memtrack view.' };

    return {
        saved: replies.map((reply) => reply.state),
        has: (state, overview) => Boolean(look('flame', state, overview) && look('sites', state, overview)),
        request: async (parts, state, overview) =>
            Object.fromEntries(
                await Promise.all(
                    parts.map(async (part) => {
                        const data = look(part, state, overview);

                        return [part, data ? await unpack(data) : missing];
                    }),
                ),
            ),
    };
}

export async function openSource() {
    const packed = document.getElementById('saved')?.textContent;

    if (!packed && location.protocol !== 'file:') return server;
    return openSaved(packed ?? '').catch(() => {
        throw new Error('This file is damaged or cut short. Make it again with memtrack export --format html.');
    });
}
