// A folder's heading: its state, what is on its way, and what holds it up.

import { call } from '../lib/api.js';
import { h, name, part, sentence } from '../lib/dom.js';
import { action, dialog, dismiss, pill } from '../lib/feedback.js';
import { bytes, count, folderName } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { poll } from '../lib/poll.js';

export const states = {
  synced: { label: 'Synced', tone: 'good' },
  syncing: { label: 'Syncing', tone: 'busy' },
  offline: { label: 'Offline', tone: 'warn', meaning: 'Edits made here are kept, and merge when the committee answers again.' },
  paused: { label: 'Paused', tone: 'idle' },
  revoked: { label: 'Revoked', tone: 'bad', meaning: 'This device keeps its files, and no longer sends or receives changes.' },
  stopped: { label: 'Stopped', tone: 'bad' },
};

export const canWrite = (folder) => folder.role === 'writer' || folder.role === 'admin';

// Below this many bytes a second, devices are only keeping in touch.
const idleRate = 4000;

// Work that is over sooner than this is not shown, since it would only make the page jump.
const briefWork = 1500;

export function state({ folder: { path }, signal, current }) {
  const [title, facts, buttons, notices, transfers] = ['div.title', 'p.facts', 'div.buttons', 'div.notices', 'div.transfers'].map((selector) => h(selector));
  const [warn, toggle] = [h('div'), h('div')].map((slot) => buttons.appendChild(slot));
  const drawTitle = part(title, (which) => [h('h1', name(folderName({ path }))), pill(states[which].tone, states[which].label)]);
  const drawFacts = part(facts, factsOf);
  const drawWarnings = part(warn, warningsOf);
  const drawToggle = part(toggle, (paused) => action('button', { 'data-key': 'toggle' }, paused ? [icon('play'), 'Resume'] : [icon('pause'), 'Pause'],
    async () => { await call(paused ? 'resume' : 'pause', { dir: path }); }));
  const drawNotices = part(notices, noticesOf);
  const drawTransfers = part(transfers, transfersOf);
  let work = null, idleAt = performance.now();

  function update() {
    const { status, folder } = current();
    const ofFolders = (warning) => status.folders.some((f) => warning.startsWith(`${f.path}: `));
    drawTitle(folder.state);
    drawFacts(folder);
    drawWarnings([...folder.warnings, ...status.warnings.filter((w) => !ofFolders(w))]);
    drawToggle(folder.state === 'paused');
    drawNotices(folder.state, work || folder.state !== 'syncing' ? folder.cause : null, folder.problems);
    drawTransfers(folder.bytes_total, work ? folder.bytes_remaining : 0, work?.arriving);
  }

  async function readWork() {
    const { folder } = current();
    if (folder.bytes_remaining === 0 && !(folder.state === 'syncing' && folder.cause)) idleAt = performance.now();
    if (performance.now() - idleAt < briefWork) return null;
    return { arriving: folder.bytes_remaining > 0 ? await call('transfers', { dir: path }, signal) : null };
  }

  poll({ signal, every: 1000, load: readWork, show: (now) => { work = now; update(); } });
  return { element: h('header.state', h('div.heading', title, buttons, facts), notices, transfers), update };
}

function warningsOf(warnings) {
  const label = count(warnings.length, 'warning');
  const show = () => dialog(label, h('div.stack',
    warnings.map((w) => h('p.notice.warn', icon('warning'), h('span', sentence(w)))), h('footer', dismiss('Close'))));
  return warnings.length > 0 && h('button.warn', { 'data-key': 'warnings', 'aria-label': label, title: label, onclick: show }, icon('warning'), warnings.length);
}

function factsOf(folder) {
  const rate = (way, label) => folder.rates[way] > idleRate && h('span', { title: label }, icon(way), `${bytes(folder.rates[way])}/s`);
  return [
    h('span.path', { title: folder.path }, name(folder.path)),
    folder.state !== 'revoked' && folder.role !== 'none' && h('span', `You are ${folder.role === 'admin' ? 'an' : 'a'} ${folder.role}`),
    h('span', { title: `${bytes(folder.bytes_received)} received and ${bytes(folder.bytes_sent)} sent since Copse started` },
      folder.peers > 0 ? `${count(folder.peers, 'device')} connected` : 'No device connected'),
    folder.unpublished > 0 && h('span', `${count(folder.unpublished, 'change')} to publish`),
    rate('down', 'Receiving'), rate('up', 'Sending'),
  ];
}

const noticesOf = (which, cause, problems) => [
  cause && h(`p.notice.${states[which].tone}`, icon('warning'), h('span', states[which].meaning && h('b', states[which].meaning, ' '), sentence(cause))),
  problems.length > 0 && h('details.bad', h('summary', icon('next'), `${count(problems.length, 'file is', 'files are')} held up`),
    h('ul', problems.map((p) => h('li', h('b', name(p.path)), ' ', sentence(p.cause))))),
];

function transfersOf(total, remaining, arriving) {
  if (remaining <= 0) return [];
  const bar = (label, size, left) => h('div.transfer', label,
    h('progress', { max: size || 1, value: size - left }), h('span.amount', `${bytes(size - left)} of ${bytes(size)}`));
  return [
    bar(h('b', arriving?.files ? `Receiving ${count(arriving.files, 'file')}` : 'Receiving'), Math.max(total, remaining), remaining),
    arriving?.largest.map((file) => bar(name(file.path), file.size, file.remaining)),
  ];
}
