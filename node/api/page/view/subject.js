// The heading of a view that is about one path.

import { h, name } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { href } from '../lib/route.js';

export const subjectHeading = (folder, path, ...more) => h('div.subject',
  h('a.button.quiet', { href: href(folder), 'aria-label': 'Back to the files', 'data-key': 'back' }, icon('back')), h('h2', name(path)), more);
