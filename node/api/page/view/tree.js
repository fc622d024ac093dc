// A folder's outline, of any length: only the rows in sight are read and drawn.

import { fill, h, set } from '../lib/dom.js';
import { failure } from '../lib/feedback.js';
import { join, parent } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { accepts, dragged, isOurs, place } from './place.js';
import { drawRow, rowHeight } from './row.js';
import { Rows } from './rows.js';

// Browsers limit an element's height. Past this, a pixel of scrolling is more than a pixel of rows.
const maxHeight = 8_000_000;
const typingPause = 1000, hoverToOpen = 600;

// tree gives the element. memory is {open, path}, which it keeps current and starts from. activate is
// called with the row of an Enter or of a click on a file, select with the row under the cursor.
export function tree({ folder, signal, memory, label, onlyDirectories = false, activate, select, whenEmpty }) {
  const { open } = memory;
  const rows = new Rows({ dir: folder.path, only_directories: onlyDirectories }, open, signal);
  const canvas = h('div.canvas', { role: 'none' }), note = h('div');
  const element = h('div.tree', { role: 'tree', tabindex: 0, 'aria-label': label }, canvas, note);
  const drawn = new Map(); // by path, so that an update spares a row that is being hovered or dragged
  let cursor = 0, work = Promise.resolve(), scrolling = false;

  const stretch = () => Math.max((rows.total * rowHeight - element.clientHeight) / (maxHeight - element.clientHeight), 1);
  const top = () => element.scrollTop * stretch();
  const first = () => Math.floor(top() / rowHeight);
  const page = () => Math.ceil(element.clientHeight / rowHeight);
  const isOpen = (row) => row.path === '.' || open.has(row.path);

  function draw() {
    canvas.style.height = `${Math.min(rows.total * rowHeight, maxHeight)}px`;
    const stale = new Map(drawn);
    let previous;
    for (let index = Math.max(first() - 4, 0); index < Math.min(first() + page() + 4, rows.total); index++) {
      const row = rows.at(index);
      if (!row) continue;
      const key = row.path.includes('\ufffd') ? index : row.path; // Names that are not UTF-8 may look alike.
      if (!stale.delete(key)) drawn.set(key, canvas.insertBefore(h('div.row', { role: 'treeitem' }), previous ? previous.nextSibling : canvas.firstChild));
      const item = previous = drawn.get(key);
      drawRow(item, folder, row, isOpen(row));
      set(item, { id: `row-${index}`, 'data-index': index, 'aria-selected': String(index === cursor) });
      item.style.top = `${index * rowHeight - top() + element.scrollTop}px`;
    }
    for (const [key, item] of stale) {
      item.remove();
      drawn.delete(key);
    }
    set(element, { 'aria-activedescendant': `row-${cursor}` });
  }

  async function load(seek) {
    const found = await rows.load(first, seek), same = rows.indexOf(memory.path);
    cursor = same >= 0 ? same : Math.min(cursor, rows.total - 1);
    fill(note, rows.total === 1 && whenEmpty?.());
    canvas.hidden = false;
    draw();
    return found;
  }

  // inTurn runs steps one after another, so that a quick key acts on the rows that the last one led to.
  function inTurn(step) {
    work = work.then(step).catch((error) => {
      canvas.hidden = true;
      fill(note, failure(error));
    });
    return work;
  }

  async function moveTo(index) {
    index = Math.max(Math.min(index, rows.total - 1), 0);
    const y = index * rowHeight, lowest = y + rowHeight - element.clientHeight;
    if (y < top() || lowest > top()) element.scrollTop = (y < top() ? y : lowest) / stretch();
    if (!rows.at(index)) await load();
    [cursor, memory.path] = [index, rows.at(index)?.path];
    if (rows.at(index)) select?.(rows.at(index));
    draw();
  }

  async function seek(path) {
    const found = path === '.' ? 0 : await load(path);
    if (found >= 0) await moveTo(found);
    if (!rows.covers(first(), first() + page())) await load();
  }

  function toggle(row) {
    if (row.kind !== 'directory' || row.path === '.') return undefined;
    if (!open.delete(row.path)) open.add(row.path);
    return load();
  }

  let typed = { at: -Infinity };
  const keys = {
    ArrowDown: () => moveTo(cursor + 1),
    ArrowUp: () => moveTo(cursor - 1),
    PageDown: () => moveTo(cursor + page() - 1),
    PageUp: () => moveTo(cursor - page() + 1),
    Home: () => moveTo(0),
    End: () => moveTo(rows.total - 1),
    ArrowRight: (row) => (isOpen(row) ? moveTo(cursor + 1) : toggle(row)),
    ArrowLeft: (row) => (open.has(row.path) ? toggle(row) : seek(parent(row.path))),
    Enter: (row) => activate(row) || toggle(row),
  };

  function type(row, { key, timeStamp }) {
    if (timeStamp - typed.at > typingPause) typed = { text: '', dir: isOpen(row) ? row.path : parent(row.path) };
    typed = { ...typed, text: typed.text + key, at: timeStamp };
    return seek(join(typed.dir, typed.text));
  }

  element.onkeydown = (event) => {
    const handle = keys[event.key] ?? ([...event.key].length === 1 && type);
    if (!handle || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat && event.key === 'Enter') return; // It is still down from opening this view.
    inTurn(async () => {
      if (!rows.at(cursor)) await moveTo(cursor);
      await handle(rows.at(cursor), event);
    });
  };

  const itemOf = (event) => event.target.closest?.('.row');
  const rowOf = (item) => item && rows.at(Number(item.dataset.index));

  element.onclick = (event) => {
    const row = rowOf(itemOf(event)), onFlag = !onlyDirectories && event.target.closest('.pill');
    if (!row) return;
    inTurn(async () => {
      if (rows.indexOf(row.path) >= 0) await moveTo(rows.indexOf(row.path));
      await (row.kind === 'directory' && !onFlag ? toggle(row) : activate(row));
    });
  };

  function reveal() {
    draw();
    if (scrolling || rows.covers(first(), first() + page())) return;
    scrolling = true;
    inTurn(() => { scrolling = false; return load(); });
  }
  element.onscroll = reveal;
  const sizes = new ResizeObserver(reveal);
  sizes.observe(element);
  signal.addEventListener('abort', () => sizes.disconnect());

  // A drop on a file goes to the directory that holds it. Lingering over a directory opens it.
  let target = null, opening;
  function aim(dir) {
    if (dir === target) return;
    drawn.get(target)?.classList.remove('target');
    drawn.get(target = dir)?.classList.add('target');
    clearTimeout(opening);
    if (dir && dir !== '.' && !open.has(dir)) opening = setTimeout(() => inTurn(() => toggle({ kind: 'directory', path: dir })), hoverToOpen);
  }
  element.ondragenter = element.ondragover = (event) => {
    const row = rowOf(itemOf(event)) ?? rows.at(0), dir = row.kind === 'directory' ? row.path : parent(row.path);
    aim(isOurs(event) && accepts(dragged(), dir) ? dir : null);
    if (target) event.preventDefault();
  };
  element.ondragleave = (event) => { if (!element.contains(event.relatedTarget)) aim(null); };
  element.ondrop = (event) => {
    event.preventDefault();
    if (target) place(null, folder, dragged(), target);
    if (target && target !== '.') open.add(target);
    aim(null);
  };

  inTurn(async () => {
    const { path } = memory;
    await load();
    await seek(path ?? '.');
  });
  poll({ signal, every: 1000, load: () => inTurn(async () => { await load(); }) });
  return element;
}
