// The street editor: the tools for an agent, and the controls for the user.
import { Scene } from "./scene.js";

const getElement = (selector) => document.querySelector(selector);
const fetchJson = async (path) => (await fetch(path)).json();
const { tools, kinds: laneKinds } = await fetchJson("setup");
const scene = new Scene(getElement("canvas"), laneKinds);
let street, selectedLaneId;

// Runs `tool` on the demo server and renders the new state. `actorName` appears in the edit list.
async function callTool(tool, input, actorName) {
  const response = await fetch("call", { method: "POST", body: JSON.stringify({ tool, input, by: actorName }) });
  const body = await response.json();
  if (!response.ok) throw new Error(body);
  const { result, ...newStreet } = body;
  renderStreet(newStreet);
  return result;
}

// ---- tabrelay integration

const toolOverrides = {
  takeSnapshot: { execute: () => scene.createSnapshot() },
  simulateTraffic: {
    async execute({ seconds = 4 }, { signal, progress, actor }) {
      for (let minute = 5; minute <= 60; minute += 5) {
        scene.accelerateTraffic(seconds / 12);
        await new Promise((resolve) => setTimeout(resolve, (seconds * 1000) / 12));
        signal.throwIfAborted();
        progress(minute, 60, `Minute ${minute} of the rush hour`);
      }
      return callTool("simulateTraffic", {}, actor.name);
    },
  },
  clearStreet: { preview: () => fetchJson("preview") },
};

for (const tool of tools) {
  tabrelay.registerTool({
    ...tool,
    execute: (input, { actor }) => callTool(tool.name, input, actor.name),
    ...toolOverrides[tool.name],
  });
}

// ---- User interface

const USER_NAME = "You";
const MAX_TREES = 16;
const POLL_INTERVAL_MS = 1000;
const PAIRING_MESSAGES = {
  connecting: "Step 1 of 3. This page is connecting to tabrelay.",
  asking: "Step 2 of 3. This origin is not allowed yet, so your terminal shows a pairing request.",
  paired: "Step 3 of 3. Paired: the agent can use this page's tools. Keep your terminal visible.",
};
let noticeTimer;

// An empty `text` hides the notice. Without `timeoutSeconds`, it stays until it is replaced.
function showNotice(text, timeoutSeconds) {
  clearTimeout(noticeTimer);
  Object.assign(getElement("#notice"), { textContent: text ?? "", hidden: !text });
  if (timeoutSeconds) noticeTimer = setTimeout(showNotice, timeoutSeconds * 1000);
}

const applyEdit = (tool, input = {}) => callTool(tool, input, USER_NAME).catch((error) => showNotice(error.message, 4));
const createElement = (tagName, properties) => Object.assign(document.createElement(tagName), properties);
const createButton = (textContent, onclick, disabled = false) =>
  createElement("button", { textContent, onclick, disabled });

function renderStreet(newStreet) {
  if (JSON.stringify(newStreet) === JSON.stringify(street)) return;
  street = newStreet;
  const { name, lanes, trees: treeCount, time } = street.layout;
  const width = lanes.reduce((sum, lane) => sum + lane.width, 0);
  const toggledTime = time === "day" ? "night" : "day";
  scene.setLayout(street.layout);
  document.title = `${name} · Street editor`;
  document.body.className = time;
  getElement("#name").textContent = name;
  getElement("#summary").textContent = `${width.toFixed(1)} m wide · ${lanes.length} lanes · ${treeCount} trees`;
  getElement("#time").textContent = time === "day" ? "☾ Night" : "☀ Day";
  getElement("#time").onclick = () => applyEdit("setTime", { time: toggledTime });
  getElement("#trees").onclick = () => applyEdit("plantTrees", { count: Math.min(treeCount + 2, MAX_TREES) });
  getElement("#trees").disabled = treeCount === MAX_TREES;
  getElement("#undo").onclick = () => applyEdit("undo");
  getElement("#undo").disabled = !street.edits.length;
  getElement("#edits").replaceChildren(...street.edits.slice(-4).map(createEditRow));
  renderLanes();
}

function createEditRow({ by: actorName, what: description }) {
  const row = createElement("li", { className: actorName === USER_NAME ? "" : "agent" });
  row.append(createElement("b", { textContent: actorName }), description);
  return row;
}

function renderLanes() {
  const { lanes } = street.layout;
  const position = lanes.findIndex((lane) => lane.id === selectedLaneId);
  const actionButtons = position < 0 ? createAddButtons() : createChangeButtons(position, lanes[position]);
  getElement("#lanes").replaceChildren(...lanes.map(createLaneButton));
  getElement("#actions").replaceChildren(...actionButtons);
}

function createLaneButton({ id, kind, width }) {
  const isSelected = id === selectedLaneId;
  const label = `${laneKinds[kind].label}\n${width.toFixed(1)} m`;
  const button = createButton(label, () => selectLane(isSelected ? undefined : id));
  Object.assign(button.style, { flexGrow: width, background: laneKinds[kind].colour });
  return Object.assign(button, { className: kind, ariaPressed: String(isSelected) });
}

function selectLane(id) {
  selectedLaneId = id;
  renderLanes();
}

function createAddButtons() {
  return Object.entries(laneKinds).map(([kind, { label }]) =>
    createButton(`+ ${label}`, () => applyEdit("addLane", { kind })),
  );
}

function createChangeButtons(position, { width }) {
  const createResizeButton = (label, newWidth) => {
    const resizeLane = () => applyEdit("changeLane", { position, width: +newWidth.toFixed(1) });
    return createButton(label, resizeLane, newWidth < 1 || newWidth > 6);
  };
  return [
    createResizeButton("Narrower", width - 0.4),
    createResizeButton("Wider", width + 0.4),
    createButton("Remove", () => applyEdit("removeLane", { position })),
    createButton("Done", () => selectLane(undefined)),
  ];
}

function showPairingStatus() {
  const { state, paused } = tabrelay.status;
  showNotice(paused ? "" : PAIRING_MESSAGES[state], state === "paired" && 6);
}

// Polls the server, because another tab can also edit the street.
async function pollStreet() {
  try {
    renderStreet(await fetchJson("street"));
    setTimeout(pollStreet, POLL_INTERVAL_MS);
  } catch {
    tabrelay.removeEventListener("statuschange", showPairingStatus);
    tabrelay.disconnect();
    tabrelay.configure({ badge: false });
    showNotice("The demo has ended. You can close this tab.");
  }
}

tabrelay.addEventListener("statuschange", showPairingStatus);
showPairingStatus();
pollStreet();
