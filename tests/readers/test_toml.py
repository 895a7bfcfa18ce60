from typing import Annotated, Literal

import pytest
from pydantic import Field, RootModel, field_validator
from readers.reading import refusal

from evalkit._readers import read_toml
from evalkit._values.frozen import Settings


class Thresholds(Settings):
    kappa: float = Field(0.6, le=1)
    alpha: float | Literal[False] = 0.7

    @field_validator("kappa")
    @classmethod
    def only_stricter(cls, value):
        if 0 < value < 0.6:
            raise ValueError("a floor can only be raised. Use 0.6 or more.")
        return value


class Study(Settings):
    question: str
    judges: tuple[str, ...] = ()
    thresholds: Thresholds = Thresholds()


class Judge(Settings):
    model: str
    provider: Literal["openai", "recorded"] = "openai"


Judges = RootModel[dict[str, Judge]]

TEXT = 'question = """Réussi ?\n\nOui"""\n[thresholds]\nalpha = false\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_any_encoding_and_line_end_gives_the_same_settings(save, encoding, line_end):
    study = read_toml(save(TEXT.replace("\n", line_end).encode(encoding), "s.toml"), Study)
    assert study == Study(question="Réussi ?\n\nOui", thresholds=Thresholds(alpha=False))


@pytest.mark.parametrize(("line_end", "gap"), [("\r", "\n"), ("\r\r\n", "\n\n"), ("\n", "\n\n")])
def test_what_the_first_release_registered_can_be_read_again(save, line_end, gap):
    path = save(TEXT.replace("\n", line_end), "s.toml")
    assert read_toml(path, Study, as_first_release=True).question == f"Réussi ?{gap}Oui"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ': the key "question" is missing'),
        ('qestion = "q"', ': unknown key "qestion". Did you mean "question"?'),
        ('colour = "red"', "use one of: question, judges, thresholds"),
        ("[thresholds]\nKapa = 1", 'unknown key "thresholds.Kapa". Did you mean "kappa"?'),
        ('[thresholds]\nquestion = "q"', "Move it above the first [table]"),
        ("kappa = 0.7", "Move it under [thresholds]"),
        ("question = 3", ', key "question": 3 is not allowed. It must be text in quotes.'),
        ('question = "q"\njudges = "a"', "It must be a list"),
        (
            'question = "q"\nthresholds.kappa = 2',
            '"thresholds.kappa": 2 is not allowed. It must be less than',
        ),
        ('question = "q"\nthresholds.kappa = 0.5', '"thresholds.kappa": a floor can only be raised. Use 0.6'),
        ('question = "q"\nthresholds.kappa = false', '"thresholds.kappa": true or false is not allowed'),
        ('question = "q"\nthresholds.kappa = nan', "nan is not allowed"),
        ('question = "q"\nthresholds.alpha = "off"', "It must be a valid number or false."),
        ("\nquestion = “q”", ", line 2: this is not valid TOML (invalid value). Use straight quotes"),
        ("kappa = 0,7", "decimal point"),
        ("kappa = .7", "zero before"),
        ("alpha = False", "in lower case"),
        ("question = why", "Put text in quotes"),
        ('question = "C:\\Users"', "Double each backslash"),
        ('question: "q"', "with an equals sign"),
        ('question = "a"\nquestion = "b"\n', "Keep one of the two"),
        ('question = "open\n', "Close the quote"),
        ('question = """open', "Close any open quote"),
        ("question = " + "[" * 5000, "nested over the limit"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_gets_its_place_cause_and_way_out(save, text, message):
    found = refusal(read_toml, save(text, "s.toml"), Study)
    assert found.startswith("s.toml")
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[llama3.3]\nmodel = "m"', 'write "llama3.3"'),
        ('[gpt-4.1-mini]\nmodel = "m"', 'write "gpt-4.1-mini"'),
        ('[llama3:70b]\nmodel = "m"', "Put the name in quotes"),
        ('[a]\nmodle = "m"', 'unknown key "a.modle". Did you mean "model"?'),
        ('[a]\nmodel = "m"\nprovider = "OpenAI"', "It must be 'openai' or 'recorded'"),
        ('model = "m"', "It must be a table"),
    ],
)
def test_a_file_of_named_tables_gets_the_same_help(save, text, message):
    assert message in refusal(read_toml, save(text, "judges.toml"), Judges)


class Human(Settings):
    kind: Literal["human"]


class Model(Settings):
    kind: Literal["model"]


def test_the_key_that_tells_kinds_apart_is_named(save):
    annotators = RootModel[dict[str, Annotated[Human | Model, Field(discriminator="kind")]]]
    assert 'the key "a.kind" is missing' in refusal(read_toml, save("[a]", "s.toml"), annotators)
    wrong = refusal(read_toml, save('a.kind = "Human"', "s.toml"), annotators)
    assert wrong == """s.toml, key "a.kind": "Human" is not allowed. It must be one of 'human', 'model'."""
