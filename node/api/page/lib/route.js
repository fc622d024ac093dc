// Where the page is: #SPACE/VIEW/SUBJECT, with the start of the space's id.

const short = (folder) => folder.space.slice(0, 12);

export const href = (folder, view = 'files', subject = '') => `#${short(folder)}/${view}/${encodeURIComponent(subject)}`;

export function go(...place) {
  location.hash = href(...place);
}

// route reads the address. What names nothing is the first folder's files.
export function route(folders) {
  const [space, view, subject = ''] = location.hash.slice(1).split('/');
  const folder = folders.find((f) => short(f) === space);
  try {
    if (folder) return { folder, view, subject: decodeURIComponent(subject) };
  } catch {
    // The address was cut short.
  }
  return { folder: folders[0], view: 'files', subject: '' };
}
