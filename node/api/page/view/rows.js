// The part of a folder's outline that the page holds. Row 0 is the folder itself.

import { call } from '../lib/api.js';

// The daemon gives up to 500 rows at once, of up to 1024 open directories.
const span = 240, margin = 40, maxOpen = 1024;

export class Rows {
  total = 1;
  #offset = 0;
  #rows = [];
  #turn = Promise.resolve();

  constructor(request, open, signal) {
    Object.assign(this, { request, open, signal });
  }

  at(index) {
    return index === 0 ? { path: '.', kind: 'directory' } : this.#rows[index - 1 - this.#offset];
  }

  indexOf(path) {
    const i = this.#rows.findIndex((row) => row.path === path);
    return path === '.' ? 0 : i < 0 ? -1 : i + 1 + this.#offset;
  }

  // covers reports whether the rows around a range are held.
  covers(first, last) {
    return [Math.max(first - margin / 2, 1), Math.min(last + margin / 2, this.total - 1)].every((index) => this.total === 1 || this.at(index));
  }

  // load reads the rows from first() on, or around the one that is sought, whose index it gives.
  // Loads take turns, so that an old answer never replaces a newer.
  load(first, seek = '') {
    const loaded = this.#turn.then(async () => {
      for (const oldest of this.open) if (this.open.size > maxOpen) this.open.delete(oldest);
      const tree = await call('tree', { ...this.request, open: [...this.open], offset: Math.max(first() - margin, 0), count: span, seek }, this.signal);
      this.total = tree.total + 1;
      this.#offset = tree.offset;
      this.#rows = tree.rows;
      return tree.found < 0 ? -1 : tree.found + 1;
    });
    this.#turn = loaded.catch(() => {});
    return loaded;
  }
}
