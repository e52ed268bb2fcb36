// Building the page. Texts only ever become text nodes, so a name like <script> is shown as it is.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
export function present(children) {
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

/**
 * @param {string | Record<string, string>} attributes
 * @param {Child[]} titles
 * @param {Child[]} rows
 */
export function makeTable(attributes, titles, rows) {
    return make('table', attributes, make('thead', '', make('tr', '', ...titles)), make('tbody', '', ...rows));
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
 * Moves the keyboard focus to a panel's flame graph, or else to the panel.
 * @param {Element | null} section
 */
export function focusPanel(section) {
    const target = section?.querySelector('.graph') ?? section;

    if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * Replaces what an element holds. The focus and the scrolling of children with the same data-key carry over. If the
 * child that had the focus is gone, its panel takes it.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
    const keyed = () => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll('[data-key]')]);
    const focused = document.activeElement;
    const before = new Map(
        keyed().map((element) => [element.dataset.key, { top: element.scrollTop, hasFocus: element === focused }]),
    );
    const section = parent.closest('section');
    const hadFocus = parent.contains(focused) && parent !== focused;

    parent.replaceChildren(...present(children));
    for (const element of keyed()) {
        const earlier = before.get(element.dataset.key);

        if (earlier?.top) element.scrollTop = earlier.top;
        if (earlier?.hasFocus) element.focus({ preventScroll: true });
    }
    if ((hadFocus && !parent.contains(document.activeElement)) || document.activeElement === section)
        focusPanel(section);
}

/**
 * Shows a value of the page's state in a field. What is being typed there stays until the state itself changes.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
export function showValue(input, value) {
    if (input.defaultValue === value) return;
    input.defaultValue = value;
    input.value = value;
}

/**
 * Sets an element's text only if it differs, so that the user's selection survives a redraw.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function showText(element, text) {
    if (element.textContent !== text) element.textContent = text;
}

/**
 * Scrolls to a panel and moves the keyboard focus there too.
 * @param {string} selector of a section
 */
export function goToPanel(selector) {
    find(selector).scrollIntoView();
    focusPanel(find(selector));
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

/** The keys of the folded parts that the user has opened, which stay open when they are drawn again. */
const unfolded = new Set();

/**
 * @param {string} key
 * @param {HTMLElement} summary
 * @param {Child[]} children what is shown once the user opens the summary
 */
export function folded(key, summary, ...children) {
    const details = make('details', { open: unfolded.has(key) ? 'true' : '' }, summary, ...children);

    summary.dataset.key = key;
    details.ontoggle = () => (details.open ? unfolded.add(key) : unfolded.delete(key));
    return details;
}

/** @param {Child[]} children */
export function empty(...children) {
    return make('p', 'empty', ...children);
}
