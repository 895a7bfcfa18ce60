"""A person's progress, and a sheet to label, as a person reads them."""

import shlex

from evalkit._labelling.progress import Progress, Revoked, Shared, Work
from evalkit._labelling.template import Template
from evalkit._rendering.blocks import Banner, Block, Command, Text, Tone, view
from evalkit._values.wording import count


@view.register
def _progress(result: Progress) -> list[Block]:
    total, who = result.done + result.left, ["--annotator", result.annotator]
    if result.work is Work.LABEL:
        headline = f"Labelled by {result.annotator}: {result.done:,} of {count(total, 'item')}"
    elif result.work is Work.SPOT_CHECK:
        headline = f"Spot-checked: {result.done:,} of {count(total, 'item')}"
    elif total:
        headline = f"Resolved by {result.annotator}: {result.done:,} of {count(total, 'disagreement')}"
    else:
        headline = "There is no disagreement to resolve"
    banner = Banner(f"{headline} in {result.study}.", Tone.PLAIN if result.left else Tone.GOOD)
    if result.left:
        size = ["--spot-check", str(total)] if result.work is Work.SPOT_CHECK else []
        again = "label" if result.work is Work.LABEL else "audit"
        return [banner, Text("To carry on:"), _command(again, result.study, *who, *size)]
    return [banner, *_next_step(result)]


@view.register
def _shared(result: Shared) -> list[Block]:
    done = ", ".join(f"{name} {items:,}" for name, items in result.done.items())
    detail = f"Items done: {done}." if done else "Nobody opened a link."
    headline = f"Stopped sharing {result.study}. The same command makes the same links work again."
    return [Banner(headline, Tone.PLAIN, detail), *_next_step(result)]


@view.register
def _revoked(result: Revoked) -> list[Block]:
    if result.ended:
        return [Banner(f"The old link of {result.annotator} no longer works. Send the new one.", Tone.GOOD)]
    others = "Labelling, audits, spot checks and each --item have links of their own."
    return [Banner(f"{result.annotator} had no link for this work, so none was ended.", Tone.WARN, others)]


def _next_step(result: Progress | Shared) -> list[Block]:
    if result.incomplete:
        return [Text(f"The study still needs labels for {count(result.incomplete, 'item')}.")]
    if result.unresolved:
        disputes = count(result.unresolved, "disagreement")
        left = Text(f"The study has {disputes}, best resolved by someone who gave neither label:")
        who = ["--share"] if isinstance(result, Shared) else ["--annotator", "NAME"]
        return [left, _command("audit", result.study, *who)]
    return [Text("Every item has its gold. Next, measure the judges with `evalkit calibrate`.")]


@view.register
def _template(result: Template) -> list[Block]:
    why = "not in dispute" if result.resolutions else "labelled already or excluded"
    detail = f"Left out, as {why}: {count(result.left_out, 'item')}." if result.left_out else ""
    blocks: list[Block] = [
        Banner(f"Wrote {count(result.items, 'item')} to {result.file}.", Tone.GOOD, detail)
    ]
    if result.cut:
        cells = count(result.cut, "cell")
        blocks.append(Text(f"Cut {cells} to fit Excel, each marked in its middle. A .jsonl sheet holds all."))
    name = "" if result.annotator else ", and their registered name under annotator"
    rubric = "Its first tab has" if result.file.lower().endswith(".xlsx") else "Send it with"
    reason, flag = (", a reason under rationale", ["--resolutions"]) if result.resolutions else ("", [])
    task = f"{rubric} the question and the rubric. The annotator writes {result.answers} under label"
    return [
        *blocks,
        Text(f"{task}{reason}{name}. Then:"),
        _command("import", result.study, result.file, *flag),
    ]


def _command(*words: str) -> Command:
    return Command(shlex.join(["evalkit", *words]))
