// The Members tab: who has which role, and the tickets that are still out.

import { call } from '../lib/api.js';
import { fill, h, name, part, sentence } from '../lib/dom.js';
import { act, action, failure, loading } from '../lib/feedback.js';
import { count, reach, shortID, when } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { poll } from '../lib/poll.js';
import { invite, roles } from './invite.js';
import { revoke } from './revoke.js';

function presence(member, link) {
  if (member.self) return 'This device';
  const seen = member.online ? ['Connected ', link && reach(link)] : member.last_seen ? ['Last seen ', when(member.last_seen)] : 'Never seen from here';
  return [seen, ' · ', member.behind > 0 ? `${count(member.behind, 'change')} behind` : 'up to date'];
}

export function members({ folder, signal, current }) {
  const dir = folder.path, isAdmin = folder.role === 'admin';
  const people = h('div.stack', loading('Asking the committee…')), notice = h('div.stack'), tickets = h('div.stack');

  function role(member) {
    if (!isAdmin || member.self) return h('span.role', roles[member.role].label);
    const select = h('select', { 'aria-label': `Role of ${member.name}`, 'data-key': `role-${member.id}` },
      Object.entries(roles).map(([value, { label }]) => h('option', { value, selected: value === member.role }, label)));
    // Arrow keys change a closed list in some browsers, so a role is not given until it is confirmed.
    const apply = h('button.primary', { hidden: true, 'data-key': `apply-${member.id}` }, 'Apply');
    select.onchange = () => { apply.hidden = select.value === member.role; };
    apply.onclick = () => act(apply, async () => {
      const now = await call('role', { dir, device: member.id, role: select.value });
      return [name(member.name), ` is now ${now.role}.`];
    });
    return [apply, select];
  }

  // Who is where changes often, and is drawn apart from the controls, which may be in use.
  const cells = new Map();
  const row = (member) => h('tr', { 'data-member': member.name },
    cells.set(member.id, h('td.wide')).get(member.id),
    h('td.end', role(member),
      isAdmin && !member.self && h('button.danger', { 'data-key': `revoke-${member.id}`, onclick: () => revoke(folder, member) }, 'Revoke…')));

  const drawTable = part(people, (list, error) => (error ? failure(error) : [
    h('div.subject', h('h2', count(list.length, 'member')),
      isAdmin ? h('button.primary', { 'data-key': 'invite', onclick: () => invite(folder) }, icon('plus'), 'Invite…') : h('span.aside', 'An admin can invite and revoke.')),
    h('div.card', h('table.list', h('tbody', list.map(row)))),
  ]));

  function show([{ members: list, stale }, links]) {
    fill(notice, stale && h('p.notice.warn', icon('warning'), h('span', h('b', 'This is the list as last seen. '), sentence(stale))));
    drawTable(list.map((m) => ({ id: m.id, name: m.name, role: m.role, self: m.self })));
    for (const member of list) {
      fill(cells.get(member.id), h('div.who', h(`span.dot.${member.online || member.self ? 'good' : 'idle'}`),
        h('div', h('div', h('b', name(member.name)), ' ', shortID(member.id)), h('div.aside', presence(member, links.find((link) => link.id === member.id))))));
    }
  }

  // Each reading is a certified one, which the committee has to order.
  poll({
    signal, every: 5000, show, fail: ({ message }) => drawTable([], { message }),
    load: async () => [await call('members', { dir }, signal), current().folder.links],
  });

  const ticket = ({ id, role: given, expires }) => h('tr', { 'data-ticket': given },
    h('td.wide', h('b', roles[given].label), ' ', shortID(id)), h('td.aside', 'Expires ', when(expires)),
    h('td.end', action('button', { 'data-key': id }, 'Cancel', async () => {
      await call('cancel-invitation', { dir, id });
      return 'The ticket no longer works.';
    })));

  if (isAdmin) {
    poll({
      signal, every: 5000, load: () => call('invitations', { dir }, signal), fail: () => fill(tickets),
      show: (open) => fill(tickets, open.length > 0 && [
        h('div.subject', h('h2', count(open.length, 'unused ticket'))), h('div.card', h('table.list', h('tbody', open.map(ticket))))]),
    });
  }
  return h('div.stack', notice, people, tickets);
}
