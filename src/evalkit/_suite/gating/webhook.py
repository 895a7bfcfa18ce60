"""Telling another system of a regression."""

import json
import os
import threading
from urllib.parse import quote

from evalkit._suite.gating.results import Delivery, Gate

_SECONDS = 3


def deliver(gate: Gate) -> Delivery | None:
    """Post the gate's finding, if it has one and EVALKIT_WEBHOOK is set. This never raises."""
    address = os.environ.get("EVALKIT_WEBHOOK", "").strip()
    if not (address and gate.finding):
        return None
    about = {"suite", "suite_version", "subject", "subject_kind", "revision", "verdict", "effective_verdict"}
    event = {
        "specversion": "1.0",
        "type": "finding.reported",
        "id": gate.id,
        "source": f"/evalkit/suites/{quote(gate.suite)}",
        "subject": gate.subject,
        "time": gate.at.isoformat(),
        "datacontenttype": "application/json",
        "data": gate.finding.model_dump()
        | {"record": gate.id}
        | gate.model_dump(mode="json", include={*about, "baseline", "result"}),
    }
    # A socket's time-out covers neither the name look-up nor a reply that trickles in.
    answers: list[Delivery] = []
    thread = threading.Thread(target=lambda: answers.append(_post(address, event)), daemon=True)
    thread.start()
    thread.join(_SECONDS)
    return answers[0] if answers else Delivery(delivered=False, detail=f"no answer in {_SECONDS} s")


def _post(address: str, event: object) -> Delivery:
    from urllib import request

    # Without a handler for them, other schemes are refused and a redirect is not followed as a GET.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.UnknownHandler):
        opener.add_handler(handler())
    try:
        post = request.Request(
            address, json.dumps(event).encode(), {"Content-Type": "application/cloudevents+json"}
        )
        with opener.open(post, timeout=2 * _SECONDS) as reply:
            return Delivery(delivered=200 <= reply.status < 300, detail=f"HTTP {reply.status}")
    except Exception as error:
        # Only its kind: the address often holds a secret.
        cause = getattr(error, "reason", error)
        return Delivery(
            delivered=False, detail=type(cause if isinstance(cause, Exception) else error).__name__
        )
