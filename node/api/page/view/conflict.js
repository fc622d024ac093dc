// One conflict, and the ways to settle it.

import { call } from '../lib/api.js';
import { fill, h, name } from '../lib/dom.js';
import { action, empty, failure, loading, pill } from '../lib/feedback.js';
import { bytes, folderName, when } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { poll } from '../lib/poll.js';
import { go, href } from '../lib/route.js';
import { diff } from './diff.js';
import { kinds } from './kinds.js';
import { accepts, place } from './place.js';
import { canWrite } from './state.js';
import { subjectHeading } from './subject.js';
import { tree } from './tree.js';

const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function conflict({ folder, subject: id, signal }) {
  const element = h('div.conflict', loading('Reading the conflict…'));
  const leave = () => signal.aborted || go(folder);
  let pickerLife;
  signal.addEventListener('abort', () => pickerLife?.abort());

  const choose = (c, selector, choice, label) => canWrite(folder) && action(selector, { 'data-choice': choice }, label, async () => {
    await call('resolve', { dir: folder.path, name: id, choice });
    leave();
    return ['Settled ', name(c.path), ' on every device.'];
  });

  function versions(c) {
    const heading = (side) => h('div.side-heading',
      h('div', h('b', name(side.device)), h('span.aside', when(side.time), ` · ${bytes(side.size)} · `, name(side.name))),
      choose(c, 'button.primary', side.choice, 'Keep this version'));
    return c.comparisons.map((comparison, i) => h('div.card', diff(comparison ?? { hunks: [] }, [c.sides[0], c.sides[i + 1]].map(heading),
      { rivals: true, same: comparison ? 'Their text is the same.' : 'These cannot be compared as text. Open them from the folder, by the names above.' })));
  }

  function picker(c) {
    pickerLife = new AbortController();
    let chosen = '.';
    const move = async () => { if (await place(button, folder, c, chosen)) leave(); };
    const button = h('button.primary', { onclick: move });
    const outline = tree({
      folder, signal: pickerLife.signal, memory: { open: new Set() }, label: 'Directory to move it to', onlyDirectories: true,
      activate: () => button.disabled || move(),
      select(row) {
        chosen = row.path;
        button.disabled = !accepts(c, chosen);
        fill(button, h('span', 'Move to ', name(chosen === '.' ? folderName(folder) : chosen)));
      },
    });
    queueMicrotask(() => outline.focus({ preventScroll: true }));
    return h('div.card.outline.picker', h('div.columns', h('span.label', 'Or any directory: arrows to choose, Enter to move'), button), outline);
  }

  function show(c) {
    pickerLife?.abort();
    const kind = kinds[c.kind], compared = c.sides.length > 1 ? c.sides.map((side) => side.choice) : [];
    fill(element,
      subjectHeading(folder, c.path, pill('warn', kind.misplaced ? kind.label : `${kind.label} conflict`),
        !kind.misplaced && h('a.button', { href: href(folder, 'history', c.path) }, icon('history'), 'History')),
      h('p.story', kind.story, !canWrite(folder) && ' Only a writer or an admin can settle it.'),
      versions(c),
      h('div.choices', c.choices.map((text, i) => !compared.includes(i + 1) && choose(c, 'button', i + 1, capital(text)))),
      kind.misplaced && canWrite(folder) && picker(c));
  }

  // An id stands for one set of versions and choices, so they are read once, and then only whether it is still there.
  let known;
  async function load() {
    const flags = await call('flagged', { dir: folder.path }, signal);
    const total = Object.values(flags.kinds).reduce((a, b) => a + b, 0), listed = flags.first.some((c) => c.id === id);
    if (!listed && total === flags.first.length) return null;
    if (!known || !listed) known = await call('sides', { dir: folder.path, id }, signal);
    return known;
  }

  function stand(message) {
    pickerLife?.abort();
    fill(element, message);
  }

  poll({
    signal, every: 2000, load, fail: (error) => stand(failure(error)),
    show: (c) => (c ? show(c) : stand(empty('check', 'This conflict is gone',
      h('p', 'Someone has settled it, or its versions have changed and it is listed anew.'), h('a.button', { href: href(folder) }, 'Back to the files')))),
  });
  return element;
}
