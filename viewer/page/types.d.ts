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
    estimated: boolean;
    modules: number;
    heaps: { name: string; peak_bytes: number }[];
}

interface Overview {
    path: string;
    duration_ms: number;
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
}

interface Finding extends Identity, Amount {
    kind: string;
    process: number;
    heap: string;
    bytes_per_second: number;
}

interface Verdicts {
    totals: Record<string, Amount>;
    suppressed_bytes: number;
    bytes_per_second: number;
    scanned: number;
    unscanned: number;
    findings: Finding[];
    omitted: number;
    advice: string[];
    errors: { count: number; process: number } | null;
    start: { process: number; heap: string } | null;
}

interface Timeline {
    is_coarse: boolean;
    life: Span;
    steady: Span;
    span: Span;
    ms: number[];
    rss: (number | null)[];
    loads: Moment[];
    /** Those of the process's rank and host, in the window or not. */
    marks: Moment[];
    layers: { module: string | null; bytes: number[] }[];
}

interface Flame {
    labels: (Frame & { key: number })[];
    /** Each comes before those that it holds. */
    frames: [depth: number, label: number, gained: number, lost: number][];
    frameless: number;
    matched: number | null;
}

interface Site extends Identity {
    kind?: string;
    figures: Record<string, number>;
    stack: number[];
}
interface Sites {
    rows: Site[];
    frames: Frame[];
    count: number;
    total: number;
    peak_ms: number | null;
}
interface Histograms {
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
    /** Only a saved page has this: the states that it can show. */
    saved?: Partial<State>[];
    has(state: State, overview: Overview): boolean;
    ask(parts: Part[], state: State, overview?: Overview): Promise<Replies>;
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
