// The panel of a snapshot's blocks by type.
import { empty, fill, find, make, makeTable, showText } from './dom.js';
import { count, share, size } from './format.js';
import { chosenLength, describeSnapshots, drawBar, drawLength, formatFigure } from './snapshots.js';

/**
 * @param {TypeRow} row
 * @param {ObjectTypes} objects
 */
function drawRow(row, objects) {
    return make(
        'tr',
        '',
        make('td', 'number strong', formatFigure(row.bytes, size, objects)),
        make('td', 'for-meter', drawBar(row.bytes, objects)),
        make('th', { scope: 'row' }, make('code', '', row.type)),
        make('td', 'number', formatFigure(row.count, count, objects)),
        make('td', 'number faint spare', objects.earlier ? size(row.bytes_now) : share(row.bytes, objects.total)),
    );
}

/**
 * @param {HTMLElement} content
 * @param {ObjectTypes} objects
 * @param {Scene} scene
 */
export function drawObjects(content, objects, scene) {
    const { earlier, later, rows } = objects;
    const isFiltered = scene.overview.module || scene.overview.under;
    const caveat = isFiltered ? ' Types have no stacks, so --module and --under do not narrow them.' : '';

    // The panel of holders says why there is no snapshot.
    find('#objects').hidden = !later;
    showText(find('#objects-hint'), describeSnapshots(objects, scene) + caveat);
    if (!rows.length) {
        fill(content, empty(earlier ? 'No type changed.' : 'No block was found.'));
        return;
    }
    const titles = [
        make('th', { scope: 'col', class: 'number for-bytes' }, earlier ? 'Change' : 'Bytes'),
        make('td', 'for-meter'),
        make('th', { scope: 'col' }, 'Type'),
        make('th', { scope: 'col', class: 'number' }, 'Count'),
        make('th', { scope: 'col', class: 'number spare' }, earlier ? 'Bytes now' : 'Share'),
    ];
    const body = rows.slice(0, chosenLength('objects')).map((row) => drawRow(row, objects));
    const redraw = () => drawObjects(content, objects, scene);

    fill(content, makeTable('parts', titles, body), drawLength('objects', body.length, rows.length, redraw));
}
