import pytest
from askfirst import Gate, Link, Verdict

POLICY = """
[tools]
read_file = { risk = "low", args = { path = "read" } }

[[rule]]
id = "private"
effect = "deny"
read = ["~/private/**"]
"""


def test_a_call_is_judged_by_where_its_paths_lead(daemon, style):
    daemon.restart(POLICY)
    with Gate(daemon.address, cwd="/project", home="/home/ann", timeout=0) as gate:
        check, call = style.method(gate, "check"), ("read_file", {"path": "notes.txt"})
        assert style.method(gate, "list_paths")(*call) == ("/home/ann", "/project", "/project/notes.txt")
        assert check(*call).verdict is Verdict.ALLOW
        assert check(*call, links=[Link("/project/notes.txt", "/home/ann/private/key")]).verdict is Verdict.DENY
        assert check(*call, links=[Link("/project/notes.txt", "")]).verdict is Verdict.PENDING
        with pytest.raises(TypeError, match="Link"):
            check(*call, links={"/project/notes.txt": "/home/ann/private/key"})
