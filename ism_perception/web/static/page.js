// Sends each action to the server, and shows the state that comes back. Users' text is only ever set as text.

import { draw, onPoint, toggleZoom, zoomTo } from "./stage.js";

const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const POLL_MS = 600;
const HINTS = {
  object: "Click each object, or drag a box around it. Click a mask to select it.",
  add: "Click what the selected mask leaves out.",
  subtract: "Click what the selected mask should not cover.",
  part: "Name the part, then click it on a marked object.",
  ignore: "Drag a box over what may or may not be an object, or click it.",
};

let state, selected, poll, shown;
let tool = "object";
let waiting = 0;
let requests = Promise.resolve();

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Requests go one after another, and each is put together only when its turn comes.
function request(make, { quiet = false } = {}) {
  const count = (step) => {
    waiting += quiet ? 0 : step;
    document.body.classList.toggle("busy", waiting > 0);
  };
  count(1);
  requests = requests.then(async () => {
    clearTimeout(poll);
    let lost = false;
    try {
      const response = await fetch(...make());
      const answer = await response.json();
      if (!quiet || $("error").dataset.lost) report(answer.error);
      if (response.ok) show(answer);
    } catch (error) {
      console.error(error);
      report("No answer from ism teach. What you see is saved; run the same command again to go on.", (lost = true));
    }
    count(-1);
    $("saved").textContent = lost ? "Not connected" : "All saved";
    if (lost || (state && (!state.frame.encoded || isTraining()))) poll = setTimeout(refresh, lost ? 2000 : POLL_MS);
  });
}

const here = () => ({ frame: state.frame.id, mark: state.selected ?? "" });
const go = (place, options) => request(() => [`/api/state?${new URLSearchParams(place())}`], options);
const refresh = () => go(state ? here : () => location.hash.slice(1), { quiet: true });
const isTraining = () => ["training", "proposing"].includes(state.training.stage);

function act(action, details = {}) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  request(() => [`/api/${action}`, { ...post, body: JSON.stringify({ ...here(), ...details }) }]);
}

function report(error = "", lost = false) {
  Object.assign($("error"), { textContent: error, hidden: !error }).dataset.lost = lost ? "yes" : "";
}

function show(next) {
  const [before, first] = [state, !state];
  const wasTraining = before && isTraining();
  state = next;
  selected = state.frame.marks.find((mark) => mark.id === state.selected);
  history.replaceState(null, "", `#${new URLSearchParams(here())}`);
  if (first) {
    $("class-name").value = state.classes[0]?.name ?? "";
    $("part-name").value = state.parts[0]?.name ?? "";
    if (!state.classes.length) $("class-name").focus();
  }
  $("folder").textContent = state.folder;
  for (const step of ["undo", "redo"]) Object.assign($(step), { disabled: !state[step], title: state[step] ?? "" });
  draw(state.frame, selected);
  if (selected?.kind === "proposal" && selected.id !== before?.selected) zoomTo(selected.box);
  showFrame(state.frame.id !== before?.frame.id);
  showNames();
  showTraining();
  showModel();
  if (wasTraining && !isTraining() && state.proposals && !state.model.outdated) act("review");
}

function showFrame(moved) {
  const { frame, frames } = state;
  const index = frames.findIndex((each) => each.id === frame.id);
  const judging = selected?.kind === "proposal";
  $("frame-name").textContent = `${index + 1} / ${frames.length} · ${frame.name}`;
  $("encoding").hidden = frame.encoded || judging;
  $("marking").hidden = judging;
  $("judging").hidden = !judging;
  $("other-shape").hidden = !selected?.ambiguous;
  $("delete").hidden = !selected;
  $("reopen").hidden = !frame.complete || !!selected;
  if (judging) {
    $("question").textContent = `Is this “${selected.name}”?`;
    $("doubt").textContent = `${Math.round(100 * selected.score)}% sure, ${state.proposals} left. Reject only what is none; correct or skip a poor mask.`;
  }
  if ($("strip").dataset.frames !== `${frames[0].id} ${frames.length}`) {
    $("strip").dataset.frames = `${frames[0].id} ${frames.length}`;
    $("strip").replaceChildren(
      ...frames.map(({ id, name }) => {
        const thumbnail = element("img", { loading: "lazy", src: `/frames/${id}.jpg`, alt: name });
        return element("button", { title: name, onclick: () => go(() => ({ frame: id })) }, thumbnail, element("span"));
      }),
    );
  }
  frames.forEach(({ complete, objects, proposals }, k) => {
    const button = $("strip").children[k];
    button.ariaCurrent = k === index;
    button.lastChild.className = complete ? "complete" : proposals ? "pending" : "";
    button.lastChild.textContent = complete ? `✓ ${objects}` : proposals ? `${proposals}?` : objects || "";
  });
  const current = $("strip").children[index].getBoundingClientRect();
  if (moved) $("strip").scrollLeft += current.left - $("strip").getBoundingClientRect().left - 2 * current.width;
}

function showNames() {
  const parts = tool === "part";
  const [names, input] = parts ? [state.parts, $("part-name")] : [state.classes, $("class-name")];
  $("class-field").hidden = parts;
  $("part-field").hidden = !parts;
  $("hint").textContent = input.value.trim() || tool !== "object" ? HINTS[tool] : "First type the name of your object under Mark.";
  for (const button of all("[data-tool]")) button.ariaPressed = button.dataset.tool === tool;
  const content = JSON.stringify([parts, names, input.value]);
  if (content === shown) return;
  shown = content;
  $("names").replaceChildren(
    ...names.map(({ name, count, colour }, k) => {
      const dot = element("i");
      dot.style.color = colour;
      const chip = element("button", { ariaPressed: name === input.value.trim() }, dot, `${name} · ${count}`);
      chip.dataset.key = k + 1;
      chip.title = `Key ${k + 1}`;
      chip.onclick = () => choose(input, name);
      const pencil = element("button", { ariaLabel: `Rename ${name}`, title: "Rename", onclick: () => rename(name) }, "✎");
      return element("li", {}, chip, ...(parts ? [] : [pencil]));
    }),
  );
}

function choose(input, name) {
  input.value = name;
  if (tool !== "part" && selected?.kind === "proposal") act("accept", { name, ...here() });
  showNames();
}

function rename(old) {
  const name = prompt("The new name of this class, on every frame", old);
  if (!name || name === old) return;
  $("class-name").value = name;
  act("rename", { old, name });
}

function showTraining() {
  const { training, model, proposals } = state;
  const busy = isTraining();
  const stage = { training: "Training", proposing: "Looking through the other frames" }[training.stage];
  const trained = model && (model.outdated ? "Train again to learn from your latest marks." : "The model has learned from every mark.");
  $("advice").textContent = busy ? `${stage}: ${Math.round(100 * training.share)}%` : trained || state.advice;
  Object.assign($("failure"), { textContent: training.error, hidden: !training.error });
  Object.assign($("progress"), { value: training.share, hidden: !busy });
  Object.assign($("train"), { textContent: model ? "Train again" : "Train", disabled: !state.can_train, hidden: busy });
  $("train").classList.toggle("primary", !model || (model.outdated && !proposals));
  $("stop").hidden = !busy;
  const none = model && !busy ? "No proposal is waiting." : "The model will propose masks on the other frames.";
  $("queue").textContent = proposals ? `Proposals to accept or reject: ${proposals}.` : none;
  $("review").hidden = !proposals || selected?.kind === "proposal";
}

function showModel() {
  const { model } = state;
  $("no-model").hidden = !!model;
  $("model").hidden = !model;
  if (!model) return;
  $("figures").replaceChildren(
    ...model.figures.map(({ title, meaning, value }) =>
      element("div", { title: meaning }, element("dt", {}, title), element("dd", {}, value)),
    ),
  );
  $("caveat").textContent =
    (model.figures.length ? "A first sign, from frames kept out of training." : "Figures need five marked frames.") +
    (model.gives_distance ? "" : " Distances need -\u2060-\u2060size.");
  for (const [id, text] of [["model-path", model.path], ["launch", model.launch]]) {
    if ($(id).textContent !== text) $(id).textContent = text;
  }
}

onPoint((where, event, under) => {
  document.activeElement.blur();
  const action = event.button === 2 || event.altKey ? "subtract" : event.shiftKey ? "add" : tool;
  const details = { frame: state.frame.id, ...where };
  const selects = { object: ["object", "proposal", "rejected", "part"], part: ["part"], ignore: ["ignore"] }[action];
  if (!selects) where.point ? act(action, details) : report("Click to correct a mask; a box starts a new one.");
  else if (selects.includes(under?.kind)) go(() => ({ frame: details.frame, mark: under.id }));
  else act(action, { ...details, name: $(action === "part" ? "part-name" : "class-name").value });
});

for (const button of all("[data-action]")) {
  // A verdict is for the proposal on the screen, so none is taken while the next is on its way.
  button.onclick = () => (waiting && $("judging").contains(button)) || act(button.dataset.action);
}
for (const button of all("[data-tool]")) {
  button.onclick = () => {
    tool = button.dataset.tool;
    showNames();
    if (tool === "part" && !$("part-name").value) $("part-name").focus();
  };
}
for (const button of all("[data-copy]")) {
  button.onclick = async () => {
    await navigator.clipboard.writeText($(button.dataset.copy).textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}
for (const input of all("input")) input.oninput = showNames;
$("zoom").onclick = toggleZoom;
$("done").onclick = () => act("done", { frame: state.frame.id, name: $("class-name").value });
// After a click with the pointer, Enter must finish the frame and not press the same button again.
document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const step = { arrowleft: -1, arrowright: 1 }[key];
  if (!state || event.isComposing) return;
  if (event.target.matches("input")) return void (["enter", "escape"].includes(key) && event.target.blur());
  if (event.target.matches("button") && key === "enter") return;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (event.altKey || !["z", "y"].includes(key)) return;
    $(key === "y" || event.shiftKey ? "redo" : "undo").click();
  } else if (step) {
    go(() => ({ frame: state.frames.at((state.frames.findIndex(({ id }) => id === state.frame.id) + step) % state.frames.length).id }));
  } else if (key === "escape") {
    go(() => ({ frame: state.frame.id }));
  } else {
    const button = all("[data-key]").find((each) => each.dataset.key.split(" ").includes(key) && each.offsetParent);
    if (!button) return;
    if (!event.repeat) button.click();
  }
  event.preventDefault();
};

refresh();
