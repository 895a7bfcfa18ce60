// Joins the machine to the page: events go in, and each new state is drawn, kept and sent.

// On a Cyrillic, Greek or French keyboard, a shortcut is the key in the same place.
function shortcutOf({ key, code, shiftKey }) {
  if (code.startsWith("Digit") && !shiftKey) return code.slice(-1);
  return (/^[^\0-\x7f]$/.test(key) ? code.replace("Key", "") : key).toLowerCase();
}

// A transport has the `name` to keep drafts under, words for when it is silent, and `send`.
// It gives each reply to the function that this returns.
function mount(parent, transport) {
  const storage = `evalkit ${transport.name}`;
  const memory = JSON.parse(sessionStorage.getItem(storage));
  const ui = drawFrame((event) => dispatch(event));
  const listeners = new AbortController();
  let state, timer, sent;

  function dispatch(event) {
    if (listeners.signal.aborted) return false;
    const next = step(state, { at: performance.now(), ...event });
    adopt(next);
    return next.took;
  }

  function adopt(next) {
    const last = state;
    state = next;
    try {
      sessionStorage.setItem(storage, JSON.stringify(kept(state)));
    } catch {
      // The tab's storage is full, so these drafts last only until a reload.
    }
    const attempt = state.request && `${state.request.body.id} ${state.request.tries}`;
    if (attempt && attempt !== sent) transport.send(state.request.body);
    sent = attempt;
    clearTimeout(timer);
    if (wakeAt(state) < Infinity) timer = setTimeout(dispatch, wakeAt(state) - performance.now() + 1, { type: "time" });
    draw(ui, state, last, transport);
  }

  function onKey(event) {
    event.stopPropagation(); // In the notebook, single keys add, delete and convert cells.
    if (event.isComposing) return;
    const [at, modified, inBox] = [event.timeStamp, event.ctrlKey || event.metaKey, event.target === ui.box];
    const take = (one) => (event.preventDefault(), event.repeat || dispatch({ ...one, at }));
    if (event.key === "Escape") return take({ type: "escape" });
    if (event.key === "Enter" && (modified || state.phase === "welcome")) return take({ type: "press", name: "save" });
    if (event.key === "Tab" && inBox && !event.shiftKey && ui.tags.firstChild) return event.preventDefault(), ui.tags.firstChild.click();
    // The key that opened the box, or pressed a button, may still be held.
    if (event.repeat && (event.key === ui.heldKey || event.target.tagName === "BUTTON")) return event.preventDefault();
    if (event.key.length !== 1 || modified || event.altKey) return;
    const character = { type: "key", character: event.key, shortcut: shortcutOf(event), shifted: event.shiftKey, at };
    const took = event.repeat ? !inBox && event.key !== " " : dispatch(character);
    ui.heldKey = took ? event.key : null;
    if (took) event.preventDefault();
  }

  // While a kernel restarts, JupyterLab takes the focus away, and then the whole screen. The text goes on.
  function rescue(event) {
    const typesElsewhere = event.target.closest?.("input, textarea, [contenteditable=true]");
    if (!isWriting(state) || typesElsewhere || event.ctrlKey || event.metaKey) return;
    const text = draftOf(state).rationale;
    const edits = { Backspace: text.replace(/.$/su, ""), Enter: `${text}\n` };
    if (event.key === "Escape") dispatch({ type: "blur" });
    if ([...event.key].length > 1 && !(event.key in edits)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    dispatch({ type: "edit", text: edits[event.key] ?? text + event.key });
    ui.box.focus({ preventScroll: true });
  }

  function leaveBox({ target }) {
    if (isWriting(state) && !(ui.root.contains(target) && target.closest(".ek-box, .ek-button"))) dispatch({ type: "blur" });
  }

  function retire() {
    if (ui.root.isConnected) return;
    listeners.abort();
    clearTimeout(timer);
  }

  dispatchEvent(new Event(storage)); // The screen that this one replaces stops listening.
  const options = { capture: true, signal: listeners.signal };
  addEventListener(storage, retire, options);
  addEventListener("keydown", rescue, options);
  addEventListener("pointerdown", leaveBox, options);
  ui.root.addEventListener("keydown", onKey);
  ui.root.addEventListener("focusin", ({ target }) => {
    if (target === ui.root) ui.item.focus({ preventScroll: true });
    else if ((target === ui.box) !== isWriting(state) && !ui.drawing) dispatch({ type: target === ui.box ? "focus" : "blur" });
  });
  ui.box.addEventListener("input", () => dispatch({ type: "edit", text: ui.box.value }));
  parent.append(ui.root);
  adopt(start(memory, { tab: Math.random().toString(36).slice(2), welcomed: !transport.welcomes, at: performance.now() }));
  return dispatch;
}
