// One folder: how it stands, the strip, the tabs, and the view that the address names.

import { fill, h } from '../lib/dom.js';
import { empty } from '../lib/feedback.js';
import { href } from '../lib/route.js';
import { committee } from './committee.js';
import { conflict } from './conflict.js';
import { deleted } from './deleted.js';
import { files } from './files.js';
import { history } from './history.js';
import { members } from './members.js';
import { state } from './state.js';
import { strip } from './strip.js';

// A view is a function of {folder, subject, signal, current} that gives an element. Its signal
// ends when it is left, and current gives the newest status of the node and of the folder.
const views = {
  files: { draw: files, label: 'Files', readsFiles: true },
  conflict: { draw: conflict, under: 'files', readsFiles: true },
  history: { draw: history, under: 'files', readsFiles: true },
  deleted: { draw: deleted, label: 'Deleted', readsFiles: true },
  members: { draw: members, label: 'Members' },
  committee: { draw: committee, label: 'Committee' },
};

const paused = () => empty('pause', 'This folder is paused', h('p', 'Copse neither reads nor writes its files. What changes meanwhile merges when you resume.'));

export function folderPage(first) {
  const life = new AbortController();
  let latest = { folder: first }, viewLife, viewKey;
  const current = () => latest;
  const head = state({ folder: first, signal: life.signal, current });
  const tabs = h('nav.tabs', { 'aria-label': 'Views' }), body = h('div.view');

  function update(status, { folder, view: wanted, subject }) {
    latest = { status, folder };
    head.update();
    const which = Object.hasOwn(views, wanted) ? wanted : 'files', view = views[which];
    const draw = view.readsFiles && folder.state === 'paused' ? paused : view.draw;
    const key = JSON.stringify([which, subject, folder.role, draw === paused]);
    if (key === viewKey) return;
    viewKey = key;
    viewLife?.abort();
    viewLife = new AbortController();
    fill(tabs, Object.entries(views).filter(([, v]) => v.label).map(([id, v]) =>
      h('a', { href: href(folder, id), 'data-key': id, 'aria-current': id === (view.under ?? which) && 'page' }, v.label)));
    fill(body, draw({ folder, subject, signal: viewLife.signal, current }));
  }

  return {
    space: first.space,
    element: h('div.folder', head.element, strip({ folder: first, signal: life.signal, current }), tabs, body),
    update,
    close() {
      life.abort();
      viewLife?.abort();
    },
  };
}
