// The page's frame: the folders at the side, and one of them, or the reason why none, beside it.

import { call, enter } from './lib/api.js';
import { fill, h, name } from './lib/dom.js';
import { empty, failure } from './lib/feedback.js';
import { folderName, shortID } from './lib/format.js';
import { icon } from './lib/icons.js';
import { poll, refresh } from './lib/poll.js';
import { href, route } from './lib/route.js';
import { folderPage } from './view/folder.js';
import { states } from './view/state.js';

const side = h('nav.side', { 'aria-label': 'Folders' });
const main = h('main');
let status, shown;

function draw() {
  const place = route(status.folders);
  drawSide(place.folder);
  if (!place.folder) return stand(welcome());
  if (shown?.space !== place.folder.space) {
    shown?.close();
    shown = folderPage(place.folder);
    fill(main, shown.element);
  }
  shown.update(status, place);
  document.title = `${folderName(place.folder)} · Copse`;
}

function drawSide(current) {
  const link = (folder) => h('a', { href: href(folder), title: folder.path, 'data-key': folder.space, 'aria-current': folder === current && 'page' },
    h(`span.dot.${states[folder.state].tone}`, { role: 'img', 'aria-label': states[folder.state].label }),
    name(folderName(folder)),
    folder.conflicts > 0 && h('span.count', { title: 'Conflicts' }, folder.conflicts));
  fill(side,
    h('div.brand', h('img', { src: 'logo.svg', alt: '' }), 'Copse'),
    h('div.folders', status?.folders.map(link)),
    status && h('div.self', icon('device'), h('div', name(status.device.name), shortID(status.device.id))));
}

// stand puts a message in the place of a folder.
function stand(message) {
  shown?.close();
  shown = null;
  document.title = 'Copse';
  fill(main, message);
}

const command = (text) => h('pre.command', text);

const welcome = () => empty('directory', 'No folders yet',
  h('p', 'Share a directory, or join one with a ticket. It will appear here.'),
  command('copse share ~/notes'), command('copse join TICKET ~/notes'));

const outages = {
  gone: () => empty('power', 'Copse has stopped',
    h('p', 'Your files are where they were, and edits made now will merge later. This starts it again, and opens a new page:'), command('copse web')),
  locked: () => empty('lock', 'This page needs a new link',
    h('p', 'A link works for a few minutes, and until Copse restarts. This opens a fresh one:'), command('copse web')),
};

function fail(error) {
  status = null;
  document.querySelector('dialog')?.close();
  drawSide();
  stand(outages[error.kind]?.() ?? failure(error));
}

// readStatus adds to each folder the bytes a second since the last reading.
let previous = { at: 0, folders: [] };
async function readStatus() {
  const now = await call('status'), at = performance.now();
  for (const folder of now.folders) {
    const was = previous.folders.find((f) => f.space === folder.space) ?? folder;
    const rate = (key) => Math.round((folder[key] - was[key]) * 1000 / Math.max(at - previous.at, 250));
    folder.rates = { down: rate('bytes_received'), up: rate('bytes_sent') };
  }
  previous = { at, folders: now.folders };
  return now;
}

addEventListener('hashchange', async () => {
  if (location.hash.startsWith('#pass=')) await enter().then(refresh);
  if (status) draw();
});

await enter();
fill(document.getElementById('app'), side, main);
poll({ every: 1000, load: readStatus, show: (now) => { status = now; draw(); }, fail });
