// Drawing an item. It is other people's text: it reaches the page only as text nodes, never as markup.

const PREVIEW_CHARACTERS = 400;
const FOLDED = ["call", "result", "file", "system", "developer"];
const UNFOLDS = ".ek-call, .ek-result, .ek-file";
const FENCED = /(^ *```[^]*?(?:\n *```.*\n?|(?![^])))/m;
// A paragraph with an indented line, a tab, a table's bars or columns that are lined up with spaces.
const ALIGNED = /^ {2,}[^\s*•\d-]|\t|\|.*\||\S {3,}\S/m;

function h(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes.replace(/\S+/g, "ek-$&");
  element.append(...children.filter(Boolean));
  return element;
}

function prose(text) {
  if (!text.trim()) return h("div", "text", h("em", "muted", "(empty)"));
  const paragraphs = (run) => run.split(/(?<=\n\n)/).map((one) => (ALIGNED.test(one) ? h("span", "aligned", one) : one));
  const runs = text.split(FENCED).map((run, index) => (index % 2 ? h("div", "code", run) : paragraphs(run)));
  const element = h("div", "text");
  for (const run of runs.flat()) element.append(run);
  return element;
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
  const pair = h("div", "pair");
  const drawn = passages.flatMap((passage) => {
    const element = drawPassage(passage, unfolded);
    if (passage === files[0]) return [h("div", "title heading", `Files in the workspace (${files.length})`), element];
    if (!["left", "right"].includes(passage.section)) return element;
    pair.append(element);
    return pair;
  });
  return drawn.length ? drawn : [h("em", "muted", "This item has no text.")];
}
