// Measures the peer that its argument names, in the text or the tree group. It
// reads a job as JSON on standard input, and prints samples by row.
"use strict";
const assert = require("node:assert");
const diamond = require("diamond-types-node");
const { LoroDoc } = require("loro-crdt");
const Y = require("yjs");

const job = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const peer = process.argv[2];
const samples = {};

function record(row, value) {
  (samples[row] ??= []).push(value);
}

// WebAssembly documents are freed after each sample, so that the next one reuses
// their memory and does not pay for more.
const opened = [];
const own = (doc) => (opened.push(doc), doc);
const freeAll = () => opened.splice(0).forEach((doc) => doc?.free());

// measure times work on what setup returns. It first warms the compilers, which
// takes many runs of short work, and then samples for as long again.
function measure(row, setup, work, check) {
  if (!job.rows.includes(row)) return;
  const trial = () => {
    const input = setup();
    gc();
    const start = performance.now();
    const output = work(input);
    const took = performance.now() - start;
    check(output);
    freeAll();
    return took;
  };
  for (const sampling of [false, true]) {
    for (const end = performance.now() + job.millis; performance.now() < end; ) {
      const took = trial();
      if (sampling) record(row, took);
    }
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
  const open = editors[peer];
  const edit = () => replay(open).map((editor) => editor.text());
  const checkAll = (texts) => texts.forEach(check);
  for (const row of peer === "loro" ? ["text/apply", "text/apply-ids", "text/merge"] : ["text/apply"]) {
    measure(row, () => {}, edit, checkAll);
  }
  if (!job.rows.includes("text/size") && !job.rows.includes("text/load")) return;
  const history = replay(open)[0].history();
  record("text/size", history.length / 1000);
  measure("text/load", () => {}, () => {
    const editor = open(job.agents, history);
    const loaded = editor.text();
    editor.insert(0, "x");
    return loaded;
  }, check);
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

  measure("tree/move", grow, (doc) => read(move(doc, job.moves)), check);
  const doc = grow();
  const other = open(2, doc.export({ mode: "update" })), born = other.version();
  const late = move(other, [job.late]).export({ mode: "update", from: born });
  const history = move(doc, job.moves).export({ mode: "update" });
  measure("tree/import", () => {}, () => read(open(3, history)), check);
  measure("tree/late", () => {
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
