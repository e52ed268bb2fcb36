// Figures in words, as lib/base/units.c writes them.

const KIBIBYTE = 1024;
const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
// Halves round to even, as they do in printf.
const TENTHS = new Intl.NumberFormat('en-US', {
    minimumFractionDigits: 1,
    maximumFractionDigits: 1,
    roundingMode: 'halfEven',
    useGrouping: false,
});
const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

/** @param {number} bytes */
export function size(bytes) {
    let unit = 0;

    for (; bytes >= KIBIBYTE - 0.05; unit++) bytes /= KIBIBYTE;
    return `${unit ? TENTHS.format(bytes) : bytes} ${SIZE_UNITS[unit]}`;
}

/** @param {number} bytes */
export function roundSize(bytes) {
    return size(bytes).replace('.0 ', ' ');
}

/** @param {number} number */
export function count(number) {
    return number.toLocaleString('en-US');
}

/**
 * @param {number} number
 * @param {string} noun whose plural ends in s
 */
export function counted(number, noun) {
    return `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/**
 * @param {number} number
 * @param {(number: number) => string} format
 */
export function signed(number, format) {
    return `${['−', '', '+'][Math.sign(number) + 1]}${format(Math.abs(number))}`;
}

/** @param {number} bytesPerSecond */
export function rate(bytesPerSecond) {
    return bytesPerSecond ? `+${size(bytesPerSecond)}/s` : '';
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function share(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;

    if (percent > 0 && percent < 1) return '<1%';
    return percent > 99 && percent < 100 ? '>99%' : `${Math.round(percent)}%`;
}

/**
 * Writes a time without rounding, in a form that --from accepts, such as 1m2.5s.
 * @param {number} ms
 */
export function time(ms) {
    const [hours, minutes, seconds] = [Math.floor(ms / HOUR), Math.floor((ms % HOUR) / MINUTE), (ms % MINUTE) / SECOND];

    return `${hours ? `${hours}h` : ''}${minutes ? `${minutes}m` : ''}${seconds || !ms ? `${seconds}s` : ''}`;
}

/** @param {number} ms */
export function duration(ms) {
    if (ms < MINUTE) return ms < SECOND ? `${ms} ms` : `${(ms / SECOND).toFixed(2)} s`;
    const [large, small, units] = ms < HOUR ? [MINUTE, SECOND, 'ms'] : [HOUR, MINUTE, 'hm'];
    const rest = String(Math.floor((ms % large) / small)).padStart(2, '0');
    return `${Math.floor(ms / large)}${units[0]} ${rest}${units[1]}`;
}

/**
 * Reads a mark's name, or a time with its units. Returns undefined for anything else, which only the server reads.
 * @param {string} text
 * @param {Moment[]} marks
 * @returns {number | undefined}
 */
export function parseMoment(text, marks) {
    if (!text) return undefined;
    const [isTime, hours, minutes, seconds, ms] =
        /^(?:(\d+)h)?(?:(\d+)m(?!s))?(?:([\d.]+)s)?(?:(\d+)ms)?$/.exec(text) ?? [];
    const sum = Number(hours ?? 0) * HOUR + Number(minutes ?? 0) * MINUTE + Number(seconds ?? 0) * SECOND;

    return marks.find((mark) => mark.name === text)?.ms ?? (isTime ? Math.round(sum) + Number(ms ?? 0) : undefined);
}

/** @param {string} word */
export function shellWord(word) {
    return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}
