// The kinds of conflict, in a user's words.

export const kinds = {
  move: { label: 'Frozen', misplaced: true, story: 'Devices moved it to different places at once, so it stays where they last agreed.' },
  cycle: { label: 'Detached', misplaced: true, story: 'Devices moved directories into each other at once. They wait under _detached, whole. Placing one brings back the others, inside it.' },
  text: { label: 'Text', story: 'Devices changed the same passage. Their other edits are merged where they can be, so the choice decides only what is marked.' },
  content: { label: 'Content', story: 'Devices changed a file that cannot be merged. Each version is on disk until you choose.' },
  name: { label: 'Name', story: 'Devices made different things under one name. Each is on disk until you choose.' },
  delete: { label: 'Deleted', story: 'One device deleted it while another changed it, so it has been kept.' },
};
