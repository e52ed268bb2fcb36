// The server's replies (see ../server/parts/), and the state in the page's address. Sizes are bytes, and times are ms.

/** Each value is as the address spells it, or empty. */
type State = typeof import('./state.js').BLANK;
type StateKey = keyof State;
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
    snapshots: number;
    /** The anonymous RSS in its latest snapshot. */
    snapshot_bytes: number;
    heaps: { name: string; peak_bytes: number; estimated: boolean }[];
}

interface Overview {
    path: string;
    /** The start time also tells one recording from another. */
    started_unix_ms: number;
    /** Goes up each time that the server finds the file changed. */
    reading: number;
    duration_ms: number;
    /** The time since the daemon last wrote to the file. */
    age_ms: number;
    complete: boolean;
    being_written: boolean;
    has_python: boolean;
    has_only_snapshots: boolean;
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
    /** A row with no label continues the row above. */
    rows: { label: string; text: string; is_line: boolean; is_holder: boolean; is_source: boolean }[];
    /** Where a click leads. */
    view: Partial<State>;
    panel: 'flame' | 'rss';
    /** Where a click on its holder leads. */
    holders_view: Partial<State> | null;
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
    /** For each point, the highest RSS sample in its interval or else the last earlier one, and that sample's time. */
    rss: (number | null)[];
    rss_ms: (number | null)[];
    is_instant: boolean;
    loads: Moment[];
    /** The marks of the process's rank and host, whether or not they are in the window. */
    marks: Moment[];
    layers: { module: string | null; bytes: number[] }[];
}

interface SnapshotTotals {
    ms: number;
    reason: string;
    anonymous_bytes: number;
    understood_bytes: number;
    free_bytes: number;
    has_much_free: boolean;
}

/** With an earlier snapshot, the rows' `bytes` and `count` are changes. With no later one, there are no rows. */
interface Snapshots {
    earlier: SnapshotTotals | null;
    later: SnapshotTotals | null;
}

interface TypeRow {
    type: string;
    count: number;
    bytes: number;
    bytes_now: number;
}

/** The line that allocated the largest part of what a holder keeps, and how to find it in the flame graph. */
interface HolderAllocation {
    line: string;
    bytes: number;
    is_most: boolean;
    heap: string;
    search: string;
    stack: number[];
}

interface Holder {
    path: string;
    /** The path with the type. */
    label: string;
    kind: string;
    what: string;
    bytes: number;
    bytes_now: number;
    contents: TypeRow[];
    shared_by?: string[];
    /** Only if most of its pages were never touched. */
    resident_bytes?: number;
    allocation?: HolderAllocation;
    inner?: Holder[];
}

interface Holders extends Snapshots {
    /** The process's snapshots, each named by its reason. */
    choices: Moment[];
    notes: string | null;
    has_only_types: boolean;
    rows: Holder[];
    frames: Frame[];
}

interface ObjectTypes extends Snapshots {
    total: number;
    rows: TypeRow[];
}

/** The members that the replies for the flame graph and for the table share. */
interface Measured {
    /** A difference with no end of its own ends here, before the program frees everything on its way out. */
    exit_ms: number | null;
    lacks?: string;
}

interface Flame extends Measured {
    labels: (Frame & { key: number })[];
    /** In depth-first order: each frame comes before its children. */
    frames: [depth: number, label: number, gained: number, lost: number][];
    frameless: number;
    matched: number | null;
}

interface Site {
    name: string;
    module: string | null;
    python: string | null;
    /** Unique to the row, and unchanged while the recording grows. */
    key: string;
    title: string;
    /** Bytes by verdict. */
    kinds?: Record<string, number>;
    figures: Record<string, number>;
    stack: number[];
}
interface Sites extends Measured {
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
    is_healthy: boolean;
    modules: number;
    findings: { kind: string; severity: string; message: string; advice: string }[];
}

interface PartReplies {
    overview: Overview;
    verdicts: Verdicts;
    timeline: Timeline;
    holders: Holders;
    objects: ObjectTypes;
    flame: Flame;
    sites: Sites;
    histograms: Histograms;
    rss: Rss;
    errors: HeapErrors;
    doctor: Doctor;
}

type Part = keyof PartReplies;
type Replies = { [P in Part]?: (PartReplies[P] & { error?: undefined; lacks?: string }) | { error: string } };

/** Where replies come from: the server, or the page's own file. */
interface Source {
    /** Only a saved page has this: the states that it has replies for. */
    saved?: Partial<State>[];
    has(state: State, overview: Overview): boolean;
    request(parts: Part[], state: State, overview?: Overview): Promise<Replies>;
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

/** What a panel is drawn from, beside its own reply. */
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
