// Putting a frozen or detached item in a directory, by a drag or otherwise.

import { call } from '../lib/api.js';
import { name } from '../lib/dom.js';
import { act } from '../lib/feedback.js';
import { base, folderName } from '../lib/format.js';

// The conflict in hand. It is kept here, and not in the drag's data, so that nothing from outside can be dropped.
let held = null;

export const dragged = () => held;

export function draggable(element, conflict, began) {
  element.draggable = true;
  element.ondragstart = (event) => {
    held = conflict;
    event.dataTransfer.clearData();
    event.dataTransfer.setData('application/x-copse-conflict', conflict.id);
    event.dataTransfer.effectAllowed = 'move';
    if (began) setTimeout(began); // A browser gives up a drag if the page changes as it starts.
  };
  element.ondragend = () => { held = null; };
}

export const isOurs = (event) => held !== null && event.dataTransfer.types.includes('application/x-copse-conflict');

// accepts says what the page can tell by itself. The daemon has the last word.
export const accepts = (conflict, dir) => dir !== '_detached' && !`${dir}/`.startsWith(`${conflict.path}/`);

export const place = (control, folder, conflict, dir) => act(control, async () => {
  await call('place', { dir: folder.path, id: conflict.id, into: dir });
  return ['Moved ', name(base(conflict.path)), ' to ', name(dir === '.' ? folderName(folder) : dir), '.'];
});
