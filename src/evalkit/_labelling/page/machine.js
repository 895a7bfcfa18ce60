// The screen's whole state, and how each event changes it. Nothing here touches the page, a clock or the network.
//
// What is drawn and what is saved both come from `draftOf(state)`, so they cannot differ.
//
// The phase says what the screen waits for:
//
//   loading → welcome → settling → ready → saving → settling → …        and from any of them, ended
//
// `keys` says what a character means:
//
//   shortcuts   an answer or a command
//   typing      nothing: someone types outside the box, and the keys count again after a pause
//   choosing    an audit's answer was chosen and no reason begun, so another answer's key corrects it
//   writing     text in the box

// Nobody reads an item this fast, so an answer that comes sooner was meant for the one before.
const SETTLING_MS = 250;
// Longer after S, since words begin with "sp". Between the criteria of one item, only a bouncing key is too fast.
const SKIPPED_MS = 500;
const BOUNCE_MS = 100;
// The letters of a word follow each other within WORD_MS, or for a slow typist within TYPING_MS.
const WORD_MS = 400;
const TYPING_MS = 1000;
const PATIENCE_MS = 2000;
const POLL_MS = 5000;
const MOST_CHARACTERS = 100_000;
const COMMANDS = { s: "skip", b: "back", r: "write", t: "unfold", m: "raw", h: "help", "?": "help" };
const TOO_SOON = " Your next key or tap came too quickly, so it was ignored.";

// What outlasts a reload or a kernel. A request with no reply yet is sent again, which does no harm.
const kept = (state) => {
  const { turn, drafts, request, returnTo, keys, welcomed, raw } = state;
  return { turn, drafts, request, returnTo, welcomed, raw, shown: draftOf(state), keys: isWriting(state) ? keys : "shortcuts" };
};

// `tab` makes the ids of requests unique.
function start(memory, { tab, welcomed, at }) {
  const state = {
    ...{ phase: "loading", keys: "shortcuts", content: null, turn: {}, drafts: {}, shown: { answer: null, rationale: "" } },
    // `request` waits for its reply. `returnTo` is the turn to go back to after that.
    ...{ request: null, returnTo: null, tab, sent: 0, showings: 0, readyAt: 0, typingUntil: 0, pollAt: Infinity },
    // The latest shortcut, which may yet turn out to have begun a word.
    ...{ word: null, said: "", error: "", warning: "", welcomed, help: false, raw: false, unfolded: false },
    ...memory,
  };
  if (state.request) state.request = { ...state.request, tries: 0, againAt: at + PATIENCE_MS };
  else send(state, at, { move: "stay" });
  return state;
}

function step(before, event) {
  const state = { ...before, drafts: { ...before.drafts }, word: before.word && { ...before.word }, took: false };
  if (state.phase === "ended") return state;
  passTime(state, event.at);
  PHASES[state.phase][event.type]?.(state, event);
  return state;
}

const WAITING = { reply, end, edit };
const WORKING = { ...WAITING, key, press, choose, escape, focus, blur };
const PHASES = {
  loading: { ...WAITING, blur },
  welcome: { end, press: begin, key: (state, event) => event.character === " " || begin(state, event) },
  settling: WORKING,
  ready: WORKING,
  saving: WORKING,
};

// When `step` must next be called, though nothing happens.
const wakeAt = ({ phase, keys, request, readyAt, typingUntil, pollAt }) =>
  phase === "ended" || phase === "welcome"
    ? Infinity
    : Math.min(request ? request.againAt : pollAt, phase === "settling" ? readyAt : Infinity, keys === "typing" ? typingUntil : Infinity);

function passTime(state, at) {
  const { request } = state;
  if (state.phase === "settling" && at >= state.readyAt) state.phase = "ready";
  if (state.keys === "typing" && at >= state.typingUntil) state.keys = "shortcuts";
  if (request && at >= request.againAt) {
    state.request = { ...request, tries: request.tries + 1, againAt: at + (request.tries < 5 ? PATIENCE_MS : POLL_MS) };
  } else if (!request && at >= state.pollAt && state.phase !== "welcome") {
    send(state, at, { move: "stay" });
  }
}

// Drafts

const isAudit = (state) => state.content?.work === "audit";
const isWriting = (state) => state.keys === "writing" || state.keys === "choosing";
const isSame = (one, other) => one.answer === other.answer && one.rationale.trim() === other.rationale.trim();
// As a text box holds it, which is with no carriage return.
const savedOf = ({ own }) => ({ answer: own?.answer ?? null, rationale: (own?.rationale ?? "").replace(/\r\n?/g, "\n") });

// Only in an audit is the answer part of the draft. Elsewhere an answer is saved as it is given.
function draftOf(state) {
  const { content, drafts, turn } = state;
  if (!content) return drafts[turn.place] ?? state.shown;
  const { answer, rationale } = drafts[turn.place] ?? content.draft ?? savedOf(content);
  if (!isAudit(state)) return { answer: savedOf(content).answer, rationale };
  return { answer: content.choices.some((choice) => choice.answer === answer) ? answer : null, rationale };
}

const isUnsaved = (state) => !isSame(draftOf(state), savedOf(state.content));

function change(state, changes) {
  state.drafts[state.turn.place] = { ...draftOf(state), ...changes };
}

// Requests and replies

function send(state, at, fields) {
  const body = { id: `${state.tab}-${++state.sent}`, turn: state.turn, ...fields };
  Object.assign(state, { request: { body, tries: 0, againAt: at + PATIENCE_MS }, pollAt: Infinity });
  if (state.content) state.phase = "saving";
}

function leave(state, at, move, answer) {
  const draft = draftOf(state);
  if (draft.rationale.length > MOST_CHARACTERS) {
    return (state.said = `Nothing is saved yet. Shorten your text to ${MOST_CHARACTERS.toLocaleString("en")} characters.`);
  }
  Object.assign(state, { said: "", warning: "", keys: "shortcuts" });
  // JSON cannot carry half of a surrogate pair to every reader.
  send(state, at, { move, save: Boolean(answer), draft: { answer: answer ?? draft.answer, rationale: draft.rationale.toWellFormed() } });
}

function reply(state, { to, content, said, error, at }) {
  if (to !== state.request?.body.id) return;
  const { turn, save, draft, move } = state.request.body;
  const wroteOn = draft && draftOf(state).rationale.toWellFormed() !== draft.rationale;
  // What someone writes is about the item that they see, so it stays until they have finished.
  const stays = move !== "stay" && (isWriting(state) || wroteOn);
  const returnTo = state.returnTo ?? (stays ? turn : null);
  Object.assign(state, { request: null, returnTo: null });
  if (move !== "stay" || error || !state.content) state.error = error ? `${save ? "Your answer was not saved. " : ""}${error}` : "";
  if (error) Object.assign(state, { word: null, warning: "" });
  if (said) state.said = said + (state.said.endsWith(TOO_SOON) ? TOO_SOON : "");
  if (save && !error && !stays) delete state.drafts[turn.place];
  if (!content) Object.assign(state, state.content ? { phase: "ready" } : { pollAt: at + POLL_MS });
  else if (returnTo && !error) send(state, at, { move: "stay", turn: returnTo });
  else show(state, content, at);
}

function show(state, content, at) {
  const [last, moved] = [state.content, content.turn.place !== state.turn.place];
  // A draft that changes nothing would go stale if another tab changed the answer.
  if (last && moved && !last.draft && !isUnsaved(state)) delete state.drafts[state.turn.place];
  if (moved && isWriting(state)) pauseKeys(state, at);
  if (last && JSON.stringify(last.criteria) !== JSON.stringify(content.criteria)) state.warning = "The question or rubric has just changed. Please read both again.";
  const wait = state.word?.shortcut === "s" ? SKIPPED_MS : moved && content.item === last?.item ? BOUNCE_MS : SETTLING_MS;
  Object.assign(state, { content, turn: content.turn, showings: state.showings + 1, readyAt: at + wait });
  // At the end, an item comes back if the person who has it open leaves.
  state.pollAt = content.item === null && content.with_others ? at + POLL_MS : Infinity;
  state.phase = state.welcomed || content.item === null ? "settling" : "welcome";
}

function begin(state, { at }) {
  Object.assign(state, { phase: "settling", welcomed: true, readyAt: at + SETTLING_MS, took: true });
}

function end(state, { message }) {
  Object.assign(state, { phase: "ended", error: message, request: null, drafts: {} });
}

// Buttons, and the keys that stand for them

function choose(state, { answer, at }) {
  if (state.phase === "saving" || (state.phase === "settling" && !isAudit(state))) return tooSoon(state, at);
  state.word = null;
  if (!isAudit(state)) return leave(state, at, "forward", answer);
  change(state, { answer });
  Object.assign(state, { keys: "choosing", said: `You chose ${answer}. Write why, then save.` });
}

function press(state, { name, at }) {
  const { content } = state;
  if (name === "help" || name === "raw") return (state[name] = !state[name]);
  if (name === "unfold") return (state.unfolded = !state.unfolded);
  if (name === "back" ? !content.can_go_back : content.item === null) return;
  if (name === "write") return focus(state);
  if (state.phase === "saving" || (name === "save" && (state.phase === "settling" || state.keys === "typing"))) return tooSoon(state, at);
  state.word = null;
  const { answer, rationale } = draftOf(state);
  if (name === "save" && !answer) return Object.assign(state, { keys: "shortcuts", said: "Nothing is saved yet. Give your answer first." });
  if (name === "save" && isAudit(state) && !rationale.trim()) return Object.assign(state, { keys: "writing", said: "Nothing is saved yet. Write why first." });
  if (name === "save") return leave(state, at, "forward", answer);
  // Leaving an earlier label saves a change to its rationale. An audit saves only when told to.
  const unsaved = isUnsaved(state);
  const saves = unsaved && answer && !isAudit(state);
  const move = name === "back" ? "back" : content.steps_back || saves ? "forward" : "skip";
  leave(state, at, move, saves ? answer : null);
  if (unsaved && !saves && state.request) state.said = "Your change to the item that you left is not saved yet.";
}

function focus(state) {
  if (!isWriting(state) && state.content.item !== null) state.keys = "writing";
}

function blur(state) {
  if (isWriting(state)) state.keys = "shortcuts";
}

function escape(state) {
  Object.assign(state, { keys: "shortcuts", help: false, word: null });
}

function edit(state, { text }) {
  if (!state.turn.place) return;
  change(state, { rationale: text });
  Object.assign(state, { keys: "writing", word: null });
}

// Characters. `shortcut` is the key in its place on the keyboard, and `took` keeps it out of the box.

function key(state, event) {
  if (state.keys === "writing") return;
  if (state.keys === "choosing") return correct(state, event);
  const { shortcut, at } = event;
  const choice = state.content.choices.find((one) => one.key === shortcut);
  const word = at - state.word?.at < TYPING_MS ? state.word : null;
  const early = state.phase !== "ready" && word?.turn && /[a-z]/.test(shortcut) && shortcut !== word.shortcut;
  if (shortcut === " " && state.keys !== "typing") return;
  state.took = true;
  if (state.keys === "typing" || early || !(choice || shortcut in COMMANDS || /\d/.test(shortcut))) return typed(state, event, word, early);
  if (!choice && !(shortcut in COMMANDS)) return (state.said = `${shortcut} is not on the scale.`);
  const { turn, sent, help, raw, unfolded } = state;
  if (choice) choose(state, { answer: choice.answer, at });
  else press(state, { name: COMMANDS[shortcut], at });
  if (state.sent > sent) state.word = { turn, shortcut, at, answer: choice?.answer, strays: 0 };
  else if (state.keys === "choosing") state.word = { shortcut, at };
  else state.word = { strays: 0, view: { help, raw, unfolded }, ...word, at };
}

// If the shortcut before this character began a word, it was not meant: its item comes back, and what it toggled.
function typed(state, { shortcut, character, at }, word, early) {
  const opensBox = early && shortcut === "r" && state.keys !== "typing";
  if (!state.said.endsWith(TOO_SOON)) state.said = "That typing was ignored. To write a note, wait a second and press R first.";
  pauseKeys(state, at);
  if (!word) return;
  const isWord = early || at - word.at < WORD_MS || word.strays > 0;
  Object.assign(word, { at, strays: word.strays + 1 });
  if (!isWord || /\d/.test(character)) return;
  Object.assign(state, word.view, { word: null });
  if (!word.turn) return;
  if (word.answer) state.warning = `Your key ${word.shortcut.toUpperCase()} saved the answer ${word.answer}. If you only meant to type a note, press R and write it, then answer this item again.`;
  if (state.request) state.returnTo = word.turn;
  else send(state, at, { move: "stay", turn: word.turn });
  // Only while the item is still the one on the screen may the box take text for it.
  if (opensBox && state.turn.place === word.turn.place) Object.assign(state, { keys: "writing", said: "" });
}

function correct(state, { shortcut, character, shifted, at }) {
  const { word } = state;
  const { answer, rationale } = draftOf(state);
  const choice = !shifted && state.content.choices.find((one) => one.key === shortcut && one.answer !== answer);
  if (choice && state.phase !== "saving") {
    choose(state, { answer: choice.answer, at });
    return Object.assign(state, { took: true, word: { shortcut, character, at, pause: word ? at - word.at : Infinity } });
  }
  // A pause, an answer's key, and at once the rest of a word: that key may have been either, so it is asked again.
  const goesOn = /\d/.test(word?.character) ? !/\p{L}/u.test(character) : /\p{Ll}/u.test(character);
  if (word?.character && goesOn && at - word.at < Math.min(WORD_MS, (word.pause - 100) / 1.5)) {
    change(state, { answer: null, rationale: (rationale === savedOf(state.content).rationale ? "" : rationale) + word.character });
    state.said = `No answer is chosen now, since ${word.shortcut.toUpperCase()} could be an answer or the first letter of your reason. Finish the reason, press Esc, then choose your answer.`;
  }
  Object.assign(state, { keys: "writing", word: null });
}

function pauseKeys(state, at) {
  Object.assign(state, { keys: "typing", typingUntil: at + TYPING_MS });
}

// Were only the early key dropped, those after it would answer something else than was meant.
function tooSoon(state, at) {
  if (!state.said.endsWith(TOO_SOON)) state.said += TOO_SOON;
  if (!isWriting(state)) pauseKeys(state, at);
}
