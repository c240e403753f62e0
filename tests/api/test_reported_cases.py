"""Requests that other emulators have got wrong, each with the public report behind it.

The expected values come from those reports and AWS's documentation; none was run on AWS.
"""

import json
import re
from pathlib import Path

import pytest

from tests.support.server import Refused

CASES = json.loads(Path(__file__).with_name("reported_cases.json").read_text("utf-8"))


def assert_holds(expected, found, member=""):
    """A reply may have members that are not expected, but an item or a key may not."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys()
        if member in ("Item", "Items", "Attributes", "LastEvaluatedKey", "M"):
            assert expected.keys() == found.keys()
        for name, value in expected.items():
            assert_holds(value, found[name], name)
    elif member in ("SS", "NS", "BS"):
        assert sorted(found) == sorted(expected)
    elif isinstance(expected, list):
        for each, found_each in zip(expected, found, strict=True):
            assert_holds(each, found_each, member)
    else:
        assert found == expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(server, case):
    for step in case["steps"]:
        if "error" in step:
            message = re.escape(step.get("message", ""))
            with pytest.raises(Refused, match=f"^{step['error']}: .*{message}"):
                server.call(step["op"], **step["body"])
        else:
            reply = server.call(step["op"], **step["body"])
            assert_holds(step.get("expect", {}), reply)
            assert reply.keys().isdisjoint(step.get("absent", ()))
