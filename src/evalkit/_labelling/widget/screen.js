// Items are other people's text: they reach the page only as text nodes, never as markup.

// Nobody reads an item this fast, so an answer that comes sooner was meant for the one before.
const SETTLING_MS = 250;
const PATIENCE_MS = 2000;
const PREVIEW_CHARACTERS = 400;

const WORK = { label: "Labelling", audit: "Auditing", spot_check: "Spot check" };
const ANSWERS = { pass: "✓ Pass", fail: "✗ Fail", exclude: "⊘ Exclude" };
const FOLDED = ["call", "result", "file", "system", "developer"];
const UNFOLDS = ".ek-call, .ek-result, .ek-file";
const KEYS = {
  p: "pass", f: "fail", x: "exclude", s: "skip", b: "back", r: "rationale", t: "unfold", h: "help", "?": "help",
};
const HELP = [
  ["P", "Pass: the answer to the question is yes."],
  ["F", "Fail: the answer is no."],
  ["X", "Exclude an item that cannot be labelled, until statistics have been shown.", "audit"],
  ["S", "Skip. The item comes back at the end."],
  ["B", "Go back, to read or change an earlier answer."],
  ["R", "Write why. Esc leaves the box, and the text is saved with your answer."],
  ["T", "Unfold or fold all tool calls, results and files."],
  ["↑ ↓", "Scroll the item. So do Space, Page Up and Page Down."],
  ["?", "Show or hide this help."],
];
const SILENCE =
  "The notebook is not answering. Your earlier answers are safe. Choose Run All to carry on from here; " +
  "if JupyterLab has stopped, start it again as before.";

function h(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes.replace(/\S+/g, "ek-$&");
  element.append(...children.filter(Boolean));
  return element;
}

function prose(text) {
  return Object.assign(h("div", "text", text.trim() ? text : h("em", "muted", "(empty)")), { dir: "auto" });
}

// Only white space changes. Parsing and printing again would round long numbers and drop repeated keys.
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.min(depth, 30));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    return token === "," ? token + newline() : token === ":" ? ": " : token.trim();
  });
}

function drawPassage({ section, kind, title, text }, unfolded) {
  if (!FOLDED.includes(kind)) {
    const side = section !== "transcript" ? section : kind === "user" ? "user" : "assistant";
    return h("div", `passage ${side}`, h("div", "title", title), prose(text));
  }
  const more = text.length > PREVIEW_CHARACTERS ? "…" : "";
  const preview = h("span", "preview", text.slice(0, PREVIEW_CHARACTERS) + more || "(empty)");
  const fold = h("details", `fold ${kind}`, h("summary", "", h("span", "title", title), preview));
  // A workspace can hold megabytes, so each text is laid out only when it is opened.
  const fill = () => {
    if (fold.open && fold.children.length === 1) fold.append(prose(kind === "file" ? text : indented(text)));
  };
  fold.addEventListener("toggle", fill);
  fold.open = unfolded && fold.matches(UNFOLDS);
  fill();
  return fold;
}

function drawItem(passages, unfolded) {
  const files = passages.filter((passage) => passage.section === "workspace");
  const drawn = passages.flatMap((passage) => [
    ...(passage === files[0] ? [h("div", "title heading", `Files in the workspace (${files.length})`)] : []),
    drawPassage(passage, unfolded),
  ]);
  return drawn.length ? drawn : [h("em", "muted", "This item has no text.")];
}

function drawLabel({ annotator, answer, rationale, is_resolution }) {
  const who = h("span", "muted", ` ${is_resolution ? "resolved" : "labelled"} by ${annotator}`);
  const why = rationale ? prose(rationale) : h("em", "muted", "No rationale was given.");
  return h("div", `label ${answer}`, h("div", "", h("strong", "", ANSWERS[answer]), who), why);
}

function drawEnd({ work, done, actions }) {
  const headline = work === "audit" && !done ? "There is no disagreement to resolve." : "✓ All done. Thank you.";
  const back = actions.includes("back") ? "To change an answer, go back. Otherwise you" : "You";
  const rest = `${done ? "Every answer is saved. " : ""}${back} can close this tab.`;
  return h("div", "end", h("div", "question", headline), h("div", "muted", rest));
}

function timeLeft(seconds) {
  if (!seconds) return "";
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return " · under a minute left";
  return ` · about ${minutes < 60 ? "" : `${Math.floor(minutes / 60)} h `}${minutes % 60} min left`;
}

function drawFrame(press) {
  const button = (name, text, key) => {
    const element = h("button", `button ${name}`, h("span", "", text), h("kbd", "", key));
    element.addEventListener("click", (event) => {
      if (event.detail <= 1) press(name); // The second click of a double click has detail 2.
    });
    return element;
  };
  const ui = {
    who: h("strong"),
    bar: Object.assign(h("progress"), { ariaLabel: "Progress" }),
    count: h("span", "count"),
    hint: h("div", "hint"),
    item: Object.assign(h("div", "item"), { tabIndex: 0, role: "region", ariaLabel: "Item" }),
    question: h("div", "question"),
    rubric: h("div", "text"),
    help: Object.assign(h("div", "keys"), { hidden: true }),
    labels: h("div", "labels"),
    rationale: Object.assign(h("textarea", "box"), { rows: 2, dir: "auto", ariaLabel: "Rationale" }),
    status: Object.assign(h("span", "status"), { role: "status" }),
    error: Object.assign(h("div", "error"), { role: "alert" }),
    buttons: {
      pass: button("pass", ANSWERS.pass, "P"),
      fail: button("fail", ANSWERS.fail, "F"),
      exclude: button("exclude", ANSWERS.exclude, "X"),
      skip: button("skip", "Skip", "S"),
      back: button("back", "Back", "B"),
      rationale: button("rationale", "Rationale", "R"),
    },
    unfold: button("unfold", "Unfold all", "T"),
  };
  const guide = h("div", "guide", h("div", "title", "Question"), ui.question, h("div", "title", "Rubric"), ui.rubric);
  const unfocused = h("span", "unfocused", "Click here to use the keys.");
  ui.root = h(
    "div",
    "screen",
    h("div", "header", ui.who, ui.bar, ui.count, ui.unfold, button("help", "Help", "?")),
    h("div", "body", h("div", "main", ui.hint, ui.item, ui.labels), guide, ui.help),
    ui.error,
    h("div", "footer", ui.rationale, h("div", "actions", ...Object.values(ui.buttons), ui.status, unfocused)),
  );
  ui.root.tabIndex = -1;
  ui.root.classList.add("tex2jax_ignore", "mathjax_ignore");
  ui.root.dataset.lmSuppressShortcuts = "true";
  return ui;
}

function render({ model, el }) {
  const ui = drawFrame(press);
  const drafts = new Map();
  let content, waiting, chosen, patience, settling;
  let unfolded = false;

  // loading, then settling, ready and saving in turn. Only a ready screen takes an answer.
  const phase = () => ui.root.dataset.phase;
  const enter = (name) => {
    ui.root.dataset.phase = name;
    ui.rationale.readOnly = name === "saving";
  };
  const focusItem = () => ui.item.focus({ preventScroll: true });

  function send(request) {
    const id = Math.random().toString(36).slice(2);
    waiting = { id, isAnswer: request.action in ANSWERS, rationale: request.rationale };
    ui.status.textContent = "";
    clearTimeout(settling);
    enter(content ? "saving" : "loading");
    patience = setTimeout(() => fail(SILENCE), content ? PATIENCE_MS : 5 * PATIENCE_MS);
    try {
      model.send({ id, ...request });
    } catch {
      fail(SILENCE);
    }
  }

  function fail(cause) {
    clearTimeout(patience);
    ui.error.replaceChildren(h("strong", "", waiting.isAnswer ? "✗ Your answer was not saved. " : "✗ "), cause);
    if (phase() === "saving") enter("ready");
  }

  // A reply to another tab on the same kernel is ignored, so an item never changes under its reader.
  function receive(reply) {
    if (reply.to !== waiting.id) return;
    clearTimeout(patience);
    ui.error.replaceChildren();
    if (content && waiting.isAnswer && !reply.error && ui.rationale.value === waiting.rationale) {
      drafts.delete(content.item);
    }
    if (reply.content.turn === content?.turn) enter("ready");
    else show(reply.content);
    ui.status.textContent = reply.said;
    if (reply.error) fail(reply.error);
  }

  function show(next) {
    const first = !content;
    content = next;
    const audit = content.work === "audit";
    const total = content.done + content.left;
    ui.who.textContent = `${WORK[content.work]} as ${content.annotator}`;
    Object.assign(ui.bar, { max: total || 1, value: content.done });
    ui.count.textContent = `${content.done.toLocaleString()} of ${total.toLocaleString()} done${timeLeft(content.seconds_left)}`;
    ui.question.textContent = content.question;
    if (ui.rubric.textContent !== content.rubric) ui.rubric.textContent = content.rubric;
    const place = content.steps_back ? `${content.steps_back} back. ` : "";
    const earlier = content.own && `You answered ${content.own.answer}. Answer again to change it.`;
    ui.hint.textContent = place + (earlier || content.hint);
    ui.item.replaceChildren(...(content.item === null ? [drawEnd(content)] : drawItem(content.passages, unfolded)));
    ui.item.scrollTop = 0;
    ui.unfold.hidden = !ui.item.querySelector(UNFOLDS);
    ui.labels.replaceChildren(...content.labels.map(drawLabel));
    ui.rationale.hidden = content.item === null;
    ui.rationale.value = drafts.get(content.item) ?? content.own?.rationale ?? "";
    ui.rationale.placeholder = `${audit ? "Your reason (required)" : "Rationale (optional)"}. Press R to write, and Esc when you are done.`;
    for (const [name, button] of Object.entries(ui.buttons)) {
      button.disabled = name === "rationale" ? content.item === null : !content.actions.includes(name);
    }
    ui.buttons.exclude.hidden = ui.buttons.exclude.disabled;
    ui.buttons.skip.firstChild.textContent = content.steps_back ? "Forward" : "Skip";
    ui.buttons.rationale.firstChild.textContent = audit ? "Reason" : "Rationale";
    choose(null);
    ui.root.dataset.turn = content.turn;
    enter("settling");
    settling = setTimeout(() => enter("ready"), SETTLING_MS);
    if (first) {
      const rows = HELP.filter(([, , only]) => !only || only === content.work);
      ui.help.append(...rows.map(([key, text]) => h("div", "", h("kbd", "", key), text)));
      ui.help.append(h("div", "muted", "Each answer is saved before the next item shows. Stop whenever you like."));
      ui.root.scrollIntoView({ block: "end" });
    }
    if (first || ui.root.contains(document.activeElement)) focusItem();
  }

  function choose(answer) {
    chosen = answer;
    for (const name in ANSWERS) ui.buttons[name].ariaPressed = name === (answer ?? content.own?.answer);
  }

  function press(name) {
    if (!content) return;
    if (name === "rationale") return ui.rationale.focus();
    focusItem();
    if (name === "help") {
      ui.help.hidden = !ui.help.hidden;
    } else if (name === "unfold") {
      unfolded = !unfolded;
      ui.unfold.firstChild.textContent = unfolded ? "Fold all" : "Unfold all";
      for (const fold of ui.item.querySelectorAll(UNFOLDS)) fold.open = unfolded;
    } else if (content.actions.includes(name) && phase() !== "saving") {
      act(name);
    }
  }

  function act(action) {
    const reason = ui.rationale.value.trim();
    const wasForAnother = reason === content.own?.rationale && action !== content.own.answer && action !== chosen;
    if (action in ANSWERS && content.work === "audit" && (!reason || wasForAnother)) {
      if (phase() !== "ready") return;
      choose(action);
      ui.status.textContent = `Write why, then press Ctrl+Enter to save this as ${action}.`;
      ui.rationale.focus();
      ui.rationale.select();
    } else if (action in ANSWERS && phase() !== "ready") {
      ui.status.textContent += ui.status.textContent.includes("too soon") ? "" : " The next key came too soon to count.";
    } else {
      send({ turn: content.turn, action, rationale: ui.rationale.value });
    }
  }

  function onKey(event) {
    event.stopPropagation(); // In the notebook, single keys add, delete and convert cells.
    const command = event.ctrlKey || event.metaKey;
    if (event.isComposing) return;
    if (event.target === ui.rationale) {
      if (event.key === "Escape" || (event.key === "Enter" && command)) {
        event.preventDefault();
        if (event.key === "Enter" && chosen && !event.repeat) press(chosen);
        else focusItem();
      } else if (event.repeat && KEYS[event.key] && !ui.rationale.value) {
        event.preventDefault(); // The key that opened the box is still held.
      }
      return;
    }
    if (event.key === "Escape") ui.help.hidden = true;
    // On a Cyrillic or Greek keyboard, a shortcut is the key in the same place.
    const key = /^[^\0-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key;
    const name = command || event.altKey ? undefined : KEYS[key.toLowerCase()];
    if (name || (event.repeat && event.target.tagName === "BUTTON")) event.preventDefault();
    if (name && !event.repeat) press(name);
  }

  ui.root.addEventListener("keydown", onKey);
  ui.root.addEventListener("focus", focusItem);
  ui.rationale.addEventListener("input", () => drafts.set(content.item, ui.rationale.value));
  model.on("msg:custom", receive);
  el.append(ui.root);
  send({});
  return () => model.off("msg:custom", receive);
}

export default { render };
