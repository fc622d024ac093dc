// The strip that flags frozen moves, detached clusters and content conflicts.

import { call } from '../lib/api.js';
import { fill, h, name, visible } from '../lib/dom.js';
import { base, count, number } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { poll } from '../lib/poll.js';
import { go, href } from '../lib/route.js';
import { kinds } from './kinds.js';
import { draggable } from './place.js';
import { canWrite } from './state.js';

export function strip({ folder, signal, current }) {
  const element = h('section.strip', { 'aria-label': 'Conflicts', hidden: true });

  function chip(conflict, writable) {
    const kind = kinds[conflict.kind], movable = kind.misplaced && writable;
    const link = h('a.chip', { href: href(folder, 'conflict', conflict.id), title: visible(conflict.path), 'data-key': conflict.id, 'data-kind': conflict.kind, draggable: 'false' },
      icon(movable ? 'grip' : 'versions'), name(base(conflict.path)), h('span.kind', kind.label));
    // Wherever the drag starts, there must be a tree to drop on.
    if (movable) draggable(link, conflict, () => document.querySelector('[role=tree]') || go(folder));
    return link;
  }

  function show({ flags, writable }) {
    element.hidden = !flags?.first.length;
    if (element.hidden) return fill(element);
    const total = Object.values(flags.kinds).reduce((a, b) => a + b);
    const hint = writable && flags.first.some((c) => kinds[c.kind].misplaced) ? 'Drag a frozen or detached item to a directory, or open it.' : 'Nothing is lost while they wait.';
    fill(element,
      h('p', h('b', `${count(total, 'conflict needs', 'conflicts need')} a decision.`), ' ', hint),
      h('div.chips', flags.first.map((c) => chip(c, writable)), total > flags.first.length && h('span.more', `and ${number(total - flags.first.length)} more`)));
  }

  async function load() {
    const now = current().folder;
    return { flags: now.conflicts > 0 ? await call('flagged', { dir: folder.path }, signal) : null, writable: canWrite(now) };
  }

  poll({ signal, every: 1000, load, show, fail: () => show({}) });
  return element;
}
