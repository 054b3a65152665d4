// Unpacks what packing.py has packed.

async function unpacked(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Only the names are unpacked at once. `get` unpacks the block of the entry that it is asked for.
async function openShelf({ names, blocks }) {
  const namesByBlock = await unpacked(names), blockOf = new Map(), opened = [];
  namesByBlock.forEach((own, block) => own.forEach((name) => blockOf.set(name, block)));
  return {
    names: () => [...blockOf.keys()],
    has: (name) => blockOf.has(name),
    size: blockOf.size,
    async get(name) {
      const block = blockOf.get(name);
      opened[block] ??= unpacked(blocks[block]);
      return (await opened[block])[namesByBlock[block].lastIndexOf(name)];
    },
  };
}
