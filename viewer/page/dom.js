// Building the page. Texts only ever become text nodes, so a name like <script> is shown as it is.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
function present(children) {
    return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} type
 * @param {string | Record<string, string>} attributes a string is the class
 * @param {Child[]} children
 */
export function make(type, attributes, ...children) {
    const element = document.createElement(type);

    for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes))
        if (value) element.setAttribute(name, value);
    element.append(...present(children));
    return element;
}

/** @param {Child[]} cells */
export function tableHead(...cells) {
    return make('thead', '', make('tr', '', ...cells));
}

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
export function find(selector) {
    return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} selector */
export function findInput(selector) {
    return /** @type {HTMLInputElement} */ (find(selector));
}

/**
 * Replaces what an element holds. The focus and the scrolling of children with the same data-key carry over.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
    const keyed = () => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll('[data-key]')]);
    const before = new Map(
        keyed().map((element) => [
            element.dataset.key,
            {
                top: element.scrollTop,
                hasFocus: element === document.activeElement,
            },
        ]),
    );

    parent.replaceChildren(...present(children));
    for (const element of keyed()) {
        const earlier = before.get(element.dataset.key);

        if (earlier?.top) element.scrollTop = earlier.top;
        if (earlier?.hasFocus) element.focus({ preventScroll: true });
    }
}

/**
 * @param {Record<string, string>} attributes
 * @param {() => void} act
 * @param {Child[]} children
 */
export function button(attributes, act, ...children) {
    const element = make('button', { type: 'button', ...attributes }, ...children);

    element.addEventListener('click', act);
    return element;
}

/**
 * An open list closes when its options are replaced, so they are left alone while it is in use.
 * @param {string} selector
 * @param {{value: string, text: string, disabled?: boolean}[]} options
 * @param {string} value
 */
export function fillSelect(selector, options, value) {
    const select = /** @type {HTMLSelectElement} */ (find(selector));
    const isSame =
        options.length === select.length &&
        options.every((option, index) => option.value === select.options[index].value);

    if (!isSame || select !== document.activeElement)
        fill(
            select,
            ...options.map((option) =>
                make('option', { value: option.value, disabled: option.disabled ? 'true' : '' }, option.text),
            ),
        );
    if (select.value !== value) select.value = value;
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, string>} properties
 */
export function styled(element, properties) {
    for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
    return element;
}

/** @param {string} colour */
export function swatch(colour) {
    return styled(make('i', 'swatch'), { '--colour': colour });
}

/**
 * @param {number} share from 0 to 1
 * @param {string} colour
 */
export function meter(share, colour) {
    return styled(make('span', share ? 'meter' : ''), { '--share': `${100 * (share || 0)}%`, '--colour': colour });
}

/** @param {string} kind such as a verdict, which also chooses the colour */
export function tag(kind) {
    return make('span', { class: 'tag', 'data-kind': kind }, kind.replaceAll('_', ' '));
}

/** @param {Child[]} children */
export function empty(...children) {
    return make('p', 'empty', ...children);
}
