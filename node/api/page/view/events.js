// Entries of a folder's log.

import { call } from '../lib/api.js';
import { h, name } from '../lib/dom.js';
import { action } from '../lib/feedback.js';
import { number, when } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { href } from '../lib/route.js';
import { canWrite } from './state.js';

export const maxEvents = 500;

export const actions = { create: 'Created', edit: 'Edited', move: 'Moved', delete: 'Deleted', resolve: 'Settled', restore: 'Restored' };

// Reading a log asks the peers which versions they hold, so it is not polled by the clock.
export const readLog = (path, deleted, signal) => call('log', { path, deleted, limit: maxEvents }, signal);

export const restore = (folder, path, event, selector, label) => canWrite(folder) && !event.lost &&
  action(selector, { 'data-restore': event.version }, [icon('history'), label], async () => {
    const { restored } = await call('restore', { path: `${folder.path}/${path}`, version: event.version });
    return [name(path), restored > 0 ? ' is restored, as a new change.' : ' is already so.'];
  });

export const eventTable = (folder, events) => h('div.card', h('table.list', h('tbody',
  events.map((event) => h('tr',
    h('td.wide', h('a', { href: href(folder, 'history', event.path) }, name(event.path))),
    h('td.aside', `${actions[event.action]} by `, name(event.device), ' · ', when(event.time)),
    h('td.end', event.lost ? h('span.aside', 'No device has it') : event.action === 'delete' && restore(folder, event.path, event, 'button', 'Restore')))),
  events.length === maxEvents && h('tr', h('td.aside', { colspan: 3 }, `The newest ${number(maxEvents)}. `, h('code', 'copse log'), ' lists all.')))));
