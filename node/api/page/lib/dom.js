// Building elements. A string only ever becomes a text node, so a peer's names stay text.

// Characters that hide, or that reorder what is around them.
const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

export const visible = (text) => text.replace(unseen, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

// h('a.button', {href, onclick}, 'text', child). Children that are false or missing are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) set(element, children.shift());
  return fill(element, ...children);
}

export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element[name] = value;
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? '' : value);
  }
}

// fill replaces an element's children. The focus stays with the one that has the same data-key.
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity)
    .filter((child) => child !== false && child != null)
    .map((child) => (child instanceof Node ? child : visible(String(child)))));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  return element;
}

// part draws into an element only when what it shows has changed, so that an open list or a press survives.
export function part(element, draw) {
  let last;
  return (...shown) => {
    const key = JSON.stringify(shown);
    if (key !== last) fill(element, draw(...shown));
    last = key;
  };
}

// name sets a path or a device's name apart from the text around it, whichever way it runs.
export const name = (text) => h('bdi', text);

// sentence sets one of the daemon's messages, in which `commands` stand between backticks.
export const sentence = (text) =>
  (text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? '' : '.'))
    .split('`').map((part, i) => (i % 2 ? h('code', part) : part));
