"""A run as JUnit XML, with a test case for each node."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..results import State, Verdict
from . import excerpts
from .outcomes import Outcomes

# GitLab takes a file of up to 30 MB, and escaping can make a log five times as long.
_ROOM_FOR_LOGS = 4 << 20
# XML 1.0 has no way to write these.
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SUITE = "edgewise"
# The element that says why a case did not pass.
_ELEMENTS = {
    State.FAILED: "failure",
    State.CANCELLED: "error",
    State.BLOCKED: "skipped",
    State.SKIPPED: "skipped",
    State.UNFUNDED: "skipped",
}


def junit_of(outcomes: Outcomes) -> str:
    result = outcomes.result
    failures = outcomes.ended_as(State.FAILED)
    most_bytes = min(excerpts.LONGEST_LOG, _ROOM_FOR_LOGS // max(len(failures), 1))
    suites = Element("testsuites", name=_SUITE)
    suite = SubElement(suites, "testsuite", name=_SUITE)
    for outcome in outcomes.by_node.values():
        case = SubElement(suite, "testcase", classname=_SUITE, name=outcome.id, time=f"{outcome.seconds:.3f}")
        if outcome.state is State.CACHED:
            SubElement(case, "system-out").text = "cached"
        elif outcome.state in _ELEMENTS:
            reason = SubElement(case, _ELEMENTS[outcome.state], message=f"{outcome.state}: {outcome.cause}")
            # GitLab shows the text, and not the message.
            log = outcomes.log(outcome, most_bytes) if outcome.state is State.FAILED else ""
            reason.text = f"{outcome.cause}\n{log}".rstrip()
    if result.verdict is Verdict.FAILED and not failures:
        case = SubElement(suite, "testcase", classname=f"{_SUITE}.run", name="findings", time="0.000")
        SubElement(case, "failure", message="the run has findings").text = "\n".join(outcomes.findings)
    figures = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("testcase/failure"))),
        "errors": str(len(suite.findall("testcase/error"))),
        "time": f"{result.makespan:.3f}",
    }
    suites.attrib.update(figures)
    suite.attrib.update(figures, skipped=str(len(suite.findall("testcase/skipped"))))
    indent(suites)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _ILLEGAL.sub("\ufffd", tostring(suites, "unicode")) + "\n"
