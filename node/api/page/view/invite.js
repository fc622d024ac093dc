// Making a ticket.

import { call } from '../lib/api.js';
import { fill, h, name } from '../lib/dom.js';
import { action, dialog, dismiss } from '../lib/feedback.js';
import { folderName } from '../lib/format.js';
import { icon } from '../lib/icons.js';

export const roles = {
  reader: { label: 'Reader', may: 'Gets every file, and its whole history.' },
  writer: { label: 'Writer', may: 'Also edits, moves and deletes.' },
  admin: { label: 'Admin', may: 'Also invites, and revokes anyone, you too.' },
};

const lifetimes = { '1 hour': 1, '1 day': 24, '7 days': 7 * 24, '30 days': 30 * 24 };
const nanosecondsAnHour = 3600e9;

export function invite(folder) {
  const lifetime = h('select', Object.keys(lifetimes).map((label) => h('option', { selected: label === '7 days' }, label)));
  const body = h('div.stack',
    h('div.options', { role: 'radiogroup', 'aria-label': 'Role' }, Object.entries(roles).map(([value, { label, may }]) =>
      h('label', h('input', { type: 'radio', name: 'role', value, checked: value === 'writer', autofocus: value === 'writer' }), h('span', h('b', label), h('span.aside', may))))),
    h('label.field', 'The ticket works once, within', lifetime),
    h('footer', dismiss('Cancel'), action('button.primary', {}, 'Make a ticket', async () => {
      const role = body.querySelector('[name=role]:checked').value;
      show(await call('invite', { dir: folder.path, role, lifetime_ns: lifetimes[lifetime.value] * nanosecondsAnHour }));
    })));
  dialog(['Invite a device to ', name(folderName(folder))], body);

  function show({ ticket, role, private: nearby = false }) {
    const copy = action('button.primary', {}, [icon('copy'), 'Copy the ticket'], async () => {
      await navigator.clipboard.writeText(ticket);
      fill(copy, icon('check'), 'Copied');
    });
    fill(body,
      h('p', `Whoever uses this first joins as ${role}, so send it privately. It is shown only now.`),
      h('pre.ticket', ticket),
      h('p', 'On their device: ', h('code', 'copse join TICKET DIRECTORY')),
      nearby && h('p.notice.warn', icon('warning'), h('span', 'It has only private addresses. To be reached from other networks, run Copse with ', h('code', '--announce'), ' or ', h('code', '--portmap'), '.')),
      h('footer', dismiss('Done'), copy));
    copy.focus();
  }
}
