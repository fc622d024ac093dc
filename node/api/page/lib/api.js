// Calls on the daemon. door.go says why there is a pass and a key.

// An Outage is a failure of every call: 'gone' with no answer, 'locked' without the key.
export class Outage extends Error {
  constructor(kind) {
    super('the daemon did not take the request; run `copse web` again');
    this.kind = kind;
  }
}

async function post(name, secret, request, signal) {
  let response, body;
  try {
    response = await fetch(`/v1/${name}`, { method: 'POST', headers: { Authorization: `Bearer ${secret}` }, body: JSON.stringify(request), signal });
    body = await response.json();
  } catch (error) {
    throw signal?.aborted ? error : new Outage('gone');
  }
  if (response.status === 401) throw new Outage('locked');
  if (!response.ok) throw Object.assign(new Error(body.error), { kind: body.kind });
  return body;
}

// Storage is by origin, so no other port can read it.
export const call = (name, request = {}, signal = null) => post(name, localStorage.getItem('key'), request, signal);

// enter takes a pass out of the address, if there is one, and trades it for the key.
export async function enter() {
  const pass = location.hash.match(/^#pass=([\w.]*)/)?.[1];
  if (pass === undefined) return;
  history.replaceState(null, '', '/');
  try {
    localStorage.setItem('key', (await post('enter', pass, {})).key);
  } catch {
    // An earlier link may have let this browser in. If not, the next call says so.
  }
}
