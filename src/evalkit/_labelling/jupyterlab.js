// A JupyterLab extension that runs the notebook once on each kernel: at the start, and after a restart.

function activate(app) {
  endWithTheServer(app.serviceManager.serverSettings.baseUrl);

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
    // JupyterLab's notice of a restart would keep the keyboard from the screen.
    if (kernel && !hasRun) document.querySelector(".jp-Dialog-footer button:only-of-type")?.click();
    if (hasRun || !current || kernel.status !== "idle" || kernel.connectionStatus !== "connected") return;
    hasRun = true;
    app.commands.execute("notebook:run-all-cells");
  }, 100);
}

// A later run on this port answers 410, with a page that says so. JupyterLab would ask it again and again.
function endWithTheServer(address) {
  setInterval(async () => {
    if (![404, 410].includes((await fetch(`${address}api`).catch(() => ({}))).status)) return;
    window.addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), true);
    location.reload();
  }, 2000);
}

// What JupyterLab's builder would make of it: a container of webpack's module federation.
(window._JUPYTERLAB ??= {}).evalkit = {
  init() {},
  get: () => () => ({ id: "evalkit:run", autoStart: true, activate }),
};
