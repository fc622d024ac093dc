// The Files tab.

import { h } from '../lib/dom.js';
import { empty } from '../lib/feedback.js';
import { go } from '../lib/route.js';
import { tree } from './tree.js';

// What is open in each folder, for when the user comes back from a file.
const memories = new Map();

export function files({ folder, signal }) {
  if (!memories.has(folder.space)) memories.set(folder.space, { open: new Set() });
  const memory = memories.get(folder.space);

  function activate(row) {
    const opens = Boolean(row.conflict) || row.kind !== 'directory';
    if (row.conflict) go(folder, 'conflict', row.conflict);
    else if (opens) go(folder, 'history', row.path);
    return opens;
  }

  const whenEmpty = () => empty('file', 'Nothing here yet', h('p', 'Put files in this directory, and every member gets them.'));
  const outline = tree({ folder, signal, memory, label: 'Files', activate, whenEmpty });
  if (memory.path) queueMicrotask(() => outline.focus());
  return h('div.card.outline', h('div.columns', { 'aria-hidden': 'true' }, h('span.label', 'Name'), h('span.size', 'Size'), h('span.date', 'Modified')), outline);
}
