// Line drawings on a grid of 20.

const paths = {
  directory: 'M2.5 5.5a1.5 1.5 0 0 1 1.5-1.5h3.5l2 2H16a1.5 1.5 0 0 1 1.5 1.5v7A1.5 1.5 0 0 1 16 16H4a1.5 1.5 0 0 1-1.5-1.5z',
  file: 'M11.5 2.5H6A1.5 1.5 0 0 0 4.5 4v12A1.5 1.5 0 0 0 6 17.5h8a1.5 1.5 0 0 0 1.5-1.5V6.5zM11.5 2.5v4h4',
  link: 'M8.5 11.5l3-3M9 6l1.5-1.5a3.5 3.5 0 0 1 5 5L14 11M11 14l-1.5 1.5a3.5 3.5 0 0 1-5-5L6 9',
  special: 'M10 3l7 7-7 7-7-7z',
  next: 'M8 5l5 5-5 5',
  back: 'M16 10H4M9 5l-5 5 5 5',
  down: 'M10 4v12M5 11l5 5 5-5',
  up: 'M10 16V4M5 9l5-5 5 5',
  grip: 'M7.5 5v.1M12.5 5v.1M7.5 10v.1M12.5 10v.1M7.5 15v.1M12.5 15v.1',
  versions: 'M3 4h5.5v12H3zM11.5 4H17v12h-5.5z',
  warning: 'M10 3l8 13.5H2zM10 8.5v3.5M10 14.2v.1',
  check: 'M4.5 10.5l3.5 3.5 7.5-8',
  cross: 'M5.5 5.5l9 9M14.5 5.5l-9 9',
  plus: 'M10 4v12M4 10h12',
  pause: 'M7 4.5v11M13 4.5v11',
  play: 'M6 4l10 6-10 6z',
  history: 'M3.3 8A7 7 0 1 1 3.5 12.5M3 3.5V8h4.5M10 6.5V10l2.5 2',
  trash: 'M3.5 5.5h13M8 5.5V3h4v2.5M5 5.5L6 17h8l1-11.5',
  device: 'M4 4.5h12V13H4zM2 16h16',
  server: 'M3 3.5h14V9H3zM3 11h14v5.5H3zM6 6.2v.1M6 13.7v.1',
  shield: 'M10 2.5l6.5 2.5v4.5c0 4-2.7 6.7-6.5 8-3.8-1.3-6.5-4-6.5-8V5zM7.3 10l2 2 3.5-4',
  lock: 'M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3',
  power: 'M10 2.5v7M6 5a6.5 6.5 0 1 0 8 0',
  copy: 'M7.5 7.5H17V17H7.5zM4.5 12.5H3V3h9.5v1.5',
};

export function icon(which) {
  const make = (tag) => document.createElementNS('http://www.w3.org/2000/svg', tag);
  const svg = make('svg');
  svg.setAttribute('class', `icon icon-${which}`);
  svg.setAttribute('viewBox', '0 0 20 20');
  svg.setAttribute('aria-hidden', 'true');
  svg.appendChild(make('path')).setAttribute('d', paths[which]);
  return svg;
}
