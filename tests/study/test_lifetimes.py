"""Whatever is done to a study, `status`, `findings` and the gate agree on each judge's standing."""

import random
from collections import Counter
from contextlib import suppress

import pytest
import workspaces as w
from loopback import Loopback, shown, verdict
from rounds import amend, judged, label, status, truth, week

import evalkit

PEOPLE = "\n".join(f'{name} = {{ kind = "human" }}' for name in "abcd")
BLOCKS = {"judge_uncalibrated", "judge_below_target"}


class Life:
    """A model of what the user has done, beside the workspace."""

    def __init__(self, root, server, seed):
        self.root, self.server, self.random = root, server, random.Random(seed)
        self.gold, self.weeks, self.rubric, self.people, self.model = (
            w.truth(),
            0,
            "Pass if right.",
            [*"abcd"],
            0,
        )
        self.labelled = set(self.gold)
        w.study(root, judges_toml=self.toml(), annotators=PEOPLE, keys="labels_per_item = 1", labelled=False)
        label(root, self.gold, "a")
        self.author = dict.fromkeys(self.gold, "a")
        judged(root, w.cases(2))

    def toml(self):
        return self.server.toml("judge", model=f"model-{self.model}", retries=0)

    def calibrate(self):
        result = w.calibrate(self.root, [])
        judge = result.judges["judge"]
        if judge.is_decided:
            assert status(self.root).judges["judge"].standing == judge.outcome

    def correct(self):
        for key in self.random.sample(
            sorted(self.labelled), min(self.random.choice([1, 14]), len(self.labelled))
        ):
            self.gold[key] = not self.gold[key]
            label(self.root, {key: self.gold[key]}, self.author[key], revise=True)

    def draw(self):
        self.weeks += 1
        pool, abandon = week(f"w{self.weeks}", 20), self.random.choice([None, None, "No time."])
        evalkit.pack("s", pool, sample=16, round=f"w{self.weeks}", abandon=abandon, workspace=self.root)
        ids = (self.root / "labels/s/pack.jsonl").read_text()
        self.gold |= {key: gold for key, gold in truth(pool).items() if f'"{key}"' in ids}
        if self.random.random() < 0.7:
            self.finish()

    def finish(self):
        who, waiting = self.random.choice(self.people), self.gold.keys() - self.labelled
        if waiting:
            label(self.root, {key: self.gold[key] for key in waiting}, who)
            self.labelled, self.author = self.labelled | waiting, self.author | dict.fromkeys(waiting, who)

    def reword(self):
        new = self.random.choice(["Pass if right.", "Pass if kind."])
        try:
            amend(self.root, self.rubric, new)
        except evalkit.BadInputError:
            w.edit(self.root / "protocols/s.toml", new, self.rubric)
        else:
            self.rubric = new

    def withdraw(self):
        if len(self.people) > 1:
            who = self.people.pop(self.random.randrange(len(self.people)))
            amend(
                self.root, f'{who} = {{ kind = "human"', f'{who} = {{ withdrawn = "Careless.", kind = "human"'
            )
            self.labelled -= {key for key, author in self.author.items() if author == who}

    def swap_model(self):
        self.model = self.random.randrange(3)
        (self.root / "protocols/judges.toml").write_text(self.toml())

    def drift(self):
        self.server.careless = not self.server.careless

    def standings(self):
        """The gate's, and those of `status` and `findings`."""
        gate = w.gate(self.root, w.outputs(2))
        assert BLOCKS.isdisjoint(gate.reasons) == (gate.judge.standing == "graduated")
        records = {one.id: evalkit.show(one.id, workspace=self.root) for one in self.findings()}
        found = {
            one.judges["judge"].standing
            for one in self.findings()
            if records[one.id].judges["judge"].identity.id == gate.judge.identity
        }
        return gate, {status(self.root).judges["judge"].standing, *found}

    def findings(self):
        return [one for one in evalkit.findings(workspace=self.root).findings if one.kind == "calibration"]


STEPS = Counter(calibrate=8, draw=4, correct=3, finish=2, reword=1, withdraw=1, swap_model=2, drift=1)


@pytest.mark.parametrize("seed", range(6))
def test_status_findings_and_the_gate_never_disagree(root, seed):
    def answer(prompt):
        return verdict(server.careless or int(shown(prompt).split()[1]) % 2 == 0)

    with Loopback(answer) as server:
        server.careless = False
        life = Life(root, server, seed)
        for step in ["calibrate", *life.random.choices([*STEPS], STEPS.values(), k=14)]:
            with suppress(*[evalkit.BadInputError] * (step == "draw")):
                getattr(life, step)()
            gate, others = life.standings()
            assert others == {gate.judge.standing}, step
            # A blank line changes the files and no evidence, so the gate must work it all out again.
            with (root / "labels/s/a.jsonl").open("a") as file:
                file.write("\n" * life.random.randrange(2))
            again = w.gate(root, w.outputs(2))
            assert (again.reasons, again.judge.n) == (gate.reasons, gate.judge.n), step
        assert evalkit.verify(workspace=root).ok
