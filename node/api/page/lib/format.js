// Numbers, times and paths, for people.

import { h } from './dom.js';

export const number = (n) => n.toLocaleString();

export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export function bytes(n) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1000;
  return `${n.toFixed(unit > 0 && n < 9.95 ? 1 : 0)} ${units[unit]}`;
}

export function duration(ns) {
  const ms = Math.abs(ns) / 1e6;
  if (ms < 1) return 'under 1 ms';
  return ms < 1000 ? `${ms.toFixed(0)} ms` : `${number(Math.round(ms / 100) / 10)} s`;
}

const clock = new Intl.DateTimeFormat([], { timeStyle: 'short' });
const day = new Intl.DateTimeFormat([], { dateStyle: 'medium' });
const full = new Intl.DateTimeFormat([], { dateStyle: 'full', timeStyle: 'medium' });

// when is a time that stays true without being drawn again, at least until midnight.
export function when(text) {
  const time = new Date(text), date = day.format(time);
  return h('time', { datetime: text, title: full.format(time) }, date === day.format(new Date()) ? clock.format(time) : date);
}

export const shortID = (id) => h('code.id', { title: id }, id.slice(0, 12));

// reach says how a member or a replica's host is reached.
export const reach = (link) => h('span', { title: link.address },
  link.via === 'relay' ? ['through the relay ', shortID(link.relay)] : ['directly', link.transport && ` by ${link.transport.toUpperCase()}`]);

export const base = (path) => path.slice(path.lastIndexOf('/') + 1);

export const parent = (path) => (path.includes('/') ? path.slice(0, path.lastIndexOf('/')) : '.');

export const join = (dir, path) => (dir === '.' ? path : `${dir}/${path}`);

// A folder's own path is the system's, which may have backslashes.
export const folderName = (folder) => folder.path.split(/^[A-Za-z]:|^\\\\/.test(folder.path) ? '\\' : '/').pop() || folder.path;
