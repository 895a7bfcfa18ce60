"""One function for each command: find the workspace, read the files, make one call.

What is imported here is what `evalkit` exports.
"""

# ruff: noqa: F401
# Loading the views lets every result draw itself in a notebook.
import evalkit._views.registry
from evalkit._commands.evidence import findings, monitor, results, scorecard, show, status, verify
from evalkit._commands.labelling import audit, label, template
from evalkit._commands.starting import demo, init
from evalkit._commands.study import annotate, calibrate, import_labels, pack, register
from evalkit._commands.suite import baseline, check, compare, gate, override, publish, run
from evalkit._errors import BadInputError, BrokenRunError, DamagedEvidenceError, EvalkitError
from evalkit._eval_result import EvalResult
from evalkit._scorers import Case, Score, Scorer
from evalkit._study.planning import plan
from evalkit._study.ratings import agree
from evalkit.stats import Estimate
