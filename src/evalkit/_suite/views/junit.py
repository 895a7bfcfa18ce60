"""A gate as JUnit XML: a test for the verdict, for each floor of a check or a family, and for each case."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalkit._rendering.blocks import Command, Text, printable
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import limit
from evalkit._suite.gating.results import Gate
from evalkit._suite.gating.rules import GateVerdict
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.views.remedies import next_steps
from evalkit._suite.views.verdict import not_checked, verdicts
from evalkit.stats._estimate import reaches

_TAGS = {CaseOutcome.FAIL: "failure", CaseOutcome.ERROR: "error", CaseOutcome.SKIPPED: "skipped"}


def as_junit(gate: Gate) -> bytes:
    root = Element("testsuites", name="evalkit")
    suite = SubElement(
        root, "testsuite", name=printable(gate.suite), timestamp=f"{gate.at:%Y-%m-%dT%H:%M:%S}"
    )
    group = printable(f"{gate.suite}.{gate.subject}")

    decision = SubElement(suite, "testcase", classname=f"{group}.gate", name="verdict")
    headline = printable(verdicts(gate.verdict, gate.override).text)
    causes = [f"{reason}: {gate.explanation(reason)}" for reason in gate.reasons]
    steps = [block.text for block in next_steps(gate) if isinstance(block, Text | Command)]
    reasons = printable("\n".join([*causes, "", "What next:", *steps]).strip())
    if gate.exit_code:
        SubElement(decision, "failure", message=f"{headline}: {', '.join(gate.reasons)}").text = reasons
    elif gate.verdict is GateVerdict.WARN and gate.counts[CaseOutcome.SKIPPED]:
        SubElement(decision, "skipped", message=printable(" ".join([not_checked(gate), *causes])))
    SubElement(decision, "system-out").text = f"{headline}\n{reasons}\nrecord: {gate.id}"

    floors = [
        ("check", name, c.pass_threshold, gate.checks[name].pass_rate)
        for name, c in gate.settings.checks.items()
    ]
    floors += [
        ("family", name, f.pass_threshold, gate.families[name].pass_rate)
        for name, f in gate.settings.families.items()
    ]
    for kind, name, floor, rate in (one for one in floors if one[2] is not None):
        test = SubElement(suite, "testcase", classname=f"{group}.{kind}", name=printable(name))
        if rate is None or rate.value is None:
            SubElement(test, "skipped", message="the judge was not asked")
        elif floor and not reaches(rate.value, floor):
            shown, required = interval(rate, threshold=floor), limit(floor, percent=True)
            SubElement(test, "failure", message=f"The pass rate is {shown}, under the required {required}.")

    for case in gate.cases:
        test = SubElement(suite, "testcase", classname=group, name=printable(case.case_id))
        if case.outcome in _TAGS:
            SubElement(test, _TAGS[case.outcome], message=printable(case.label))
    for name, tag in (("tests", "."), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    data: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return data + b"\n"
