// A file's history, with what each version changed, and the way back to it.

import { call } from '../lib/api.js';
import { fill, h, name } from '../lib/dom.js';
import { empty, failure, loading } from '../lib/feedback.js';
import { bytes, number, when } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { diff } from './diff.js';
import { actions, eventTable, maxEvents, readLog, restore } from './events.js';
import { subjectHeading } from './subject.js';

const modes = {
  made: { label: 'What changed', headings: ['Before', 'This version'], same: 'The text did not change.' },
  restoring: { label: 'Beside the file now', headings: ['Now', 'This version'], same: 'The file has this text now.' },
};

export function history({ folder, subject: path, signal }) {
  const body = h('div.history', loading('Reading the history…'));
  const list = h('ol.card.versions', { 'aria-label': 'Versions' }), detail = h('div.card.version');
  let log, chosen, mode = 'made';

  function drawList() {
    fill(list, log.map((event) => h('li', h('button', { 'data-key': event.version, 'aria-current': event === chosen && 'true', onclick: () => choose(event) },
      h('span', h('b', actions[event.action]), ' by ', name(event.device)),
      h('span.aside', when(event.time), ` · ${event.lost ? 'no device has it' : bytes(event.size)}`)))),
    log.length === maxEvents && h('li.aside', `The newest ${number(maxEvents)}. copse log lists all.`));
  }

  // A move or a deletion changed no text, so its own is shown beside the present one.
  function drawDetail(event, differences) {
    const offered = ['move', 'delete'].includes(event.action) ? ['restoring'] : Object.keys(modes);
    const shown = offered.includes(mode) ? mode : offered[0], comparison = differences[shown];
    const isCurrent = differences.restoring?.hunks.length === 0 && event.action !== 'delete';
    const pick = (which) => { mode = which; drawDetail(event, differences); };
    fill(detail,
      h('div.toolbar',
        h('div.segments', offered.map((which) => h('button', { 'data-key': which, 'aria-pressed': String(which === shown), onclick: () => pick(which) }, modes[which].label))),
        isCurrent ? h('span.aside', 'Same as the file now') : restore(folder, path, event, 'button.primary', 'Restore this version')),
      event.path !== path && h('p.note', 'It was then called ', name(event.path), '.'),
      comparison ? diff(comparison, modes[shown].headings, modes[shown])
        : h('p.note', event.lost ? 'No reachable device has this version. It may come back with one that is offline.' : 'Only text can be compared.'));
  }

  async function choose(event) {
    chosen = event;
    drawList();
    fill(detail, loading('Comparing…'));
    try {
      const differences = await call('diff', { path: `${folder.path}/${path}`, version: event.version }, signal);
      if (chosen === event) drawDetail(event, differences);
    } catch (error) {
      if (chosen === event) fill(detail, failure(error));
    }
  }

  function show(events) {
    log = events;
    if (log.length === 0) return fill(body, never());
    if (log.some((event) => event.path.startsWith(`${path}/`))) return fill(body, eventTable(folder, log));
    fill(body, list, detail);
    return choose(log[0]);
  }

  poll({ signal, load: () => readLog(`${folder.path}/${path}`, false, signal), show, fail: (error) => fill(body, error.kind === 'no-history' ? never() : failure(error)) });
  return h('div.stack', subjectHeading(folder, path), body);
}

const never = () => empty('history', 'No history', h('p', 'This file has not been shared. It is new, ignored, or on a device that may only read.'));
