// What the page says back: toasts, dialogs, and what stands where there is nothing to show.

import { h, sentence } from './dom.js';
import { icon } from './icons.js';
import { refresh } from './poll.js';

function toast(tone, ...message) {
  const close = h('button.quiet', { 'aria-label': 'Dismiss', onclick: () => element.remove() }, icon('cross'));
  const element = h(`div.toast.${tone}`, icon(tone === 'good' ? 'check' : 'warning'), h('p', message), close);
  document.getElementById('toasts').replaceChildren(element);
  if (tone === 'good') setTimeout(() => element.remove(), 5000);
}

// act runs something that changes the folder, with its control held, and says how it went.
// work returns what to say. act reports whether it succeeded.
export async function act(control, work) {
  if (control?.ariaBusy) return false;
  if (control) control.ariaBusy = 'true';
  try {
    const done = await work();
    if (done) toast('good', done);
    return true;
  } catch (error) {
    const open = control?.closest('dialog[open]'); // which would cover a toast
    open?.querySelector('.failure')?.remove();
    if (open) open.querySelector('footer').before(h('p.failure', { role: 'alert' }, sentence(error.message)));
    else toast('bad', sentence(error.message));
    return false;
  } finally {
    if (control) control.ariaBusy = null;
    refresh();
  }
}

// action is a button that acts.
export function action(selector, attributes, label, work) {
  const button = h(selector, { ...attributes, onclick: () => act(button, work) }, label);
  return button;
}

// dialog shows a modal one, which leaves the document when it closes.
export function dialog(title, ...content) {
  const element = h('dialog', { 'aria-labelledby': 'dialog-title', onclose: () => element.remove() }, h('h2', { id: 'dialog-title' }, title), content);
  document.body.append(element);
  element.showModal();
  return element;
}

export const dismiss = (label) => h('button', { onclick: (event) => event.target.closest('dialog').close() }, label);

export const empty = (which, title, ...more) => h('div.empty', icon(which), h('h2', title), more);

export const failure = (error) => empty('warning', 'This cannot be shown', h('p', sentence(error.message)));

export const loading = (what) => h('p.loading', what);

export const pill = (tone, ...label) => h(`span.pill.${tone}`, label);
