// Two texts side by side.

import { h } from '../lib/dom.js';

// A line's end is shown only where it is all that changed.
function piece(text, i) {
  const bare = text.replace(/\r?\n$/, '');
  if (i % 2 === 0) return bare;
  return h('mark', bare || text.replace('\r', '␍').replace('\n', '↵'));
}

const cells = (row) => row.lines.map((line, side) => {
  const tone = !line ? 'gap' : row.changed ? ['old', 'new'][side] : 'same';
  return [h(`td.number.${tone}`, line?.number), h(`td.line.${tone}`, line?.parts.map(piece))];
});

// diff draws a comparison under a heading for each side. Rivals are tinted as equals, and not as removed and added.
export function diff(comparison, headings, { rivals = false, same }) {
  const note = (text) => h('tbody', h('tr', h('td.note', { colspan: 4 }, text)));
  return h(`table.diff${rivals ? '.rivals' : ''}`,
    h('colgroup', headings.map(() => [h('col.number'), h('col')])),
    h('thead', h('tr', headings.map((heading) => h('th', { colspan: 2, scope: 'colgroup' }, heading)))),
    comparison.hunks.map((rows) => h('tbody', rows.map((row) => h('tr', cells(row))))),
    comparison.hunks.length === 0 && note(same),
    comparison.truncated && note('They differ in more than can be shown here.'));
}
