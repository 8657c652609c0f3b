// The model's own integer arithmetic, for the pixels of the crop.
const data = JSON.parse(document.getElementById("arithmetic").textContent);

// The planes lie end to end, deflated, each as the steps from one value to the next.
const packed = Uint8Array.from(atob(data.steps), (letter) => letter.charCodeAt(0));
const inflated = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
const steps = new Int8Array(await new Response(inflated).arrayBuffer());
let unpacked = 0;
for (const plane of data.planes) {
  const values = steps.subarray(unpacked, (unpacked += plane.area[2] * plane.area[3]));
  for (let at = 1; at < values.length; at++) values[at] += values[at - 1];
  plane.values = values;
}

function mirror(index, size) {
  const folded = ((index % (2 * size)) + 2 * size) % (2 * size);
  return Math.min(folded, 2 * size - 1 - folded);
}

function readTap([index, down, across], weight, [row, column]) {
  const plane = data.planes[index];
  const [top, left, , columns] = plane.area;
  const place = [mirror(row + down, data.shape[0]), mirror(column + across, data.shape[1])];
  const value = plane.values[(place[0] - top) * columns + place[1] - left];
  return { plane, offset: [down, across], place, value, weight, adds: value * weight };
}

function walk(stage, link, pixel) {
  const path = [];
  while (link >= 0) {
    const [children, bias, inputs, weights] = stage.nodes[link];
    const taps = weights
      .flatMap((weight, at) => (weight ? [readTap(stage.taps[inputs[at]], weight, pixel)] : []))
      .sort((one, other) => Math.abs(other.adds) - Math.abs(one.adds));
    const sum = taps.reduce((total, tap) => total + tap.adds, bias);
    path.push({ node: link, taps, bias, sum });
    link = children[sum > 0 ? 1 : 0];
  }
  return { path, leaf: ~link, values: stage.leaves[~link] };
}

// One stage's verdict on a pixel. A tree's lead is its vote for the best class over the second.
function decide(stage, pixel) {
  const trees = stage.roots.map((root) => walk(stage, root, pixel));
  const scores = stage.offsets.map((offset, label) =>
    trees.reduce((total, tree) => total + tree.values[label], offset),
  );
  const ranking = [...scores.keys()].sort((one, other) => scores[other] - scores[one]);
  const lead = (values) => values[ranking[0]] - values[ranking[1]];
  const odds = scores.map((score) => Math.exp((score - scores[ranking[0]]) / data.nat));
  const total = odds.reduce((one, other) => one + other);
  return {
    trees: trees.map((tree) => ({ ...tree, lead: lead(tree.values) })),
    ranking,
    lead: lead(scores),
    offset: lead(stage.offsets),
    chances: odds.map((each) => each / total),
  };
}

// Every stage's verdict, up to the first that is sure.
function verdictsOn(pixel) {
  const verdicts = [];
  for (const stage of data.stages) {
    verdicts.push(decide(stage, pixel));
    if (data.sure && verdicts.at(-1).lead >= data.sure) break;
  }
  return verdicts;
}
