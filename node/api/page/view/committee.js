// The Committee tab: the four replicas that decide who may read and write.

import { call } from '../lib/api.js';
import { fill, h, name, sentence } from '../lib/dom.js';
import { failure, loading, pill } from '../lib/feedback.js';
import { count, duration, number, reach, shortID } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { poll } from '../lib/poll.js';

const quorum = 3;

// A replica words its own state, so one that is not here is shown as it came.
const replicaStates = new Map([
  ['voting', ['good', 'Voting']], ['catching-up', ['busy', 'Catching up']], ['no-clock', ['bad', 'No clock']],
  ['retired', ['idle', 'Retired']], ['halted', ['bad', 'Halted']], ['stopped', ['bad', 'Stopped']],
]);

function verdict(survey, self) {
  const banner = (tone, which, title, ...text) => h(`div.verdict.${tone}`, icon(which), h('div', h('h2', title), h('p', text)));
  const remedy = [h('code', 'copse committee replace'), ' hands the network to four separate operators.'];
  if (survey.host) {
    return banner('warn', 'warning', 'One failure domain', 'All four replicas run on ', survey.host === self ? 'this device' : ['device ', shortID(survey.host)],
      '. Nothing syncs while it is off, and whoever controls it controls the network. ', remedy);
  }
  if (survey.failure_domains < survey.replicas.length) {
    return banner('warn', 'warning', survey.failure_domains === 1 ? 'One failure domain' : `At most ${survey.failure_domains} failure domains`,
      'Several replicas are at one address. If that is one machine, its failure stops the network, and whoever controls it holds more than the one replica that may lie. ', remedy);
  }
  return banner('good', 'shield', 'Four separate replicas', 'Each is at an address of its own, and any one may fail or lie. That holds only if they share no operator, power or host, which this device cannot see.');
}

function clock(replica) {
  if (replica.ahead_ns === null) return 'Not healthy';
  // Half the round trip is how well the two clocks can be compared, and a replica reads its own to the millisecond.
  const beyond = Math.abs(replica.ahead_ns) > replica.round_trip_ns / 2 + 2e6;
  return beyond ? `${duration(replica.ahead_ns)} ${replica.ahead_ns > 0 ? 'ahead of' : 'behind'} this device` : 'Agrees with this device';
}

function card(replica, link) {
  const [tone, label] = replica.silent ? ['bad', 'No answer'] : replicaStates.get(replica.state) ?? ['warn', replica.state];
  const fact = (term, ...value) => [h('dt', term), h('dd', value)];
  return h('section.card.replica',
    h('header', icon('server'), shortID(replica.key), pill(tone, label)),
    h('dl',
      replica.machine && fact('At', name(replica.machine)),
      link && link.via !== 'none' && !replica.silent && fact('Reached', reach(link)),
      replica.silent ? fact('Cause', sentence(replica.silent)) : [
        fact('Answered in', duration(replica.round_trip_ns)),
        fact('Height', number(replica.height)),
        fact('Epoch', number(replica.epoch)),
        fact('Clock', clock(replica), h('span.aside', replica.clock)),
        fact('Evidence', replica.evidence > 0 ? pill('bad', count(replica.evidence, 'proof')) : 'None'),
      ]));
}

export function committee({ folder, signal, current }) {
  const element = h('div.stack', loading('Asking each replica…'));

  function show(survey) {
    const voting = survey.replicas.filter((r) => r.state === 'voting').length, accused = survey.replicas.some((r) => r.evidence > 0);
    const figure = (value, label) => h('div', h('b', value), h('span.aside', label));
    fill(element,
      verdict(survey, current().status.device.id),
      accused && h('p.notice.bad', icon('warning'), h('span', 'A replica says that it holds proof of misbehaviour. Its operator gets that from ', h('code', 'copse replica status'), '.')),
      h('div.card.figures',
        figure(`${voting} of ${survey.replicas.length}`, voting >= quorum ? `voting; ${quorum} are needed` : `voting, and syncing needs ${quorum}`),
        figure(number(survey.height), 'certified height'), figure(number(survey.epoch), 'epoch'), figure(shortID(survey.id), 'network')),
      h('div.replicas', survey.replicas.map((r) => card(r, survey.ingresses.find((link) => link.id === (survey.host ?? r.key))))),
      h('p.aside', 'The network’s height and epoch are certified by three signatures. What each card says is that replica’s own word.'));
  }

  poll({ signal, every: 3000, load: () => call('survey', { dir: folder.path }, signal), show, fail: (error) => fill(element, failure(error)) });
  return element;
}
