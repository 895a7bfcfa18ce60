import json

import pytest
from readers.reading import read, refusal

from evalkit._values.item_view import Message, ToolCall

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


ASKED = Message(role="assistant", tool_calls=(CALL,))
ANSWERED = Message(role="tool", content="a.py", tool_call_id="c1")
LS = {"id": "c1", "name": "ls"}


@pytest.mark.parametrize(
    ("call", "response"), [("functionCall", "functionResponse"), ("function_call", "function_response")]
)
def test_geminis_parts_are_shown(call, response):
    contents = [
        {"parts": [{"text": "Look"}, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, {call: LS | {"args": {"path": "."}}}]},
        {"role": "user", "parts": [{"text": None, response: {"name": "ls", "response": {"files": 1}}}]},
    ]
    assert transcript({"systemInstruction": {"parts": [{"text": "Be brief"}]}, "contents": contents}) == (
        Message(role="system", content="Be brief"),
        Message(role="user", content="Look\n[inline_data not shown]"),
        Message(role="assistant", content="[thinking not shown]", tool_calls=(CALL,)),
        Message(role="tool", content='{"files": 1}', name="ls"),
    )


def test_opentelemetrys_parts_are_shown():
    assert transcript(
        [
            {"role": "user", "parts": [{"type": "text", "content": "Look"}]},
            {"role": "assistant", "parts": [{"type": "tool_call", **LS, "arguments": {"path": "."}}]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "a.py"}]},
        ]
    ) == (Message(role="user", content="Look"), ASKED, ANSWERED)


@pytest.mark.parametrize(
    ("use", "kind", "content", "shown"),
    [
        ("mcp_tool_use", "mcp_tool_result", [{"type": "text", "text": "a.py"}], "a.py"),
        (
            "server_tool_use",
            "web_search_tool_result",
            [{"type": "web_search_result", "title": "Rain", "encrypted_content": "AAAA"}],
            '{"type": "web_search_result", "title": "Rain"}',
        ),
        (
            "server_tool_use",
            "web_fetch_tool_result",
            {
                "type": "web_fetch_result",
                "content": {"type": "document", "source": {"type": "base64", "data": "A"}},
            },
            '{"type": "web_fetch_result", "content": {"type": "document", "source": "[base64 not shown]"}}',
        ),
    ],
)
def test_results_of_tools_that_anthropic_runs_are_shown_in_their_place(use, kind, content, shown):
    blocks = [
        {"type": use, **LS, "input": {"path": "."}},
        {"type": kind, "tool_use_id": "c1", "content": content},
        {"type": "text", "text": "Done"},
    ]
    assert transcript([{"role": "assistant", "content": blocks}]) == (
        ASKED,
        Message(role="tool", content=shown, tool_call_id="c1"),
        Message(role="assistant", content="Done"),
    )


def test_openais_own_mcp_and_custom_tools_are_shown():
    mcp = {"type": "mcp_call", **LS, "arguments": '{"path": "."}', "server_label": "files"}
    custom = {"name": "ls", "input": '{"path": "."}'}
    assert transcript(
        [
            {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "rain"}},
            mcp | {"output": "a.py", "error": None},
            mcp | {"output": None, "error": "denied"},
            {"type": "custom_tool_call", "id": "x", "call_id": "c1", **custom},
            {"type": "custom_tool_call_output", "call_id": "c1", "output": "a.py"},
            {"role": "assistant", "tool_calls": [{"id": "c1", "type": "custom", "custom": custom}]},
        ]
    ) == (
        Message(
            role="assistant", tool_calls=(ToolCall(name="web_search", arguments='{"query": "rain"}', id="w"),)
        ),
        *(ASKED, ANSWERED, ASKED, Message(role="tool", content="[error] denied", tool_call_id="c1")),
        *(ASKED, ANSWERED, ASKED),
    )


def test_a_message_that_had_content_never_ends_empty():
    assert "field that evalkit does not know" in refusal(transcript, [{"role": "user", "text": "Hello"}])
    spoken = {"role": "assistant", "content": None, "audio": {"id": "a"}}
    silent = {"role": "assistant", "content": "", "id": "m1", "agent": "triage", "latency": 3}
    graded = {"role": "user", "content": [{"type": "score", "value": 1}]}
    found = transcript([spoken, silent, graded])
    assert [message.content for message in found] == ["[audio not shown]", "", "[score not shown]"]
