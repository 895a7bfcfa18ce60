import hashlib

import pytest

from evalkit._judges import ACCESS_KEYS, Identity, JudgeSettings, load_judges
from evalkit._values.errors import BadInputError

STRICT = {"provider": "openai", "model": "m", "rubric": "r", "base_url": "http://127.0.0.1:1/v1"}


def test_an_id_is_the_hash_of_what_is_set_and_of_nothing_else():
    spelled = (
        b'{"decoding":{"max_tokens":2048},"model":"m","prompt_version":1,"provider":"openai","rubric":"r"}'
    )
    assert JudgeSettings(**STRICT).identity().id == hashlib.sha256(spelled).hexdigest()[:24]


def test_a_setting_from_a_later_release_leaves_ids_alone():
    class Later(JudgeSettings):
        top_p: float | None = None

    assert Later(**STRICT).identity().id == JudgeSettings(**STRICT).identity().id
    assert Later(**STRICT, top_p=0.5).identity().id != JudgeSettings(**STRICT).identity().id


def test_an_id_survives_storage():
    identity = JudgeSettings(**STRICT, temperature=1, structured_output=True).identity()
    assert Identity.model_validate_json(identity.model_dump_json()).id == identity.id


def test_every_key_but_the_access_keys_changes_the_identity():
    changes = {
        "provider": "anthropic",
        "model": "n",
        "rubric": "s",
        "version": "2",
        "max_tokens": 9,
        "temperature": 0,
        "reasoning_effort": "low",
        "structured_output": True,
        "base_url": "http://127.0.0.1:2",
        "api_key_env": "",
        "concurrency": 1,
        "timeout": 1,
        "retries": 0,
        "input_price": 2,
        "output_price": 2,
    }
    assert {*changes, "function", "examples"} == set(JudgeSettings.model_fields)  # These two name files.
    keys = STRICT | {"input_price": 1, "output_price": 1}
    before = JudgeSettings(**keys).identity().id
    assert {
        k for k, v in changes.items() if JudgeSettings(**keys | {k: v}).identity().id == before
    } == ACCESS_KEYS


def test_a_recorded_judge_needs_no_rubric_or_key_and_owes_nothing_to_our_prompt(tmp_path):
    path = tmp_path / "judges.toml"
    assert load_judges(path) == {}
    path.write_text('[old]\nprovider = "recorded"\nmodel = "gpt-4"\n')
    judge = load_judges(path)["old"]
    assert (judge.is_live, judge.has_credential()) == (False, True)
    assert judge.identity() == Identity(provider="recorded", model="gpt-4")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "needs a rubric"),
        ('rubric = " "', "rubric"),
        ('rubric = "r"\ntemprature = 0', "temprature"),
        ('rubric = "r"\nbase_url = "127.0.0.1:11434"', "starts with http"),
        ('rubric = "r"\napi_key_env = "sk-secret"', "must name the environment variable"),
        ('rubric = "r"\ninput_price = 1', "both input_price and output_price"),
        ('rubric = "r"\nconcurrency = 0', "concurrency"),
    ],
)
def test_a_mistake_in_judges_toml_is_named(tmp_path, lines, message):
    path = tmp_path / "judges.toml"
    path.write_text(f'[strict]\nprovider = "openai"\nmodel = "m"\n{lines}\n')
    with pytest.raises(BadInputError, match=message) as raised:
        load_judges(path)
    assert "sk-secret" not in str(raised.value)
