// One row of the outline.

import { fill, h, name, set, visible } from '../lib/dom.js';
import { pill } from '../lib/feedback.js';
import { base, bytes, folderName, number, when } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { kinds } from './kinds.js';
import { draggable } from './place.js';
import { canWrite } from './state.js';

export const rowHeight = 34; // as in tree.css

const showing = new WeakMap();

function flag(row, open) {
  switch (row.state) {
    case 'conflict': return pill('warn', kinds[row.conflict_kind].misplaced ? kinds[row.conflict_kind].label : 'Conflict');
    case 'problem': return pill('bad', 'Held up');
    case 'ignored': return h('span.aside', 'Ignored');
    default: return !open && row.below > 0 && h('span.count', { title: 'Conflicts and problems inside' }, number(row.below));
  }
}

export function drawRow(item, folder, row, open) {
  const key = JSON.stringify([row, open]);
  if (showing.get(item) === key) return;
  showing.set(item, key);
  const isRoot = row.path === '.', isDir = row.kind === 'directory', depth = isRoot ? 0 : row.path.split('/').length;
  set(item, {
    title: visible(row.cause ?? row.path), 'data-path': row.path, 'data-state': row.state,
    'aria-level': depth + 1, 'aria-expanded': isDir && String(open), draggable: null,
  });
  item.style.setProperty('--depth', depth);
  fill(item,
    h('span.twist', isDir && !isRoot && icon('next')), icon(row.kind),
    h('span.label', name(isRoot ? folderName(folder) : base(row.path)), flag(row, open)),
    h('span.size', row.kind === 'file' && bytes(row.size)),
    h('span.date', !isDir && when(row.modified)));
  if (kinds[row.conflict_kind]?.misplaced && canWrite(folder)) draggable(item, { id: row.conflict, path: row.path });
}
