import json

import pytest
from readers.reading import read, refusal

from evalkit._item_view import Message, ToolCall

CALL = ToolCall(name="ls", arguments='{"path": "."}', id="c1")


def transcript(value):
    return read("items", [{"id": "a", "transcript": value}]).transcripts("transcript")[0]


def test_openai_messages_lose_everything_but_the_conversation():
    call = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": '{"path": "."}'}}
    picture = {"type": "image_url", "image_url": {"url": "data:…"}}
    assert transcript(
        [
            {"role": "user", "content": [{"type": "text", "text": "Look"}, picture], "reward": 1},
            {"role": "assistant", "content": None, "tool_calls": [call], "metadata": {"score": 1}},
            {"role": "tool", "content": "a.py", "tool_call_id": "c1", "name": "ls"},
            {"role": "assistant", "content": None, "refusal": "No.", "tool_calls": None},
        ]
    ) == (
        Message(role="user", content="Look\n[image_url not shown]"),
        Message(role="assistant", tool_calls=(CALL,)),
        Message(role="tool", content="a.py", tool_call_id="c1", name="ls"),
        Message(role="assistant", content="No."),
    )


def test_openai_response_items_become_messages():
    call = {"type": "function_call", "id": "fc", "call_id": "c1", "name": "ls", "arguments": '{"path": "."}'}
    assert transcript([call, {"type": "function_call_output", "call_id": "c1", "output": "a.py"}]) == (
        Message(role="assistant", tool_calls=(CALL,)),
        Message(role="tool", content="a.py", tool_call_id="c1"),
    )


def test_anthropic_blocks_become_calls_and_tool_messages():
    use = {"type": "tool_use", "id": "c1", "name": "ls", "input": {"path": "."}}
    result = {"type": "tool_result", "tool_use_id": "c1", "is_error": True, "content": "denied"}
    messages = [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, use]},
        {"role": "user", "content": [result]},
    ]
    assert transcript({"system": "Be brief", "messages": messages}) == (
        Message(role="system", content="Be brief"),
        Message(role="assistant", content="[thinking not shown]", tool_calls=(CALL,)),
        Message(role="tool", content="[error] denied", tool_call_id="c1"),
    )


def test_an_inspect_tools_failure_stays_visible():
    call = {"id": "c1", "function": "ls", "arguments": {"path": "."}}
    failure = {
        "role": "tool",
        "content": "",
        "tool_call_id": "c1",
        "function": "ls",
        "error": {"message": "slow"},
    }
    assert transcript([{"role": "assistant", "content": "", "tool_calls": [call]}, failure]) == (
        Message(role="assistant", tool_calls=(CALL,)),
        Message(role="tool", content="[error] slow", tool_call_id="c1", name="ls"),
    )


def test_tau_bench_runs_keep_every_message_and_call(shared):
    path = shared / "formats" / "tau-bench-transcripts.json"
    table = read("items", path, columns={"transcript": "traj"})
    assert "reward" in table.dropped
    for run, messages in zip(json.loads(path.read_bytes()), table.transcripts("transcript"), strict=True):
        assert [(m.role, m.content, len(m.tool_calls)) for m in messages] == [
            (m["role"], m["content"] or "", len(m.get("tool_calls") or ())) for m in run["traj"]
        ]


@pytest.mark.parametrize(
    "value", ["User: hi", ["hi"], [{"from": "human"}], {"a": 1}, "[" * 100_000], ids=range(5)
)
def test_what_is_not_a_transcript_is_refused(value):
    assert refusal(transcript, value).startswith("the items table, row 1: transcript ")


def test_a_workspace_is_json_text_or_an_object(save):
    table = read("items", save('id,workspace\na,"{""a.py"": ""x\\n"", ""n.json"": [1.0]}"\nb,\n'))
    assert table.workspaces("workspace") == [{"a.py": "x\n", "n.json": "[1.0]"}, {}]
    listed = read("items", [{"id": "a", "workspace": ["a.py"]}])
    assert "is not an object of files" in refusal(listed.workspaces, "workspace")
