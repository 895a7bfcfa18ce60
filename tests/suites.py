"""Suites with tables of settings, and outputs with trials."""

import json

import workspaces as w

import evalkit


def publish(root, rows, tables="", **settings):
    """The suite q, with TOML text after its keys. With no rows, it keeps its cases."""
    settings = {"pass_threshold": 0.5, "regression_threshold": 0.02} | settings
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None)
    (root / "protocols/suites/q.toml").write_text(keys + tables)
    evalkit.publish("q", rows, workspace=root)
    return root


def trials(n, *wrong):
    """A trial for each collection of cases that it gets wrong."""
    return [row | {"trial": trial} for trial, cases in enumerate(wrong, 1) for row in w.outputs(n, cases)]


def run(root, given, **options):
    return evalkit.run("q", given, workspace=root, **{"subject": "agent"} | options)


def decided(gate):
    return gate.verdict, *gate.reasons
