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
        headline = f"{result.annotator} has labelled {result.done:,} of {count(total, 'item')}"
    elif result.work is Work.SPOT_CHECK:
        headline = f"The spot check has covered {result.done:,} of its {count(total, 'item')}"
    elif total:
        headline = f"{result.annotator} has resolved {result.done:,} of {count(total, 'disagreement')}"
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
    done = ", ".join(f"{items:,} by {name}" for name, items in result.done.items())
    detail = f"Items done: {done}." if done else "Nobody opened a link."
    headline = f"Stopped sharing {result.study}. Run the same command again, and the same links will work."
    return [Banner(headline, Tone.PLAIN, detail), *_next_step(result)]


@view.register
def _revoked(result: Revoked) -> list[Block]:
    if result.ended:
        text = f"The old link for {result.annotator} no longer works. Send them the new link above."
        return [Banner(text, Tone.GOOD, "The answers that were given through the old link are kept.")]
    others = (
        "Any other link of theirs still works: labelling, an audit, a spot check and each --item have "
        "separate links. To end one, add --revoke to the command that printed it, as in `evalkit label "
        f"{result.study} --revoke {result.annotator}` or `evalkit audit {result.study} --revoke "
        f"{result.annotator}`."
    )
    text = (
        f"Nothing was revoked: {result.annotator} had no link for this work. The link above is their first."
    )
    return [Banner(text, Tone.WARN, others)]


def _next_step(result: Progress | Shared) -> list[Block]:
    lacking = f"The study still lacks labels on {count(result.incomplete, 'item')}. " * bool(
        result.incomplete
    )
    if result.unresolved:
        text = (
            f"{lacking}The annotators disagree on {count(result.unresolved, 'item')}. Have someone decide "
            "the final label, ideally a person who did not label the item:"
        )
        who = ["--share"] if isinstance(result, Shared) else ["--annotator", "NAME"]
        return [Text(text), _command("audit", result.study, *who)]
    done = "Every item has its labels, and no disagreement is left. "
    return [Text(f"{lacking or done}To see the next step:"), _command("status")]


@view.register
def _template(result: Template) -> list[Block]:
    why = "with no open disagreement" if result.resolutions else "already labelled or excluded"
    detail = f"The sheet leaves out {count(result.left_out, 'item')} {why}. " * bool(result.left_out) + (
        f"The text of {count(result.cut, 'cell')} was too long for Excel, so its middle was cut out and the "
        "place is marked. A .jsonl sheet keeps all the text."
    ) * bool(result.cut)
    name = "" if result.annotator else ', and their name from the protocol under "annotator"'
    rubric = "The sheet's first tab has" if result.file.lower().endswith(".xlsx") else "With the sheet, send"
    reason, flag = (', a reason under "rationale"', ["--resolutions"]) if result.resolutions else ("", [])
    task = f'{rubric} the question and the rubric. The annotator writes {result.answers} under "label"'
    return [
        Banner(f"Wrote {count(result.items, 'item')} to {result.file}.", Tone.GOOD, detail.strip()),
        Text(f"{task}{reason}{name}. When the sheet comes back, run:"),
        _command("import", result.study, result.file, *flag),
    ]


def _command(*words: str) -> Command:
    return Command(shlex.join(["evalkit", *words]))
