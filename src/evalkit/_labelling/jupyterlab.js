// A JupyterLab extension that runs the notebook once on each kernel: at the start, and after a restart.

function activate(app) {
  // Outside the screen, single keys would add cells, and Ctrl+Enter would run what was typed into them.
  const guard = (event) => {
    if (event.target.closest(".jp-Notebook") && !event.target.closest(".jp-OutputArea")) event.stopPropagation();
  };
  window.addEventListener("keydown", guard, true);

  let hasRun = false;
  let kernel;
  setInterval(() => {
    const notebook = app.shell.currentWidget?.context;
    const current = notebook?.isReady && notebook.sessionContext.session?.kernel;
    if (current && current !== kernel) {
      [kernel, hasRun] = [current, false];
      kernel.statusChanged.connect((_, status) => (hasRun &&= !status.endsWith("restarting")));
    }
    if (hasRun || !current || kernel.status !== "idle" || kernel.connectionStatus !== "connected") return;
    hasRun = true;
    // JupyterLab's notice of the restart would keep the keyboard from the screen.
    document.querySelector(".jp-Dialog-footer button:only-of-type")?.click();
    app.commands.execute("notebook:run-all-cells");
  }, 100);
}

// What JupyterLab's builder would make of it: a container of webpack's module federation.
(window._JUPYTERLAB ??= {}).evalkit = {
  init() {},
  get: () => () => ({ id: "evalkit:run", autoStart: true, activate }),
};
