"""What is sent to a server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Error, shown, verdict

from evalkit._judges import grade
from evalkit._judges.prompt import PROMPT_VERSION, grading_prompt
from evalkit._values.digest import digest
from evalkit._values.item_view import ItemView, Message, ToolCall

VIEWS = [ItemView(output=str(n)) for n in range(3)]
FULL = ItemView(
    input="the input",
    output="the output",
    reference="the reference",
    transcript=(
        Message(role="assistant", tool_calls=(ToolCall(name="ls", arguments="-la", id="task-17-call"),)),
        Message(role="tool", content="the listing", tool_call_id="task-17-call"),
    ),
    workspace={"b.py": "the second file", "a.py": "the first file"},
)


def test_the_prompt_does_not_change_without_its_version():
    prompt = grading_prompt("The rubric.", FULL)
    assert (PROMPT_VERSION, digest([prompt.system, prompt.user, prompt.schema])) == (
        1,
        "02b39fbf1893c96775fffdf0",
    )


def test_the_prompt_shows_the_whole_view_and_no_id():
    user = grading_prompt("The rubric.", FULL).user
    for part in ("input", "output", "reference", "listing", "first file", "second file"):
        assert f"\nthe {part}\n" in user
    assert 'name="ls" call=1>\n-la\n' in user
    assert 'role="tool" call=1>' in user
    assert "task-17" not in user


@given(st.text())
def test_text_cannot_close_its_block_with_a_tag_that_it_has_seen(text):
    seen = grading_prompt("The rubric.", ItemView(output=text)).user
    user = grading_prompt("The rubric.", ItemView(output=seen)).user
    closing_tag = user.splitlines()[-3]
    assert closing_tag.startswith("</output-")
    assert user.count(closing_tag) == 1
    assert shown(user) == seen


def test_no_decoding_setting_is_sent_unless_it_is_set(server, provider, cache):
    grade(server.settings(provider), VIEWS[:1], cache=cache)
    assert set(server.requests[0].body) - {"system"} == {"model", "messages", "max_tokens"}


def test_decoding_settings_are_sent_in_each_providers_words(server, cache):
    for provider in ("openai", "anthropic"):
        settings = server.settings(provider, temperature=0, reasoning_effort="low", structured_output=True)
        grade(settings, VIEWS[:1], cache=cache)
    openai, anthropic = (request.body for request in server.requests)
    assert openai["temperature"] == anthropic["temperature"] == 0
    assert openai["reasoning_effort"] == anthropic["output_config"]["effort"] == "low"
    for schema in (openai["response_format"]["json_schema"], anthropic["output_config"]["format"]):
        assert list(schema["schema"]["properties"]) == ["analysis", "reason", "pass", "score"]


def test_a_model_that_refuses_max_tokens_gets_max_completion_tokens_from_then_on(server, cache):
    refusal = Error(
        400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    server.script = lambda prompt: refusal if "max_tokens" in server.requests[-1].body else verdict(True)
    grading = grade(server.settings(concurrency=1, retries=0), VIEWS, cache=cache)
    assert [v.passed for v in grading.verdicts] == [True] * 3
    assert [r.body.get("max_completion_tokens") for r in server.requests] == [None, 2048, 2048, 2048]


@pytest.mark.parametrize(("variable", "sent"), [(None, "usual-key"), ("JUDGE_KEY", "named-key")])
def test_the_key_comes_from_its_variable(server, provider, cache, monkeypatch, variable, sent):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "usual-key")
    monkeypatch.setenv("JUDGE_KEY", "named-key\n")
    grade(server.settings(provider, api_key_env=variable), VIEWS[:1], cache=cache)
    assert [v.removeprefix("Bearer ") for v in server.requests[0].headers.values() if "-key" in v] == [sent]


def test_a_judge_with_no_key_is_sent_none_from_the_environment(server, provider, cache, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN"):
        monkeypatch.setenv(f"{provider.upper()}_{name}", "sk-secret")
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", "authorization: sk-secret\nX-Key: sk-secret")
    assert grade(server.settings(provider), VIEWS[:1], cache=cache).verdicts[0].passed
    assert "sk-secret" not in str(server.requests[0])
