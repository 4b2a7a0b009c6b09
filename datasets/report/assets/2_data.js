// Opens the compressed blocks at the end of the file, each at most once.

const opened = new Map();

function once(key, make) {
  if (!opened.has(key)) opened.set(key, make());
  return opened.get(key);
}

function unpack(block) {
  const text = atob(block.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function rowsOf(name) {
  return once(name, async () => {
    const blocks = document.querySelectorAll(`script[data-list="${name}"]`);
    const rows = [];
    for (const columns of await Promise.all([...blocks].map(unpack))) {
      const names = Object.keys(columns);
      for (let at = 0; at < columns[names[0]].length; at++) {
        const row = {};
        for (const column of names) row[column] = columns[column][at];
        rows.push(row);
      }
    }
    return rows;
  });
}

function placesOf(kind) {
  return once(`places of ${kind}`, () => {
    const places = new Map();
    for (const block of document.querySelectorAll(`script[data-details="${kind}"]`)) {
      JSON.parse(block.dataset.ids).forEach((id, at) => places.set(id, { block, at }));
    }
    return places;
  });
}

async function detailsOf(kind, id) {
  const place = placesOf(kind).get(id);
  return place && (await once(place.block, () => unpack(place.block)))[place.at];
}
