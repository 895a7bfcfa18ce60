// The transport in a notebook: anywidget's messages, to a kernel that may be slow or gone.

function render({ model, el }) {
  const dispatch = mount(el, {
    name: model.get("name"),
    silence: "Waiting for the notebook. ",
    wayBack: "If it does not come back, choose Run All; if JupyterLab has stopped, start it again as before.",
    send(request) {
      try {
        model.send(request);
      } catch {
        // The kernel has gone, which the silence will show.
      }
    },
  });
  const receive = (reply) => dispatch({ type: "reply", ...reply });
  model.on("msg:custom", receive);
  return () => model.off("msg:custom", receive);
}

export default { render };
