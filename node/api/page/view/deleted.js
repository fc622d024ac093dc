// The Deleted tab.

import { fill, h } from '../lib/dom.js';
import { empty, failure, loading } from '../lib/feedback.js';
import { poll } from '../lib/poll.js';
import { eventTable, readLog } from './events.js';

export function deleted({ folder, signal }) {
  const element = h('div.stack', loading('Looking for deleted files…'));
  poll({
    signal, load: () => readLog(folder.path, true, signal), fail: (error) => fill(element, failure(error)),
    show: (events) => fill(element, events.length > 0 ? eventTable(folder, events)
      : empty('trash', 'Nothing has been deleted', h('p', 'What any member deletes is listed here, and can be brought back.'))),
  });
  return element;
}
