// Measures the peers of the text and tree groups. It reads a job as JSON on
// standard input, and prints samples by row and then by peer.
"use strict";
const assert = require("node:assert");
const diamond = require("diamond-types-node");
const { LoroDoc } = require("loro-crdt");
const Y = require("yjs");

const job = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const samples = {};

function record(row, peer, value) {
  ((samples[row] ??= {})[peer] ??= []).push(value);
}

// WebAssembly documents are freed after each sample, so that the next one reuses
// their memory and does not pay for more.
const opened = [];
const own = (doc) => (opened.push(doc), doc);
const freeAll = () => opened.splice(0).forEach((doc) => doc?.free());

// measure times work on what setup returns, after a run that warms the compiler.
function measure(row, peer, setup, work, check) {
  if (!job.rows.includes(row)) return;
  for (let i = -1; i < job.repeats; i++) {
    const input = setup();
    gc();
    const start = performance.now();
    const output = work(input);
    if (i >= 0) record(row, peer, performance.now() - start);
    check(output);
    freeAll();
  }
}

// Each editor keeps its whole history, deleted text included, as Copse does.
const editors = {
  "diamond-types": (agent, history) => {
    const doc = own(history ? diamond.Doc.fromBytes(history, `a${agent}`) : new diamond.Doc(`a${agent}`));
    let sent = doc.getLocalVersion();
    return {
      insert: (at, text) => doc.ins(at, text),
      remove: (at, n) => doc.del(at, n),
      text: () => doc.get(),
      history: () => doc.toBytes(),
      take() {
        const patch = doc.getPatchSince(sent);
        sent = doc.getLocalVersion();
        return patch;
      },
      merge: (patch) => doc.mergeBytes(patch),
    };
  },
  loro: (agent, history) => {
    const doc = own(new LoroDoc());
    doc.setPeerId(agent + 1);
    if (history) doc.import(history);
    const text = own(doc.getText("t"));
    let sent = 0;
    return {
      insert: (at, s) => text.insert(at, s),
      remove: (at, n) => text.delete(at, n),
      text: () => (doc.commit(), text.toString()),
      history: () => doc.export({ mode: "update" }),
      take() {
        doc.commit();
        const peer = doc.peerIdStr, counter = sent;
        sent = own(doc.version()).get(peer);
        return doc.export({ mode: "updates-in-range", spans: [{ id: { peer, counter }, len: sent - counter }] });
      },
      merge: (update) => doc.import(update),
    };
  },
  yjs: (agent, history) => {
    const doc = new Y.Doc({ gc: false });
    doc.clientID = agent + 1;
    if (history) Y.applyUpdateV2(doc, history);
    const text = doc.getText("t");
    return {
      insert: (at, s) => text.insert(at, s),
      remove: (at, n) => text.delete(at, n),
      text: () => text.toString(),
      history: () => Y.encodeStateAsUpdateV2(doc),
      take: () => Y.encodeStateAsUpdate(doc),
      merge: (update) => Y.applyUpdate(doc, update),
    };
  },
};

// replay returns an editor for each agent, after all the turns.
function replay(open) {
  const agents = Array.from({ length: job.agents }, (_, agent) => open(agent));
  const packs = [];
  for (const { agent, merges, patches } of job.turns) {
    const editor = agents[agent];
    for (const turn of merges ?? []) editor.merge(packs[turn]);
    for (const { at, deleted, inserted } of patches ?? []) {
      if (deleted > 0) editor.remove(at, deleted);
      if (inserted !== "") editor.insert(at, inserted);
    }
    packs.push(job.agents > 1 && patches ? editor.take() : null);
  }
  return agents;
}

function text() {
  const check = (got) => assert.ok(got === job.text, "the peer ended with the wrong text");
  for (const [peer, open] of Object.entries(editors)) {
    const edit = () => replay(open).map((editor) => editor.text());
    const checkAll = (texts) => texts.forEach(check);
    measure("text/apply", peer, () => {}, edit, checkAll);
    if (peer === "loro") {
      measure("text/apply-ids", peer, () => {}, edit, checkAll);
      measure("text/merge", peer, () => {}, edit, checkAll);
    }
    if (!job.rows.includes("text/size") && !job.rows.includes("text/load")) continue;
    const history = replay(open)[0].history();
    record("text/size", peer, history.length / 1000);
    measure("text/load", peer, () => {}, () => {
      const editor = open(job.agents, history);
      const loaded = editor.text();
      editor.insert(0, "x");
      return loaded;
    }, check);
  }
}

function tree() {
  const open = (peer, history) => {
    const doc = own(new LoroDoc());
    doc.setPeerId(peer);
    if (history) doc.import(history);
    return doc;
  };
  const ids = [];
  const grow = () => {
    const doc = open(1), nodes = own(doc.getTree("t"));
    job.births.forEach((parent, i) => (ids[i] = nodes.createNode(ids[parent]).id));
    doc.commit();
    return doc;
  };
  const move = (doc, moves) => {
    const nodes = own(doc.getTree("t"));
    for (const [node, parent] of moves) nodes.move(ids[node], ids[parent]);
    doc.commit();
    return doc;
  };
  const parentOf = (nodes, id) => own(nodes.getNodeByID(id)).parent();
  const read = (doc) => {
    const nodes = own(doc.getTree("t"));
    return ids.map((id) => own(parentOf(nodes, id))?.id);
  };
  const check = (parents) => assert.ok(parents.every((id, i) => id === ids[job.parents[i]]), "the peer ended with the wrong tree");

  measure("tree/move", "loro", grow, (doc) => read(move(doc, job.moves)), check);
  const doc = grow();
  const other = open(2, doc.export({ mode: "update" })), born = other.version();
  const late = move(other, [job.late]).export({ mode: "update", from: born });
  const history = move(doc, job.moves).export({ mode: "update" });
  measure("tree/import", "loro", () => {}, () => read(open(3, history)), check);
  measure("tree/late", "loro", () => {
    const doc = open(3, history);
    read(doc);
    return doc;
  }, (doc) => {
    doc.import(late);
    own(parentOf(own(doc.getTree("t")), ids[job.late[0]]));
    return doc;
  }, (doc) => assert.equal(doc.version().get("2"), 1));
}

({ text, tree })[job.group]();
console.log(JSON.stringify(samples));
