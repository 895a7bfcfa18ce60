"""The server of links, on loopback: sharing out the work, and each of its guards."""

import json
import logging
import socket
import stat
from collections import Counter

import httpx
import pytest
import workspaces
from labelling.links import Client, sharing
from labelling.sessions import answers, on_disk
from labelling.studies import KINDS, study

import evalkit
from evalkit._labelling import opening, team
from evalkit._labelling.share import server
from evalkit._labelling.share.address import Address

WRONG = (403, "This link is wrong.")


@pytest.fixture
def root(tmp_path):
    """Six items that need two labels each, from a, b and c."""
    return study(tmp_path, KINDS["pass_fail"], 6)


@pytest.fixture
def served(root):
    with sharing(root) as running:
        yield running


@pytest.fixture
def a(served):
    return Client(served.links["a"])


def said(response):
    return response.status_code, response.text


def test_people_at_once_share_the_work_with_no_label_to_spare_and_overlap_at_once(tmp_path):
    root = study(tmp_path, KINDS["graded"], 12)
    with sharing(root) as running:
        people = [*map(Client, running.links.values())]
        for turn in range(100):
            if (person := people[turn % 3]).shown:
                person.answer("3")
            else:
                person.ask()
            if turn == 11:
                assert sum(gold.state == "settled" for gold in on_disk(root).gold_of("depth").values()) >= 2
    lines = on_disk(root).labels.by_id.values()
    assert [*Counter((x.task_id, x.criterion) for x in lines).values()] == [2] * 24
    assert {x.annotator for x in lines} == {"a", "b", "c"}


def test_someone_who_comes_later_starts_with_the_items_that_have_one_label(a, served):
    begun = {a.shown}
    a.answer()
    begun.add(a.shown)
    a.answer()
    a.ask(present=False)
    b = Client(served.links["b"])
    for _ in range(2):
        begun.remove(b.shown)
        b.answer()


@pytest.mark.parametrize("leaving", ["closes the page", "goes silent", "skips"])
def test_an_item_that_is_open_with_enough_others_comes_back_when_one_leaves(tmp_path, leaving, monkeypatch):
    with sharing(study(tmp_path, KINDS["pass_fail"], 2)) as running:
        a, b, c = map(Client, running.links.values())
        held = a.shown
        assert b.shown == held != c.shown
        c.answer()
        assert (c.shown, c.content["left"], c.content["with_others"]) == (None, 1, 1)
        if leaving == "goes silent":
            monkeypatch.setattr(team, "HOLD_SECONDS", -1)
        b.ask(
            **{"closes the page": {"present": False}, "skips": {"move": "skip"}}.get(
                leaving, {"present": True}
            )
        )
        c.ask()
        assert c.shown == held
        c.answer()
        a.answer()
        if leaving != "skips":
            # b had read it, so the answer is kept though the item no longer needs it.
            assert b.answer("fail")["said"] == "Saved: fail."


def test_models_labels_count_towards_enough_but_never_alone(tmp_path):
    people = workspaces.MODELS + '\nd = { kind = "human" }'
    with sharing(
        study(tmp_path, KINDS["pass_fail"], 1, given=("pass", "pass"), annotators=people)
    ) as running:
        c, d = map(Client, running.links.values())
        assert (c.shown, d.shown) == ("t000", None)


def test_auditors_do_not_get_the_same_item(tmp_path):
    with sharing(study(tmp_path, KINDS["pass_fail"], 2, given=("pass", "fail")), "audit") as running:
        a, b, c = map(Client, running.links.values())
        assert ({a.shown, b.shown}, c.shown) == ({"t000", "t001"}, None)
        assert [label["annotator"] for label in a.content["labels"]] == ["a", "b"]


def test_the_owner_sees_each_persons_progress_as_it_happens(a, capsys):
    assert a.shown
    a.answer()
    a.ask(move="back")
    assert capsys.readouterr().err == "a: 0 done, 6 left\na: 1 done, 5 left\n"


def test_a_link_and_an_answer_in_flight_survive_a_restart(root):
    with sharing(root) as before:
        a = Client(before.links["a"])
        first = a.shown
    with sharing(root, port=before.port) as after:
        assert after.links == before.links
        assert a.answer("fail", "Late.")["said"] == "Saved: fail."
    assert answers(root) == [(first, 0, "Late.")]


def test_a_running_server_takes_in_new_items_and_people(root, a, served):
    while a.shown:
        a.answer()
    evalkit.pack("s", workspaces.items(7), workspace=root)
    workspaces.edit(root / "protocols/s.toml", "[annotators]", '[annotators]\nd = { kind = "human" }')
    evalkit.register("s", amend="One more person.", workspace=root)
    a.ask()
    assert a.shown == "t006"
    assert Client(workspaces.cli(root, "label", "s", "--share", "--revoke", "d").out.split()[1]).shown


def test_a_wrong_link_is_told_that_and_nothing_else(root, served, a):
    with sharing(root, "audit") as audit, sharing(workspaces.study(root, "other"), study="other") as other:
        secrets = [
            "",
            "a",
            a.secret[:-1],
            a.secret.swapcase(),
            *(Client(x.links["a"]).secret for x in (audit, other)),
        ]
        assert said(Client(served.links["a"], audit.url).post()) == WRONG
    assert [said(Client(f"{served.url}#{secret}").post()) for secret in secrets] == [WRONG] * 6
    page = httpx.get(served.url, trust_env=False)
    assert page.status_code == 200
    assert not any(word in page.text for word in ("Is it right", "question 1", a.secret))


def test_a_spot_checks_link_does_not_open_an_audit(tmp_path):
    root = study(tmp_path, KINDS["pass_fail"], given=("pass", "pass"), annotators=workspaces.MODELS)
    with sharing(root, "audit", spot_check=2) as check, sharing(root, "audit") as audit:
        assert Client(check.links["c"]).ask()["content"]["labels"] == []
        assert said(Client(check.links["c"], audit.url).post()) == WRONG


def test_an_audits_link_cannot_open_an_item_that_was_handed_out_for_labelling(root, a):
    evalkit.import_labels("s", workspaces.labels({a.shown: True}, "b"), workspace=root)
    with sharing(root, "audit") as audit:
        content = Client(audit.links["a"]).ask(turn=a.content["turn"])["content"]
    assert (content["item"], content["labels"]) == (None, [])


def test_a_link_reads_no_id_or_other_label_even_in_an_error(tmp_path, capsys):
    hidden = {name: f"hidden-{name}" for name in ("task_id", "family", "stratum", "cluster")}
    root = workspaces.study(tmp_path, rows=[hidden | {"output": "Shown."}], labelled=False)
    evalkit.import_labels(
        "s", workspaces.labels({"hidden-task_id": False}, "b", rationale="#hidden"), workspace=root
    )
    with sharing(root) as running:
        a = Client(running.links["a"])
        replies = [a.ask(), a.answer(), a.ask(move="back")]
        with (root / "labels/s/pack.jsonl").open("a") as pack:
            pack.write(json.dumps(hidden | {"output": "Another."}) + "\n")
        replies.append(a.answer("fail"))
    assert "Shown." in str(replies[0])
    assert "Tell the person who sent you this link" in replies[-1]["error"]
    assert "hidden" not in str(replies)
    assert 'has the id "hidden-task_id"' in capsys.readouterr().err


def test_a_link_cannot_write_as_someone_else(root, served, a):
    b = Client(served.links["b"])
    first = b.shown
    assert a.answer(turn=b.content["turn"])["error"]
    assert a.answer(annotator="b", name="b")["said"] == "Saved: pass."
    assert (answers(root, "a"), answers(root, "b")) == ([(first, 1, "")], [])


def test_revoking_ends_a_link_at_once_in_a_running_server_and_prints_a_new_one(root, served, a):
    assert a.shown
    done = workspaces.cli(root, "label", "s", "--share", "--revoke", "a")
    name, link = done.out.splitlines()[0].split()
    assert (done.code, name, "no longer works" in done.out) == (0, "a:", True)
    assert said(a.post()) == WRONG
    assert Client(link).shown == Client(served.links["b"]).shown == a.shown
    assert "had no link for this work" in workspaces.cli(root, "audit", "s", "--share", "--revoke", "a").out


def test_a_withdrawn_annotators_link_is_dead_and_their_items_go_back_to_the_others(root, served, a):
    evalkit.import_labels("s", workspaces.labels(workspaces.truth(6), "bc"), workspace=root)
    c = Client(served.links["c"])
    assert (a.shown, c.shown) == (None, None)
    workspaces.edit(
        root / "protocols/s.toml", 'c = { kind = "human"', 'c = { withdrawn = "Careless.", kind = "human"'
    )
    evalkit.register("s", amend="Without c.", workspace=root)
    assert (said(c.post()), said(c.post(present=True))) == (WRONG, WRONG)
    assert a.ask()["content"]["left"] == 6
    with sharing(root) as again:
        assert [*again.links] == ["a", "b"]


def test_a_secret_is_long_lies_in_one_private_file_and_is_never_logged(root, served, a, capsys, caplog):
    caplog.set_level(logging.DEBUG)
    assert a.shown
    a.answer()
    a.post(move="sideways")
    (file,) = workspaces.files_holding(a.secret, root)
    assert file.is_relative_to(root / ".evalkit")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert 6 * len(a.secret) >= 128
    assert served.links["a"] == f"{served.url}#{a.secret}"
    assert a.secret not in caplog.text + str(capsys.readouterr())


def test_only_its_own_routes_are_answered(served, a):
    for path in ("api/kernels", "labels/s/pack.jsonl", "%2e%2e/protocols/s.toml", "favicon.ico"):
        assert (
            said(a.http.get(served.url + path))
            == said(Client(served.links["a"], served.url + path).post())
            == (404, "Not Found")
        )
    assert {a.http.request(method, served.url).status_code for method in ("PUT", "DELETE", "OPTIONS")} == {
        405
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.test"}, 421),
        ({"Host": "other.test", "Origin": "http://other.test"}, 421),
        ({"Origin": "https://other.test"}, 421),
        ({"Origin": "http://127.0.0.1:1"}, 421),
        ({"Origin": "http://labels.test"}, 421),
        ({"Origin": "null"}, 421),
        ({"Origin": "https://labels.test"}, 200),
        ({"Host": "labels.test", "Origin": "https://labels.test"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
    ],
)
def test_host_and_origin_are_checked(root, headers, status):
    """The names are only words in a header: every request goes to the server on loopback."""
    with sharing(root, url="https://Labels.test:443/team/") as running:
        assert running.links["a"].startswith("https://labels.test/team/#")
        for path in ("", "team/"):
            assert Client(running.links["a"], running.url + path).post(headers).status_code == status


def test_every_response_has_a_strict_policy_and_sends_no_referer(served, a):
    for response in (a.http.get(served.url), a.post(), a.http.post(served.url), a.http.get(f"{served.url}x")):
        policy = response.headers["Content-Security-Policy"]
        assert {"default-src 'none'", "connect-src 'self'", "frame-ancestors 'none'"} < {*policy.split("; ")}
        assert "unsafe" not in policy
        assert (response.headers["Referrer-Policy"], response.headers["Cache-Control"]) == (
            "no-referrer",
            "no-store",
        )


def test_a_request_that_is_too_large_or_malformed_stores_nothing(root, served, a):
    assert a.shown
    with socket.create_connection(("127.0.0.1", served.port)) as raw:
        raw.sendall(f"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {2**20 + 1}\r\n\r\n".encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 400")
    for body in (b"", b"\xff", b"[]", b'{"id": "x", "draft": {"answer": 1}}', b"[" * 10_000):
        assert a.http.post(a.url, content=body, headers={"Evalkit-Link": a.secret}).status_code == 400
    assert answers(root) == []
    assert a.answer(rationale="😀" * 50_000)["said"] == "Saved: pass."


def test_too_many_requests_slow_only_their_sender(served, a, monkeypatch):
    clock, stranger = [0], Client(f"{served.url}#wrong")
    monkeypatch.setattr(server, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(server, "MOST_STRANGERS", 3)
    assert [stranger.post().status_code for _ in range(4)] == [403, 403, 403, 429]
    assert [a.post(present=True).status_code for _ in range(41)] == [200] * 40 + [429]
    assert Client(served.links["b"]).shown
    clock[0] += 1
    assert a.shown


@pytest.mark.parametrize(
    "address",
    [
        Address("0.0.0.0", 1),
        Address("192.0.2.1", 1),
        Address(url="http://labels.test"),
        Address("::", 1, "http://localhost"),
    ],
)
def test_an_address_beyond_loopback_needs_encryption(address):
    """Only the rule is asked. Nothing listens, and nothing connects."""
    with pytest.raises(evalkit.BadInputError, match="Give --certfile"):
        address.public()
    assert address._replace(url="https://labels.test/x").public() == "https://labels.test/x/"
    assert (
        address._replace(url=None, port=1, host="192.0.2.1", certfile="x").public() == "https://192.0.2.1:1/"
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--annotator NAME (a, b, c), or give everyone a link with --share"),
        ("--annotator a --url https://labels.test", "Add --share"),
        ("--share --annotator z", "not a registered annotator"),
        ("--share --revoke z", "not a registered annotator"),
        ("--share --url labels.test", "cannot be the address"),
        ("--share --url https://labels.test/?x", "cannot be the address"),
        ("--share --url https://labels.test:x", "cannot be the address"),
        ("--share --url http://labels.test", "Give --certfile"),
        ("--share --certfile absent.pem", "certificate cannot be used: No such file"),
        ("--share --certfile protocols/s.toml", "certificate cannot be used"),
        ("--share --keyfile protocols/s.toml", "certificate cannot be used"),
        ("--share --port TAKEN", "cannot be used: address already in use"),
    ],
)
def test_a_mistake_is_refused_before_any_link_is_made(root, flags, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = workspaces.cli(
            root, "label", "s", *flags.replace("TAKEN", str(taken.getsockname()[1])).split()
        )
    assert (done.code, cause in done.err, done.out) == (2, True, "")
    assert not (root / ".evalkit/links").exists()


def test_the_command_prints_a_link_for_each_person_and_the_same_ones_next_time(tmp_path, monkeypatch, capsys):
    root, printed = (
        study(
            tmp_path,
            KINDS["pass_fail"],
            1,
            annotators=workspaces.PEOPLE + '\nbot = { kind = "model", model = "m" }',
        ),
        [],
    )

    def visit(_):
        printed.append(dict(line.split(": ") for line in capsys.readouterr().out.splitlines()))
        if (b := Client(printed[-1]["b"])).shown:
            b.answer()

    monkeypatch.setattr(opening, "wait_for_interrupt", visit)
    result = evalkit.label("s", share=True, workspace=root)
    evalkit.label("s", share=True, annotator="b", workspace=root)
    assert ([*printed[0]], printed[1]) == (["a", "b", "c"], {"b": printed[0]["b"]})
    assert result.to_dict() == {
        "study": "s",
        "work": "label",
        "done": {"b": 1},
        "incomplete": 1,
        "unresolved": 0,
    }
    assert "Items done: 1 by b." in result._repr_html_()


def test_half_a_surrogate_pair_in_an_item_or_a_rationale_does_not_stop_the_screen(tmp_path):
    root = workspaces.study(tmp_path, rows=workspaces.items(1, output="**Cut** \ud83d"), labelled=False)
    evalkit.import_labels("s", workspaces.labels({"t000": True}, "a", rationale="#x \ud83d"), workspace=root)
    with sharing(root) as running:
        content = Client(running.links["a"]).ask(move="back")["content"]
    assert (content["passages"][1]["text"], content["own"]["rationale"]) == ("**Cut** \ufffd", "#x \ufffd")
