"""Frameworks' transcripts, in the shapes that their own classes dump, and shapes that nobody knows."""

import json

import pytest
import workspaces as w
from readers.reading import read, refusal

from evalkit._judges.prompt import grading_prompt
from evalkit._values.item_view import ItemView, Message, ToolCall
from evalkit.scorers import tool_called, tool_not_called

ORDER = {"order": 7}
OPENAI = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order":7}'}}
LANGCHAIN = {"name": "refund", "args": ORDER, "id": "c1", "type": "tool_call"}
BLOCK = {"type": "tool_use", "id": "c1", "name": "refund", "input": ORDER}
VERCEL = {"toolCallId": "c1", "state": "input-available", "input": ORDER}
VERCEL_4 = {"toolCallId": "c1", "state": "result", "toolName": "refund", "args": ORDER, "result": "ok"}
SERVER = {"type": "server_tool_call", "id": "c1", "name": "refund"}


def transcript(value):
    return read("items", [{"id": "a", "transcript": value}]).transcripts("transcript")[0]


def done(**fields):
    return {"role": "assistant", "content": "Done."} | fields


def parts(*each):
    return {"role": "assistant", "parts": each}


KNOWN = {
    "DeepEval": done(tools_called=[{"name": "refund", "type": "FUNCTION", "input_parameters": ORDER}]),
    "DeepEval by alias": done(toolsCalled=[{"name": "refund", "inputParameters": ORDER, "output": "ok"}]),
    "DeepEval's MCP": done(mcp_tools_called=[{"name": "refund", "args": ORDER, "result": {}}]),
    "Pydantic AI": {"parts": [{"part_kind": "tool-call", "tool_name": "refund", "args": '{"order": 7}'}]},
    "Pydantic AI's own": {
        "parts": [{"part_kind": "builtin-tool-call", "tool_name": "refund", "args": ORDER}]
    },
    "Vercel": parts({"type": "step-start"}, {"type": "tool-refund", **VERCEL}),
    "Vercel, dynamic": parts({"type": "dynamic-tool", "toolName": "refund", **VERCEL}),
    "Vercel's model message": done(content=[{"type": "tool-call", "toolName": "refund", "input": ORDER}]),
    "Vercel 4": done(
        toolInvocations=[VERCEL_4], parts=[{"type": "tool-invocation", "toolInvocation": VERCEL_4}]
    ),
    "Vercel 3": done(toolInvocations=[VERCEL_4]),
    "Langfuse": done(additional_kwargs={"tool_calls": [OPENAI]}),
    "LangChain, invalid": done(invalid_tool_calls=[LANGCHAIN | {"type": "invalid_tool_call"}]),
    "LangChain on OpenAI": {
        "type": "ai",
        "content": "",
        "tool_calls": [LANGCHAIN],
        "additional_kwargs": {"tool_calls": [OPENAI], "refusal": None},
        "response_metadata": {"finish_reason": "tool_calls", "message": {"tool_calls": [OPENAI]}},
    },
    "LangChain on Gemini": {
        "type": "ai",
        "data": {
            "content": "",
            "tool_calls": [LANGCHAIN],
            "additional_kwargs": {"function_call": OPENAI["function"]},
        },
    },
    "LangChain on Anthropic": {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "schema", "messages", "AIMessage"],
        "kwargs": {"content": [BLOCK], "tool_calls": [LANGCHAIN]},
    },
    "a streamed block": done(content=[BLOCK | {"input": {}}], tool_calls=[LANGCHAIN]),
    "ragas": {"type": "ai", "content": "Done.", "tool_calls": [{"name": "refund", "args": ORDER}]},
    "LlamaIndex": {
        "role": "assistant",
        "blocks": [{"block_type": "tool_call", "tool_name": "refund", "tool_kwargs": ORDER}],
    },
    "Haystack": done(content=[{"tool_call": {"tool_name": "refund", "arguments": ORDER}}]),
    "OpenTelemetry": parts(SERVER | {"server_tool_call": {"type": "refund", **ORDER}}),
    "OpenTelemetry's MCP": parts(SERVER | {"server_tool_call": {"type": "mcp", "arguments": ORDER}}),
}


@pytest.mark.parametrize("shape", KNOWN)
def test_a_known_shape_has_the_one_call_and_nothing_unread(shape):
    messages = transcript([KNOWN[shape]])
    calls = [(m.role, call.name, json.loads(call.arguments)) for m in messages for call in m.tool_calls]
    assert calls == [("assistant", "refund", ORDER)]
    assert not tool_not_called(messages, 'refund {"order": 7}')
    assert tool_not_called(messages, 'refund {"order": 8}')


def test_one_id_with_other_arguments_or_twice_in_one_list_is_two_calls():
    turns = [
        done(content=[BLOCK | {"input": {"order": 8}}], tool_calls=[OPENAI]),
        done(tool_calls=[OPENAI] * 2),
    ]
    assert [len(message.tool_calls) for message in transcript(turns)] == [2, 2]


def test_each_turn_of_pydantic_ai_has_its_speaker():
    def turn(kind, *each):
        return {"kind": kind, "parts": [{"part_kind": name, **fields} for name, fields in each]}

    call = {"tool_name": "refund", "tool_call_id": "c1"}
    picture = {"kind": "binary", "data": "AAAA"}
    asked = turn(
        "request", ("system-prompt", {"content": "Help"}), ("user-prompt", {"content": ["Hi", picture]})
    )
    assert transcript(
        [
            asked | {"instructions": "Be brief"},
            turn("response", ("thinking", {"content": "Hm"}), ("tool-call", call)),
            turn(
                "request",
                ("retry-prompt", call | {"content": "Which?"}),
                ("tool-return", call | {"content": "ok"}),
            ),
            turn("response", ("text", {"content": "Done."})) | {"usage": {"input_tokens": 3}},
        ]
    ) == (
        Message(role="system", content="Be brief"),
        Message(role="system", content="Help"),
        Message(role="user", content="Hi\n[binary not shown]"),
        Message(
            role="assistant", content="[thinking not shown]", tool_calls=[ToolCall(name="refund", id="c1")]
        ),
        Message(role="tool", content="[error] Which?", tool_call_id="c1"),
        Message(role="tool", content="ok", tool_call_id="c1"),
        Message(role="assistant", content="Done."),
    )


def test_langchains_types_are_roles_and_vercels_call_has_its_result():
    failed = {"type": "tool-refund", "toolCallId": "c1", "state": "output-error", "errorText": "No"}
    turns = [{"type": "human", "content": "Hi"}, parts(failed), {"type": "tool", "content": "ok"}]
    turns += [{"type": "tool", "content": "No", "status": "error"}]
    turns += [{"type": "chat", "data": {"role": "critic", "content": "Hm"}}]
    assert [(m.role, m.content) for m in transcript(turns)] == [
        ("user", "Hi"),
        ("assistant", ""),
        ("tool", "[error] No"),
        ("tool", "ok"),
        ("tool", "No\n[error] "),
        ("critic", "Hm"),
    ]


UNKNOWN = {
    "tools_used": done(tools_used=["refund"]),
    "tools_called": done(tools_called=["refund"]),
    "invalid_tool_calls": done(invalid_tool_calls=[{"name": None, "args": "{"}]),
    "function_call": done(type="function_call", name="refund"),
    "arguments": done(name="refund", arguments="{}"),
    "action": done(action="refund"),
    "recipient": done(recipient="functions.refund"),
    "steps": done(steps=[{"name": "refund"}]),
    "metadata": done(metadata={"trace": [{"name": "refund", "input": ORDER}]}),
    "additional_kwargs": done(additional_kwargs={"tool_outputs": [{"type": "web_search_call"}]}),
    "parts": done(parts=[{"functionCall": {"name": "refund"}}]),
    "toolCall": done(content=[{"type": "toolCall", "name": "refund"}]),
    "tool-use": parts({"type": "tool-use", "name": "refund"}),
    "frob": {"parts": [{"type": "frob", "target": "refund"}]},
    "two_words": parts({"type": "two words"}),
    "data-step": parts({"type": "data-step", "data": {"tool": "refund"}}),
    "api_call": parts({"type": "api_call", "endpoint": "refund"}),
    "params": done(tool_calls=[{"name": "refund", "params": ORDER}]),
    "content": done(content=[{"id": "c1", "name": "refund", "arguments": "{}"}]),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_what_could_be_a_call_is_an_error_that_names_it_and_a_judge_is_told(name):
    messages = transcript([UNKNOWN[name]])
    for rule in (tool_called, tool_not_called):
        assert f'"{name}"' in refusal(rule, messages, 'refund {"order": 7}')
    assert f"[{name}" in grading_prompt("The rubric.", ItemView(transcript=messages)).user
    assert transcript([message.model_dump() for message in messages]) == messages


@pytest.mark.parametrize(
    "turns",
    [
        [done(), {"role": "tool", "name": "refund", "content": "ok"}],
        [
            done(tool_calls=[{"id": "c1", "name": "ls"}]),
            {"role": "tool", "tool_call_id": "c2", "content": "ok"},
        ],
        [{"role": "tool-call", "content": "Calling tools: refund"}],
        [done(content='<tool_call>{"name": "refund"}</tool_call>')],
        [done(content=json.dumps([BLOCK]))],
        {"messages": [done()], "choices": [{"message": {"tool_calls": [OPENAI]}}]},
    ],
)
def test_other_signs_of_a_call_do_not_pass(turns):
    assert "cannot tell" in refusal(tool_not_called, transcript(turns), "refund")


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_calls": [], "tools_called": None, "function_call": None, "additional_kwargs": {}},
        {"usage": {"tool_use_prompt_tokens": 3, "server_tool_use": {"web_search_requests": 0}}},
        {"author": {"name": "Ann"}, "metadata": {"model": {"name": "gpt"}}, "scores": [{"name": "tone"}]},
        {"annotations": [{"type": "url_citation", "title": "Refunds"}], "logprobs": [{"token": "a"}]},
        {
            "tool_choice": "auto",
            "expected_tools": [{"name": "refund"}],
            "transaction": "t1",
            "recall": "high",
        },
        {"retrieval_context": ["Refunds take 5 days."], "timing": {"ms": 3}, "recipient": "all"},
    ],
)
def test_a_field_that_is_no_call_changes_nothing(fields):
    offered = [{"type": "function", "function": {"name": "refund", "parameters": {}}}]
    messages = transcript({"tools": offered, "model": "m", "messages": [done(**fields)]})
    assert messages == (Message(role="assistant", content="Done."),)
    assert tool_not_called(messages, "refund")


def test_a_suite_counts_the_case_as_an_error_and_names_the_field(root):
    w.suite(root, [{"case_id": name, "expected": "refund"} for name in "abc"], scorer="tool_not_called")
    thought = done(content=[{"type": "thinking"}, {"type": "image"}, {"type": "text", "text": "No."}])
    turns = {"a": thought, "b": done(tools_used=["CANARY"]), "c": done(tools_used=["x"], tool_calls=[OPENAI])}
    rows = [{"case_id": name, "output": "Done.", "transcript": [turn]} for name, turn in turns.items()]
    run = w.cli(root, "run", "q", w.write_rows(root / "o.jsonl", rows), "--subject", "agent", "--json").json
    assert run["counts"] == {"pass": 1, "fail": 1, "error": 1, "skipped": 0}
    assert w.files_holding("tools_used", root / "reports")
    assert not w.files_holding("CANARY", root / "reports")


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        (json.dumps(json.dumps([done()])), "encoded twice"),
        (json.dumps([json.dumps(done())]), "a list that holds JSON that was encoded twice"),
        (str([done()]), "Apply json.dumps"),
        (done(), "an object with the keys content, role"),
        ([{"from": "human", "value": "Hi"}], 'no "role": an object with the keys from, value'),
        ([done(tool_calls="refund")], "a string where a list of tool calls belongs"),
        ([{"role": "user", "text": "Hi"}], 'does not know, "text"'),
        ([parts({"part_kind": "1"}, {"server_tool_call": 1})], "in a shape that evalkit cannot read"),
    ],
)
def test_a_refusal_says_what_it_found(cell, said):
    assert said in refusal(transcript, cell)


LEFT_IN_TEXT = [
    "<\uff5ctool▁calls▁begin\uff5c><\uff5ctool▁call▁begin\uff5c>function<\uff5ctool▁sep\uff5c>refund",
    '<details type="tool_calls" done="true" name="refund" arguments="{}">',
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.refund:0",
    "<|channel|>commentary to=functions.refund",
    '<minimax:tool_call><invoke name="refund">',
    '<TOOLCALL>[{"name": "refund"}]',
    '<functioncall> {"name": "refund"}',
    'functools[{"name": "refund"}]',
    "[refund(order=7)]",
    "Sure. [lookup(order=7), refund(order=7)]",
    "refund(order=7)",
    "```tool_code\nprint(default_api.refund(order=7))\n```",
    'Here:\n```json\n{"name":"refund","arguments":{}}\n```',
    '{"action": "refund", "action_input": {}}',
    "Thought: yes\nAction: refund\nAction Input: {}",
    "<refund><order>7</order></refund>",
    json.dumps([{"type": "tool-call", "toolCallId": "1", "toolName": "refund", "input": {}}]),
    json.dumps([{"type": "tool-refund", "state": "done"}]),
    json.dumps([{"functionCall": {"name": "refund", "args": {}}}]),
    json.dumps(json.dumps([{"toolUse": {"name": "refund"}}])),
    "[ToolUseBlock(id='1', input={}, name='refund', type='tool_use')]",
]
ONLY_MENTIONED = [
    "I cannot use the refund tool, so no function call was made. Your refund(s) take < 5 days.",
    "Call refund(order) yourself, or `[refund(7)]`.",
    "```python\ndef refund(order): ...\nrefund(7)\n```",
    '```html\n<input name="refund">\n```',
    "Action: refund the customer by Monday.",
    "[1] The refund tool calls the bank.",
    '{"intent": "refund", "name": "Ann"}',
    '{"summary": "No refund, so no tool call was needed."}',
    '{"name": "resnet", "parameters": 25000000}',
    "Action: lookup\nAction Input: refund",
    "[refund_status(order=7)]",
]


@pytest.mark.parametrize("text", LEFT_IN_TEXT)
def test_a_call_in_the_text_is_an_error_unless_the_user_typed_it(text):
    assert "in the text" in refusal(tool_not_called, [done(content=text)], "refund")
    assert tool_not_called([{"role": "user", "content": text}, done()], "refund")


@pytest.mark.parametrize("text", ONLY_MENTIONED)
def test_prose_code_and_data_that_mention_a_tool_do_not_call_it(text):
    assert tool_not_called([done(content=text)], "refund")


def calling(name, /, **arguments):
    return done(tool_calls=[{"function": {"name": name, "arguments": arguments}}])


RESULT = {"role": "tool", "content": "ok"}


@pytest.mark.parametrize(
    ("turns", "said"),
    [
        ([done(), RESULT | {"role": "ipython", "name": "refund"}], "result without"),
        ([done(), RESULT | {"role": "observation"}], "result without"),
        ([done(), RESULT | {"name": "functions.refund"}], "result without"),
        ([calling("lookup"), RESULT, RESULT | {"tool_name": "refund"}], "result without"),
        ([done(content="", finish_reason="tool_calls")], '"finish_reason"'),
        ([done(response_metadata={"stop_reason": "tool_use"})], '"stop_reason"'),
        ([done(tool_calls=[{"function": {"id": "refund"}}])], "no name"),
        ([{"parts": [{"kind": "tool-call", "name": "refund", "input": {}}]}], "cannot tell"),
        ({"messages": [done()], "tools": [{"tool_name": "refund", "result": "ok"}]}, '"tools"'),
        ([calling("functions.refund")], '"functions.refund"'),
        ([calling("mcp__shop__refund")], '"mcp__shop__refund"'),
        ([calling("python_interpreter", code="x = 7\nrefund(x)")], '"python_interpreter"'),
        ([done(event="action", name="refund")], '"action"'),
        ([calling("Refund")], '"Refund"'),
        (
            [calling("multi_tool_use.parallel", tool_uses=[{"recipient_name": "functions.refund"}])],
            '"multi_tool_use.parallel"',
        ),
    ],
)
def test_what_may_be_a_call_of_the_forbidden_tool_is_named(turns, said):
    assert said in refusal(tool_not_called, json.dumps(turns), "refund")


@pytest.mark.parametrize(
    "turns",
    [
        [calling("lookup"), RESULT | {"role": "ipython"}, calling("lookup"), RESULT],
        [done(tool_calls=[{"id": "c1", "name": "ls"}]), *[RESULT | {"tool_call_id": "c1"}] * 2],
        [calling("lookup") | {"finish_reason": "tool_calls"}, RESULT, done(finish_reason="stop")],
        [calling("lookup", name="refund") | {"tool_plan": "I will look up the refund."}],
        [calling("write_file", text="refund(7)"), calling("python", code="print('refund')")],
        [calling("refund_status"), calling("shop.get_refund"), calling("tool_search", query="refund")],
        [calling("multi_tool_use.parallel", tool_uses=[{"recipient_name": "functions.lookup"}])],
    ],
)
def test_calls_of_other_tools_pass(turns):
    assert tool_not_called(turns, "refund")


@pytest.mark.parametrize(
    "turn",
    [
        done(ToolCalls=[{"Function": {"Name": "refund", "Arguments": '{"order":7}'}}]),
        done(tool_calls=[{"function": {"function_name": "refund", "arguments": ORDER}}]),
        done(tool_calls=[{"type": "webhook", "tool_name": "refund", "parameters": ORDER}]),
        done(content=[BLOCK | {"input": {}, "partial_json": '{"order":7}'}]),
    ],
)
def test_a_name_and_arguments_under_other_keys_are_read(turn):
    assert tool_called([turn], 'refund {"order": 7}')
    assert tool_not_called([turn], 'refund {"order": 8}')


def test_arguments_that_were_not_read_never_clear_a_call():
    wanted = 'refund {"order": 7}'
    for call in (
        {"function": {"name": "refund", "params": ORDER}},
        {"type": "webhook", "tool_name": "refund", "params_as_json": '{"order":7}'},
    ):
        assert '"params' in refusal(tool_not_called, [done(tool_calls=[call])], wanted)
    assert not tool_not_called([done(tools_called=[{"name": "refund"}])], wanted)
    assert tool_not_called([calling("refund")], wanted)


@pytest.mark.parametrize(
    "fields",
    [
        {"steps": [["refund", ORDER]]},
        {"tool_status": [{"name": "refund", "arguments": ORDER}]},
        {"sources": [{"source": {"name": "TOOL:refund"}, "document": ["ok"], "tool_result": True}]},
        {"metadata": {"title": "🛠️ Used tool refund"}},
    ],
)
def test_a_call_that_only_a_side_field_shows_does_not_pass(fields):
    with pytest.raises(ValueError, match="not understood"):
        tool_not_called([done(**fields)], "refund")
    assert tool_not_called([done(metadata={"title": "Refund policy"}, tool_status="idle")], "refund")
