// Revoking a device, with what that will and will not do.

import { call } from '../lib/api.js';
import { fill, h, name, sentence } from '../lib/dom.js';
import { action, dialog, dismiss } from '../lib/feedback.js';
import { folderName } from '../lib/format.js';
import { icon } from '../lib/icons.js';

const will = [
  'Stop it from getting any change published after this.',
  'Stop it from publishing, whatever its clock says.',
  'Void the tickets that it made and nobody has used.',
];
const willNot = [
  'Take back the files and the history that it has.',
  'Undo the changes that it has published.',
  'Stop a member from passing it files some other way.',
];

const list = (title, which, items) => h('section', h('h3', title), h('ul', items.map((item) => h('li', icon(which), item))));

const names = (members) => members.map((m, i) => [i > 0 && ', ', name(m.name)]);

export function revoke(folder, member) {
  const request = { dir: folder.path, device: member.id };
  const cascade = h('input', { type: 'checkbox', name: 'cascade' }), others = h('div');
  const cancel = dismiss('Cancel');
  const element = dialog(['Revoke ', name(member.name), ' in ', name(folderName(folder)), '?'], h('div.stack',
    h('div.outcomes', list('This will', 'check', will), list('This will not', 'cross', willNot)),
    others,
    h('p.aside', 'If it is lost or stolen, ', h('code', `copse revoke ${member.id.slice(0, 12)} --all-folders --cascade`), ' ends its other rights too.'),
    h('footer', cancel, action('button.primary.danger', {}, 'Revoke', async () => {
      const { revoked } = await call('revoke', { ...request, cascade: cascade.checked });
      element.close();
      return ['Revoked ', names(revoked), '.'];
    }))));
  cancel.focus();

  call('revoke', { ...request, cascade: true, dry_run: true }).then(({ revoked }) => {
    const admitted = revoked.filter((m) => m.id !== member.id);
    fill(others, admitted.length > 0 && h('label.field', cascade, h('span', 'Also revoke those that it let in, who otherwise stay: ', names(admitted))));
  }, (error) => fill(others, h('p.aside', 'Whom it let in is not known. ', sentence(error.message))));
}
