"""How fast transcripts of the providers' own shapes are read, against an earlier commit.

python -m benchmarks.transcripts [COMMIT]
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.measuring import HEADER, ratio_row

# The last commit that did not look for calls in the fields that it does not know.
BEFORE, ROWS, ROUNDS = "2a25179", 1000, 9
READ = """
import gc, hashlib, sys, time
from evalkit._readers import Role, read_table

gc.disable()
start = time.process_time()
read = read_table(sys.argv[1], role=Role.ITEMS, required=["transcript"]).transcripts("transcript")
print(time.process_time() - start, hashlib.sha256(repr(read[0]).encode()).hexdigest())
"""
TEXT, ORDER = "Your order was shipped on Monday. " * 6, {"order": 7, "reason": "late"}
CALL = {"id": "c1", "name": "refund", "arguments": json.dumps(ORDER)}
EXCHANGES = {
    "OpenAI": [
        {"role": "user", "content": TEXT},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c1", "type": "function", "function": CALL}],
        },
        {"role": "tool", "tool_call_id": "c1", "content": TEXT},
        {"role": "assistant", "content": TEXT, "refusal": None, "annotations": []},
    ],
    "OpenAI Responses": [
        {"role": "user", "content": TEXT},
        {"type": "function_call", "call_id": "c1", **CALL},
        {"type": "function_call_output", "call_id": "c1", "output": TEXT},
        {
            "type": "message",
            "id": "m1",
            "status": "completed",
            "role": "assistant",
            "content": [{"type": "output_text", "text": TEXT, "annotations": []}],
        },
    ],
    "Anthropic": [
        {"role": "user", "content": TEXT},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "refund", "input": ORDER}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": TEXT}]},
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": TEXT}, {"type": "text", "text": TEXT}],
        },
    ],
    "Gemini": [
        {"role": "user", "parts": [{"text": TEXT}]},
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ORDER}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": ORDER}}]},
        {"role": "model", "parts": [{"text": TEXT}]},
    ],
}


def reading(source: Path, file: Path) -> tuple[float, str]:
    """Seconds of processor time, and a hash of what was read."""
    environment = os.environ | {"PYTHONPATH": str(source)}
    seconds, read = subprocess.check_output(
        [sys.executable, "-c", READ, file], env=environment, text=True
    ).split()
    return float(seconds), read


def main(commit: str = BEFORE) -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        file, sources = Path(folder, "items.jsonl"), (Path("src"), Path(folder, "src"))
        for shape, exchange in EXCHANGES.items():
            file.write_text((json.dumps({"transcript": exchange * 5}) + "\n") * ROWS)
            rounds = [[reading(source, file) for source in sources] for _ in range(ROUNDS)]
            (now, read_now), (before, read_before) = map(min, zip(*rounds, strict=True))
            if read_now != read_before:
                raise SystemExit(f"{shape}'s messages are read differently than at {commit}.")
            ratio_row(f"Reading {20 * ROWS:,} messages, as {shape}, against {commit}", now, before, 1.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
