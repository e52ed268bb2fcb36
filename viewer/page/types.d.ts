// What the server answers (see ../parts/), and what the page keeps in its address. Sizes are bytes, and times are ms.

type StateKey =
    | 'process'
    | 'heap'
    | 'from'
    | 'to'
    | 'measure'
    | 'by'
    | 'frames'
    | 'inverted'
    | 'focus'
    | 'search'
    | 'sort'
    | 'hide'
    | 'theme';
/** Each value is as the address spells it, or empty. */
type State = Record<StateKey, string>;
type Span = [start: number, end: number];

interface Amount {
    blocks: number;
    bytes: number;
}
interface Frame {
    name: string;
    module: string | null;
    file: string | null;
    line: number;
    python: boolean;
}
interface Identity {
    name: string;
    module: string | null;
    python: string | null;
}
interface Moment {
    name: string;
    ms: number;
}

interface Process {
    id: number;
    pid: number;
    command: string;
    origin: string;
    host: string | null;
    rank: number | null;
    ending: string | null;
    signal: number | null;
    modules: number;
    heaps: { name: string; peak_bytes: number; estimated: boolean }[];
}

interface Overview {
    path: string;
    /** It tells one recording from another. */
    started_unix_ms: number;
    /** Goes up each time that the server finds the file changed. */
    reading: number;
    duration_ms: number;
    /** Since the daemon last wrote. */
    age_ms: number;
    complete: boolean;
    being_written: boolean;
    has_python: boolean;
    warnings: string[];
    marks: Moment[];
    processes: Process[];
    module: string | null;
    under: string | null;
    from: string | null;
    to: string | null;
    /** Words of the viewer's command line that a report needs for the same figures. */
    wrapper_options: string[];
    suppression_options: string[];
}

interface Finding {
    kind: string;
    headline: string;
    /** One with no label goes on from the one above. */
    rows: { label: string; text: string; is_line: boolean; is_source: boolean }[];
    /** Where a click leads. */
    view: Partial<State>;
    panel: 'flame' | 'rss';
    stack: number[] | null;
}

interface Verdicts {
    findings: Finding[];
    frames: Frame[];
    verdict: string | null;
    remainder: string | null;
    unscanned: string | null;
    is_too_early: boolean;
    errors: { count: number; process: number } | null;
    /** What the page opens on. */
    start: Partial<State> | null;
}

interface Timeline {
    is_coarse: boolean;
    life: Span;
    steady: Span;
    span: Span;
    ms: number[];
    /** The highest sample in each part or else the last before it, and when that was taken. */
    rss: (number | null)[];
    rss_ms: (number | null)[];
    is_instant: boolean;
    loads: Moment[];
    /** Those of the process's rank and host, in the window or not. */
    marks: Moment[];
    layers: { module: string | null; bytes: number[] }[];
}

/** What the flame graph and the table both say of their weights. */
interface Weighed {
    /** A difference with no end of its own ends here, before the program frees everything on its way out. */
    exit_ms: number | null;
    lacks?: string;
}

interface Flame extends Weighed {
    labels: (Frame & { key: number })[];
    /** Each comes before those that it holds. */
    frames: [depth: number, label: number, gained: number, lost: number][];
    frameless: number;
    matched: number | null;
}

interface Site extends Identity {
    /** No other row has it, and it stays while the recording grows. */
    key: string;
    title: string;
    /** Bytes by verdict. */
    kinds?: Record<string, number>;
    figures: Record<string, number>;
    stack: number[];
}
interface Sites extends Weighed {
    rows: Site[];
    frames: Frame[];
    count: number;
    total: number;
    peak_ms: number | null;
}
interface Histograms {
    lacks?: string;
    is_coarse: boolean;
    sizes: Amount[];
    lifetimes: Amount[];
}

interface Rss {
    sample: null | {
        ms: number;
        rss: number;
        pss: number;
        parts: { name: string; meaning: string; bytes: number; bytes_per_second: number }[];
    };
}

interface HeapError {
    kind: string;
    count: number;
    ms: number;
    detail: string | null;
    stack: number[] | null;
    allocated_at: number[] | null;
    freed_at: number[] | null;
}

interface HeapErrors {
    rows: HeapError[];
    frames: Frame[];
    omitted: number;
    unwatched: string[];
}
interface Doctor {
    modules: number;
    findings: { kind: string; severity: string; message: string; advice: string }[];
}

interface Answers {
    overview: Overview;
    verdicts: Verdicts;
    timeline: Timeline;
    flame: Flame;
    sites: Sites;
    histograms: Histograms;
    rss: Rss;
    errors: HeapErrors;
    doctor: Doctor;
}

type Part = keyof Answers;
type Replies = { [P in Part]?: (Answers[P] & { error?: undefined; lacks?: string }) | { error: string } };

/** Where answers come from: the server, or the page's own file. */
interface Source {
    /** Only a saved page has this: the states that it has answers for. */
    saved?: Partial<State>[];
    has(state: State, overview: Overview): boolean;
    ask(parts: Part[], state: State, overview?: Overview): Promise<Replies>;
}

interface Measure {
    title: string;
    meaning: string;
    nothing: string;
    command: string;
    /** How the command's figures differ. */
    caveat?: string;
    format(figure: number): string;
}

/** How the page is keeping up with a running recording. */
interface Following {
    hasFailed: boolean;
    isPaused: boolean;
    /** When the figures on the page were asked for, by Date.now(). */
    readAt: number;
}

/** What a panel is drawn from, beside its own answer. */
interface Scene {
    state: State;
    overview: Overview;
    process: Process | undefined;
    source: Source;
}

declare module '*.css';

declare module 'd3-selection' {
    export function select(element: Element): { datum(data: object): { call(chart: object): void } };
}

declare module 'd3-flame-graph' {
    interface Chart {
        width(pixels: number): Chart;
        height(pixels: number): Chart;
        cellHeight(pixels: number): Chart;
        inverted(isRootAtTop: boolean): Chart;
        transitionDuration(ms: number): Chart;
        label(describe: () => string): Chart;
    }
    export default function flamegraph(): Chart;
}
