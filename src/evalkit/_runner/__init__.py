"""Running notebooks: by papermill into a report, or in JupyterLab for a person."""
