// What keys and clicks do. It follows item.js, frame.js and kernel.js in one module.

// Nobody reads an item this fast, so an answer that comes sooner was meant for the one before.
const SETTLING_MS = 250;
// Between the criteria of one item, only a key that bounces is that fast.
const BOUNCE_MS = 100;
// After a key that was no shortcut, or came too soon, none counts until the typing has paused this long.
const TYPING_MS = 1000;
const COMMANDS = { s: "skip", b: "back", r: "write", t: "unfold", h: "help", "?": "help" };
const TOO_SOON = " The next key came too soon to count.";
const WAY_BACK = "If it does not come back, choose Run All; if JupyterLab has stopped, start it again as before.";

// On a Cyrillic, Greek or French keyboard, a shortcut is the key in the same place.
function shortcut({ key, code, shiftKey }) {
  if (code.startsWith("Digit") && !shiftKey) return code.slice(-1);
  return (/^[^\0-\x7f]$/.test(key) ? code.replace("Key", "") : key).toLowerCase();
}

function render({ model, el }) {
  const ui = drawFrame(command);
  const kernel = connect(model, onReply, onSilence);
  // The phase is loading, then settling, ready and saving in turn. Only a ready screen takes an answer.
  const state = ui.root.dataset;
  let content, chosen, settling, typing;
  let unfolded = false;
  // The last answer that a key gave, which is suspect if that key turns out to have begun a word.
  let keyed;

  const placeOf = ({ item, criterion }) => ({ item, criterion });
  const draftName = (shown) => JSON.stringify(placeOf(shown));
  const isWriting = () => document.activeElement === ui.box;
  // As a text box holds it, which is with no carriage return.
  const savedText = () => (content.own?.rationale ?? "").replace(/\r\n?/g, "\n").trim();
  const isEdited = () => ui.box.value.trim() !== savedText() || chosen !== content.own?.answer;
  const say = (text) => (ui.status.textContent = text);

  function focusItem() {
    memory.set("writing", false);
    ui.item.focus({ preventScroll: true });
  }

  // `answer` is what the request would store. Until the reply, nobody knows whether it has.
  function send(request) {
    const { answer, rationale } = request;
    memory.set("in doubt", answer ? { answer, rationale } : null);
    clearTimeout(settling);
    state.phase = content ? "saving" : "loading";
    kernel.send(request);
  }

  function onSilence({ answer }) {
    const doubt = answer ? `Your answer, ${answer}, may or may not be saved: the screen will say which. ` : "";
    ui.error.className = "ek-error ek-doubt";
    ui.error.replaceChildren(h("strong", "", "Waiting for the notebook. "), doubt, WAY_BACK);
  }

  function onReply({ content: next, said, error }, request) {
    memory.set("in doubt", null);
    ui.error.className = "ek-error";
    ui.error.replaceChildren(...(error ? [h("strong", "", request.answer ? "✗ Your answer was not saved. " : "✗ "), error] : []));
    if (error) keyed = undefined;
    if (said) say(said + (ui.status.textContent.endsWith(TOO_SOON) ? TOO_SOON : ""));
    const wroteOn = request.turn && ui.box.value !== request.rationale;
    if (content && request.answer && !error && !wroteOn) memory.set(draftName(content), null);
    if (next.turn === content?.turn) state.phase = "ready";
    // What someone writes is about the item that they see, so it stays until they have finished.
    else if (request.turn && !error && (isWriting() || wroteOn)) send({ resume: placeOf(content) });
    else show(next);
  }

  function show(next) {
    const [last, hadFocus] = [content, ui.root.contains(document.activeElement)];
    content = next;
    drawContent(ui, content, choose);
    if (!last || content.item !== last.item || content.item === null) {
      ui.item.replaceChildren(...(content.item === null ? [drawEnd(content)] : drawItem(content.passages, unfolded)));
      ui.item.scrollTop = 0;
      ui.unfold.hidden = !ui.item.querySelector(UNFOLDS);
    }
    const stayed = draftName(content) === JSON.stringify(memory.get("place"));
    if (!(stayed && isWriting())) ui.box.value = memory.get(draftName(content)) ?? savedText();
    memory.set("place", placeOf(content));
    mark(content.own?.answer);
    Object.assign(state, { turn: content.turn, phase: "settling" });
    const onNextCriterion = content.item === last?.item && !stayed;
    settling = setTimeout(() => (state.phase = "ready"), onNextCriterion ? BOUNCE_MS : SETTLING_MS);
    if (!last) ui.root.scrollIntoView({ block: "end" });
    else if (!hadFocus) return;
    if (memory.get("writing") && stayed) return ui.box.focus();
    if (memory.get("writing")) pauseKeys();
    focusItem();
  }

  function mark(answer) {
    chosen = answer;
    for (const button of ui.choices.children) button.ariaPressed = button.value === chosen;
    const how = content.own || content.work === "audit" ? "Ctrl+Enter saves it." : "It is saved with your answer.";
    ui.unsaved.textContent = isEdited() ? `Not saved yet. ${how}` : "";
  }

  function pauseKeys() {
    state.typing = "";
    clearTimeout(typing);
    typing = setTimeout(resumeKeys, TYPING_MS);
  }

  function resumeKeys() {
    if (keyed?.suspect && state.phase === "saving") return pauseKeys();
    delete state.typing;
    if (!keyed?.suspect) return;
    say("The first letter that you typed counted as an answer. Check it.");
    send({ resume: keyed.place });
    keyed = undefined;
  }

  // Were only the early key dropped, those after it would answer something else than was meant.
  function tooSoon() {
    if (!ui.status.textContent.endsWith(TOO_SOON)) ui.status.append(TOO_SOON);
    pauseKeys();
  }

  function act(action, answer) {
    say("");
    focusItem();
    send({ turn: content.turn, action, answer, rationale: ui.box.value });
  }

  function choose(answer) {
    focusItem();
    if (state.phase === "saving") return tooSoon();
    if (content.work !== "audit") return state.phase === "ready" ? act(answer, answer) : tooSoon();
    mark(answer);
    say("Write why, then save.");
    ui.box.focus();
    if (ui.box.value === savedText()) ui.box.select();
  }

  function save() {
    if (content.item === null) return;
    if (state.phase !== "ready") return tooSoon();
    if (!chosen) {
      focusItem();
      say("Nothing is saved yet. Give your answer first.");
    } else if (content.work === "audit" && !ui.box.value.trim()) {
      ui.box.focus();
      say("Nothing is saved yet. Write why first.");
    } else {
      act(chosen, chosen);
    }
  }

  // Leaving an earlier label saves a change to its rationale. An audit saves only when told to.
  function move(action) {
    focusItem();
    if (state.phase === "saving") return tooSoon();
    const keeps = content.own && content.work !== "audit";
    const unsaved = isEdited() && !keeps;
    act(action, isEdited() && keeps ? chosen : undefined);
    if (unsaved) say("Your changes there are not saved.");
  }

  function command(name) {
    if (!content) return;
    if (name === "write") return ui.box.focus();
    if (name === "save") return save();
    if (content.actions.includes(name)) return move(name);
    focusItem();
    if (name === "help") ui.help.hidden = !ui.help.hidden;
    if (name === "unfold") {
      unfolded = !unfolded;
      ui.unfold.firstChild.textContent = unfolded ? "Fold all" : "Unfold all";
      for (const fold of ui.item.querySelectorAll(UNFOLDS)) fold.open = unfolded;
    }
  }

  function onKey(event) {
    event.stopPropagation(); // In the notebook, single keys add, delete and convert cells.
    if (event.isComposing || !content) return;
    const modified = event.ctrlKey || event.metaKey;
    if (event.key === "Escape" || (event.key === "Enter" && modified)) {
      event.preventDefault();
      if (event.repeat) return;
      if (event.key === "Enter") return "typing" in state && !isWriting() ? tooSoon() : save();
      resumeKeys();
      ui.help.hidden = true;
      return focusItem();
    }
    // The key that opened the box, or pressed a button, may still be held.
    const opener = event.target === ui.box && event.key.length === 1 && event.key === ui.box.dataset.openedBy;
    if (event.repeat && (opener || event.target.tagName === "BUTTON")) event.preventDefault();
    if (!event.repeat) ui.box.dataset.openedBy = event.target === ui.box ? "" : event.key;
    if (event.target !== ui.box && event.key.length === 1 && !modified && !event.altKey) onCharacter(event);
  }

  function onCharacter(event) {
    const key = shortcut(event);
    if (key === " " && !("typing" in state)) return;
    event.preventDefault();
    if (event.repeat) return;
    const choice = content.choices.find((one) => one.key === key);
    const isShortcut = choice || key in COMMANDS;
    if (!isShortcut && event.timeStamp - keyed?.at < TYPING_MS) keyed.suspect = true;
    if ("typing" in state || !isShortcut) {
      if (!ui.status.textContent.endsWith(TOO_SOON)) say("Typing does not count here. To write, wait a second and press R.");
      pauseKeys();
    } else if (choice) {
      if (state.phase === "ready" && content.work !== "audit") keyed = { place: placeOf(content), at: event.timeStamp };
      choose(choice.answer);
    } else {
      command(COMMANDS[key]);
    }
  }

  ui.root.addEventListener("keydown", onKey);
  ui.root.addEventListener("focus", focusItem);
  ui.item.addEventListener("pointerdown", () => memory.set("writing", false));
  ui.box.addEventListener("focus", () => memory.set("writing", true));
  ui.box.addEventListener("input", () => {
    memory.set(draftName(content), ui.box.value);
    mark(chosen);
  });
  el.append(ui.root);
  send({ resume: memory.get("place"), ...memory.get("in doubt") });
  return kernel.close;
}

export default { render };
