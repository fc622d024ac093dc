// Keeping things current by asking again. A hidden tab asks nothing.

const bell = new EventTarget();
let rings = 0;

// refresh makes every poll ask now.
export function refresh() {
  rings++;
  bell.dispatchEvent(new Event('ring'));
}

document.addEventListener('visibilitychange', () => document.hidden || refresh());

function rest(ms, signal) {
  return new Promise((resolve) => {
    const timer = Number.isFinite(ms) && setTimeout(wake, ms);
    function wake() {
      clearTimeout(timer);
      bell.removeEventListener('ring', wake);
      signal?.removeEventListener('abort', wake);
      resolve();
    }
    bell.addEventListener('ring', wake);
    signal?.addEventListener('abort', wake);
  });
}

// poll calls load until signal ends, and show or fail whenever the outcome is a new one.
// A slow answer is asked for less often.
export async function poll({ signal, every = Infinity, load, show, fail }) {
  for (let last; !signal?.aborted;) {
    const began = performance.now(), rung = rings;
    const [result, error] = await load().then((r) => [r], (e) => [null, e]);
    if (signal?.aborted) return;
    const outcome = JSON.stringify([result, error?.kind, error?.message]);
    if (outcome !== last) error ? fail?.(error) : show?.(result);
    last = outcome;
    if (rung === rings) await rest(Math.max(every, Math.min(4 * (performance.now() - began), 10_000)), signal);
    if (document.hidden) await rest(Infinity, signal);
  }
}
