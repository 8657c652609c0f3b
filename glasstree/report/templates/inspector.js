// The three columns: the pixel, its path, and one node's taps. Names only ever become text nodes.
const [cropTop, cropLeft, cropRows, cropColumns] = data.crop;
const MOST_CLASSES = 6;
// The stage that is shown is the one wished for, or the last that scores the pixel.
const chosen = { pixel: data.start, wish: data.stages.length - 1, tree: null, step: 0, layer: 0 };

const part = (id) => document.getElementById(id);
const signed = (number) => (number < 0 ? "−" : "+") + Math.abs(number).toLocaleString("en");
const percent = (chance) =>
  chance > 0.999 ? ">99.9%" : chance < 0.001 ? "<0.1%" : `${(100 * chance).toFixed(1)}%`;
const nameOf = (label) => data.classes[label][0];
const fillOf = (label) => data.classes[label][1];
const inFile = (pixel) => pixel.map((at, axis) => Math.floor(((at + 0.5) * data.native[axis]) / data.shape[axis]));

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function choice(pressed, change, properties, ...children) {
  const button = make("button", { ...properties, onclick: () => choose(change) }, ...children);
  button.setAttribute("aria-pressed", pressed);
  return button;
}

const bar = (start, length, fill) =>
  make("span", {}, make("i", { className: "bar", style: `margin-left:${start}%;width:${length}%;background:${fill}` }));

function inCrop([row, column]) {
  const clamp = (at, first, count) => Math.min(Math.max(at, first), first + count - 1);
  return [clamp(row, cropTop, cropRows), clamp(column, cropLeft, cropColumns)];
}

function follow({ place }) {
  const pixel = inCrop(place);
  const outside = `That tap lies outside the crop, so this is the nearest pixel inside. For the tap's own, use --pixel ${inFile(place)}.`;
  choose({ pixel, wish: chosen.stage - 1, tree: null, step: 0 }, `${pixel}` === `${place}` ? "" : outside);
}

function choose(change, notice = "") {
  Object.assign(chosen, change);
  const verdicts = verdictsOn(chosen.pixel);
  chosen.stage = Math.min(chosen.wish, verdicts.length - 1);
  if (verdicts.length < data.stages.length)
    notice += ` Stage ${verdicts.length} is sure, with a lead of ${data.sure} or more, so later stages leave this pixel as it is.`;
  Object.assign(part("notice"), { textContent: notice.trim(), hidden: !notice });
  const verdict = verdicts[chosen.stage];
  const leads = verdict.trees.map((tree) => tree.lead);
  chosen.tree ??= leads.indexOf(Math.max(...leads));
  showPixel(verdicts.at(-1));
  if (data.stages.length > 1) showStages(verdicts);
  if (leads.length > 1) showVotes(verdict);
  else for (const id of ["tally", "votes"]) part(id).replaceChildren();
  showPath(verdict.trees[chosen.tree], verdict);
  showTaps(verdict.trees[chosen.tree].path[chosen.step]);
}

function showPixel({ ranking, chances }) {
  const [row, column] = inFile(chosen.pixel);
  const tabs = data.layers.map(([title], layer) => choice(layer === chosen.layer, { layer }, {}, title));
  part("layers").replaceChildren(...tabs);
  part("view").firstChild.src = data.layers[chosen.layer][1];
  part("mark").style.top = `${(100 * (chosen.pixel[0] - cropTop + 0.5)) / cropRows}%`;
  part("mark").style.left = `${(100 * (chosen.pixel[1] - cropLeft + 0.5)) / cropColumns}%`;
  part("verdict").replaceChildren(`Row ${row}, column ${column} is `, make("b", {}, nameOf(ranking[0])));
  const cells = ranking.slice(0, MOST_CLASSES).flatMap((label) => [
    make("span", {}, nameOf(label)),
    bar(0, 100 * chances[label], fillOf(label)),
    make("span", {}, percent(chances[label])),
  ]);
  part("classes").replaceChildren(...cells);
}

function showStages(verdicts) {
  const tabs = verdicts.map(({ ranking: [label], chances }, stage) => {
    const title = `Stage ${stage + 1}: ${nameOf(label)}, ${percent(chances[label])}`;
    const looks = { title, style: `--fill:${fillOf(label)}` };
    const words = stage === chosen.stage ? `Stage ${stage + 1}` : stage + 1;
    return choice(stage === chosen.stage, { wish: stage, tree: null, step: 0 }, looks, words);
  });
  part("stages").replaceChildren(...tabs);
}

function showVotes({ trees, ranking: [best, second], lead, offset }) {
  const largest = Math.max(1, Math.abs(offset), ...trees.map((tree) => Math.abs(tree.lead)));
  const cells = (name, amount) => {
    const length = (50 * Math.abs(amount)) / largest;
    const shown = amount > 0 ? bar(50, length, fillOf(best)) : bar(50 - length, length, fillOf(second));
    return [make("span", {}, name), shown, make("span", {}, signed(amount))];
  };
  const looks = { className: "vote" };
  part("tally").replaceChildren(make("b", {}, nameOf(best)), ` leads ${nameOf(second)} by ${lead}, the sum of:`);
  part("votes").replaceChildren(
    ...trees.map(({ lead }, tree) => choice(tree === chosen.tree, { tree, step: 0 }, looks, ...cells(`Tree ${tree + 1}`, lead))),
    make("div", looks, ...cells("Offset", offset)),
  );
}

function showPath({ path, leaf, lead }, { trees, ranking: [best, second] }) {
  const nodes = path.map(({ node, sum, taps }, step) => {
    const pushes = new Map();
    for (const { plane, adds } of taps) pushes.set(plane.name, (pushes.get(plane.name) ?? 0) + (sum > 0 ? adds : -adds));
    const [name, push] = [...pushes].sort((one, other) => other[1] - one[1])[0] ?? [];
    return choice(
      step === chosen.step,
      { step },
      { style: `--fill:${hue(sum)}` },
      make("b", {}, `Node ${node + 1}`),
      make("span", {}, `${signed(sum)}: ${sum > 0 ? "right" : "left"}`),
      make("small", {}, push > 0 ? `most from ${name}` : "by its bias"),
    );
  });
  const label = trees.length > 1 && lead < 0 ? second : best;
  const says = trees.length > 1 ? `${Math.abs(lead)} for ${nameOf(label)}` : nameOf(label);
  const end = make("div", { style: `--fill:${fillOf(label)}` }, make("b", {}, `Leaf ${leaf + 1}`), make("small", {}, says));
  part("path").replaceChildren(...nodes, end);
}

function showTaps(step) {
  part("ledger").hidden = !step;
  part("node").textContent = step ? `The taps of node ${step.node + 1}` : "This tree is one leaf";
  const { taps = [], bias = 0, sum = 0 } = step ?? {};
  const largest = Math.max(1, ...taps.map((tap) => Math.abs(tap.adds)));
  const rows = taps.map((tap) => {
    const { plane, offset, value, weight, adds } = tap;
    const link = { title: `Go to stage ${chosen.stage} at this tap`, onclick: () => follow(tap) };
    const style = `background:linear-gradient(to left,${hue(adds, 0.3)} ${(100 * Math.abs(adds)) / largest}%,#0000 0)`;
    return make(
      "tr",
      { onmouseenter: () => drawLoupe(chosen.pixel, taps, plane) },
      make("td", { title: plane.name }, plane.staged ? make("button", link, plane.name) : plane.name),
      ...[plane.scale, offset.join(", ").replaceAll("-", "−"), signed(value), signed(weight)].map((cell) => make("td", {}, cell)),
      make("td", { style }, signed(adds)),
    );
  });
  part("taps").replaceChildren(...rows);
  part("taps").onmouseleave = () => drawLoupe(chosen.pixel, taps);
  part("bias").textContent = signed(bias);
  part("sum").textContent = signed(sum);
  part("outcome").textContent = sum > 0 ? "Sum: above 0, so right" : "Sum: not above 0, so left";
  drawLoupe(chosen.pixel, taps);
}

const moveTo = (pixel) => choose({ pixel: inCrop(pixel), tree: null, step: 0 });
part("view").style.width = `${100 * Math.min(1, cropColumns / cropRows)}%`;
part("view").onpointerdown = part("view").onpointermove = ({ buttons, clientX, clientY }) => {
  if (buttons !== 1) return;
  const { top, left, height, width } = part("view").getBoundingClientRect();
  const row = Math.floor(((clientY - top) / height) * cropRows);
  moveTo([cropTop + row, cropLeft + Math.floor(((clientX - left) / width) * cropColumns)]);
};
part("view").onkeydown = (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  moveTo(chosen.pixel.map((at, axis) => at + move[axis]));
};
choose({});
