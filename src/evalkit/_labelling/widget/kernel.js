// Talking to a kernel that may be slow or gone, and remembering what the next one must be told.

const PATIENCE_MS = 2000;

// Kept by the browser for as long as the tab lives, so it outlasts a reload and a kernel.
const memory = {
  get: (name) => JSON.parse(sessionStorage.getItem(`evalkit ${name}`)),
  set: (name, value) => sessionStorage.setItem(`evalkit ${name}`, JSON.stringify(value)),
};

// One request at a time, repeated until it has its reply. The kernel carries it out only once.
function connect(model, onReply, onSilence) {
  let request, patience;

  function transmit() {
    patience = setTimeout(() => (onSilence(request), transmit()), PATIENCE_MS);
    try {
      model.send(request);
    } catch {
      // The kernel has gone, which the silence will show.
    }
  }

  // A reply to another tab on the same kernel is ignored, so an item never changes under its reader.
  function receive(reply) {
    if (reply.to !== request?.id) return;
    const answered = request;
    request = undefined;
    clearTimeout(patience);
    onReply(reply, answered);
  }

  model.on("msg:custom", receive);
  return {
    send(fields) {
      request = { id: Math.random().toString(36).slice(2), ...fields };
      transmit();
    },
    close() {
      clearTimeout(patience);
      model.off("msg:custom", receive);
    },
  };
}
