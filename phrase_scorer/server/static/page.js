// Users' text enters the page only as text nodes, never as HTML.

const SYSTEM_NAMES = { smt: "Phrase-based", neural: "Neural", hybrid: "Hybrid", rescored: "Rescored" };
const PAUSE_MS = 350;
const HINT = "Point at a word, or use the arrow keys on it, to see its source.";

const $ = (id) => document.getElementById(id);
let settings, pairs, keptMinutes;
let shown = null; // the latest answer, with the parameters that asked for it
let timer, underWay;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isolated = (text) => element("bdi", {}, text);
const writing = ({ code, dir }) => ({ lang: code, dir });
const pair = () => pairs[$("pair").value];

// Calls

async function call(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  }
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `status ${response.status}` }));
  throw new Error(`Error: ${error}`);
}

function post(path, parameters, signal) {
  const body = JSON.stringify({ ...parameters, api_key: $("key").value.trim() });
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}

// Translating

function translateSoon() {
  underWay?.abort();
  clearTimeout(timer);
  showSource();
  setWaiting(true);
  timer = setTimeout(translate, PAUSE_MS);
}

async function translate() {
  clearTimeout(timer);
  underWay?.abort();
  const { signal } = (underWay = new AbortController());
  const asked = {
    q: $("source").value,
    source: pair().source.code,
    target: pair().target.code,
    tokenise: $("tokenise").checked,
  };
  if (!asked.q.trim()) return show(null);
  if (settings.keyRequired && !$("key").value) return show(null, "Enter this server's key above.");
  setWaiting(true);
  try {
    show({ asked, ...(await post("page/translate", asked, signal)) });
  } catch (error) {
    if (!signal.aborted) show(null, error.message);
    return;
  }
  compare(signal);
}

function setWaiting(isWaiting) {
  $("waiting").textContent = isWaiting ? "Translating" : "";
  document.body.classList.toggle("stale", isWaiting);
  $("copy").disabled = $("correct").disabled = isWaiting || !shown;
  if (isWaiting) setCorrecting(false);
}

function show(answer, error = "") {
  shown = answer;
  setWaiting(false);
  $("error").textContent = error;
  $("details").hidden = !answer;
  $("comparison").hidden = !answer || !pair().parts.length;
  showReading();
  if (!answer) {
    for (const id of ["output", "notes", "pointed"]) $(id).replaceChildren();
    return;
  }
  const unknown = answer.unknownWords.length ? [`Unknown words: ${answer.unknownWords.join(", ")}`] : [];
  $("notes").textContent = [...unknown, ...answer.warnings].join("\n");
  const origin = new Intl.ListFormat("en").format(answer.proposedBy);
  $("origin").textContent = origin ? `Proposed by ${origin}` : "Details";
  $("explanation").replaceChildren(...answer.explanation.split("\n").map((line) => element("span", {}, line)));
  const button = (text, rank) =>
    element("button", { ...writing(pair().target), onclick: () => pick(rank) }, text);
  $("candidates").replaceChildren(...answer.candidates.map(button));
  pick(0);
}

function showReading() {
  const tokenises = pair().canTokenise && $("tokenise").checked;
  if (tokenises && shown) {
    $("reading").replaceChildren("It read: ", isolated(shown.read));
  } else if (pair().takesTokens && !tokenises) {
    $("reading").textContent =
      "This system takes tokenised text. Write it like its training text, with spaces around " +
      "punctuation, and in lower case if that was.";
  } else {
    $("reading").replaceChildren();
  }
}

function pick(rank) {
  [...$("candidates").children].forEach((button, at) => (button.ariaPressed = at === rank));
  setCorrecting(false);
  $("output").replaceChildren(...(rank ? [shown.candidates[rank]] : linkedWords()));
  $("output").querySelector("span")?.setAttribute("tabindex", 0);
  point(null);
}

// The other systems are asked one by one, so that they never delay the main translation.
async function compare(signal) {
  const { asked, candidates } = shown;
  const { parts, system } = pair();
  const cells = [...parts, system].map(() => element("dd", writing(pair().target), "…"));
  const column = (name, at) => element("div", {}, element("dt", {}, SYSTEM_NAMES[name] ?? name), cells[at]);
  $("systems").replaceChildren(...[...parts, system].map(column));
  cells.at(-1).textContent = candidates[0];
  for (const [at, part] of parts.entries()) {
    try {
      cells[at].textContent = (await post("page/translate", { ...asked, part }, signal)).candidates[0];
    } catch (error) {
      if (signal.aborted) return;
      cells[at].replaceChildren(element("p", { className: "error" }, error.message));
    }
  }
}

// Pointing. The server counts code points, as Array.from does.

const sourcesOf = new WeakMap();

// `text` as strings, and as `wrap(piece, ranges)` where `ranges` cover it. Overlapping ones merge.
function pieces(text, ranges, wrap) {
  const characters = Array.from(text);
  const groups = [];
  for (const range of ranges.filter(([start, stop]) => start < stop).sort((a, b) => a[0] - b[0])) {
    const last = groups.at(-1);
    if (last && range[0] < last.stop) {
      last.stop = Math.max(last.stop, range[1]);
      last.ranges.push(range);
    } else {
      groups.push({ start: range[0], stop: range[1], ranges: [range] });
    }
  }
  const slice = (start, stop) => characters.slice(start, stop).join("");
  const nodes = groups.flatMap((group, at) => [
    slice(groups[at - 1]?.stop ?? 0, group.start),
    wrap(slice(group.start, group.stop), group.ranges),
  ]);
  return [...nodes, slice(groups.at(-1)?.stop ?? 0)];
}

function linkedWords() {
  const ranges = shown.spans.map((span) => [span[2], span[3], span.slice(0, 2)]);
  return pieces(shown.candidates[0], ranges, (text, covering) => {
    const word = element("span", { tabIndex: -1 }, text);
    sourcesOf.set(word, covering.map((range) => range[2]));
    return word;
  });
}

function showSource(ranges = []) {
  const marked = pieces($("source").value, ranges, (text) => element("mark", {}, text));
  $("mirror").replaceChildren(...marked, " "); // the space gives an empty last line its height
}

function point(word) {
  $("output").querySelector(".lit")?.classList.remove("lit");
  const sources = shown?.asked.q === $("source").value && sourcesOf.get(word);
  showSource(sources || []);
  if (!sources) return $("pointed").replaceChildren($("output").querySelector("span") ? HINT : "");
  word.classList.add("lit");
  const source = [...$("mirror").querySelectorAll("mark")].map((mark) => mark.textContent).join(" ");
  $("pointed").replaceChildren("“", isolated(word.textContent), "” translates “", isolated(source), "”");
}

function moveAmongWords(event) {
  const isRightToLeft = getComputedStyle($("output")).direction === "rtl";
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key] * (isRightToLeft ? -1 : 1);
  const words = [...$("output").children];
  const next = words[words.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  words.forEach((word) => (word.tabIndex = word === next ? 0 : -1));
  next.focus();
}

// Copying and correcting

async function copy() {
  getSelection().selectAllChildren($("output"));
  // Without HTTPS, a page on another machine has no navigator.clipboard.
  if (navigator.clipboard) await navigator.clipboard.writeText($("output").textContent);
  else document.execCommand("copy");
  $("pointed").textContent = "Copied.";
}

function setCorrecting(isCorrecting) {
  $("correction").hidden = !isCorrecting;
  $("output").hidden = isCorrecting;
}

function beginCorrection() {
  if (!settings.suggestions) {
    $("error").textContent = "This server takes corrections only if it is started with --corrections FILE.";
    return;
  }
  setCorrecting(true);
  $("pointed").replaceChildren();
  $("corrected").value = $("output").textContent;
  $("corrected").focus();
}

function cancelCorrection() {
  setCorrecting(false);
  $("correct").focus();
}

async function saveCorrection(event) {
  event.preventDefault();
  $("waiting").textContent = "Saving";
  try {
    await post("suggest", { ...shown.asked, s: $("corrected").value });
  } catch (error) {
    $("waiting").textContent = "";
    $("error").textContent = `The correction was not saved.\n${error.message}`;
    return;
  }
  await translate();
  $("pointed").textContent = "The correction is saved.";
  $("correct").focus();
}

// Files

async function translateFile(event) {
  event.preventDefault();
  const body = new FormData();
  body.append("file", $("file").files[0]);
  body.append("source", pair().source.code);
  body.append("target", pair().target.code);
  body.append("api_key", $("key").value.trim());
  $("download").hidden = $("send").disabled = true;
  $("file-error").textContent = $("file-notes").textContent = "";
  $("file-waiting").textContent = "Translating";
  try {
    const { translatedFileUrl, warnings } = await call("translate_file", { method: "POST", body });
    const path = translatedFileUrl.split("/").slice(-3); // relative, so that it works behind a proxy
    const textContent = `Download ${decodeURIComponent(path[2])}`;
    Object.assign($("download"), { href: path.join("/"), textContent, hidden: false }).focus();
    $("file-notes").textContent = warnings.join("\n");
  } catch (error) {
    $("file-error").textContent = error.message;
  }
  $("send").disabled = false;
  $("file-waiting").textContent = "";
}

// Starting

function showPair() {
  const { source, target, canTokenise, takesTokens } = pair();
  $("source-name").textContent = source.name;
  $("target-name").textContent = target.name;
  for (const id of ["source", "mirror"]) Object.assign($(id), writing(source));
  for (const id of ["output", "corrected"]) Object.assign($(id), writing(target));
  $("tokenise-field").hidden = !canTokenise;
  $("file").accept = takesTokens ? ".txt" : settings.supportedFilesFormat.join(", ");
  $("formats").textContent =
    `Takes ${takesTokens ? "a .txt file of tokenised lines" : $("file").accept}. ` +
    `The server forgets the translation after ${keptMinutes} minutes.`;
  showSource();
  translate();
}

async function start() {
  [settings, { pairs, keptMinutes }] = await Promise.all([call("frontend/settings"), call("page/pairs")]);
  $("pair").append(...pairs.map(({ source, target }, at) => new Option(`${source.name} → ${target.name}`, at)));
  $("pair").hidden = pairs.length === 1;
  $("key-field").hidden = !settings.keyRequired;
  $("why").open = matchMedia("(min-width: 44rem)").matches;

  $("pair").onchange = showPair;
  $("source").oninput = translateSoon;
  $("source").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) translate();
  };
  $("key").onchange = $("tokenise").onchange = translate;
  $("output").onpointerover = (event) => point(event.target);
  $("output").onpointerleave = () => point(document.activeElement);
  $("output").addEventListener("focusin", (event) => point(event.target));
  $("output").addEventListener("focusout", () => point(null));
  $("output").onkeydown = moveAmongWords;
  $("copy").onclick = copy;
  $("correct").onclick = beginCorrection;
  $("cancel").onclick = cancelCorrection;
  $("correction").onsubmit = saveCorrection;
  $("correction").onkeydown = (event) => {
    if (event.key === "Escape") cancelCorrection();
  };
  $("upload").onsubmit = translateFile;
  showPair();
}

start().catch((error) => ($("error").textContent = error.message));
