import os
import re
import subprocess
import sys
from pathlib import Path

from askfirst import Verdict

PAGE = Path(__file__).parents[4] / "docs/python.md"
*AGENTS, REVIEWER, BLOCK, FIXTURE = re.findall(r"^```python\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)


def test_the_examples_run(daemon, gate):
    daemon.restart(
        'allowed_tools = ["write_file"]\n[[guard]]\nid = "mask"\non = ["output"]\ndetect = ["email"]\neffect = "mask"'
    )
    environment = os.environ | daemon.environment
    with subprocess.Popen([sys.executable, "-c", REVIEWER], env=environment) as reviewer:
        try:
            printed = subprocess.check_output(
                [sys.executable, "-c", "\n".join(AGENTS)], env=environment, text=True, timeout=60
            )
            assert gate.check("refund", {"amount": 500}, timeout=0.2).verdict is Verdict.PENDING
        finally:
            reviewer.kill()
    assert printed.splitlines() == ["refunded 10", "refunded 10", "run with {'path': 'notes.txt'}", "write to [EMAIL]"]


def test_the_examples_of_tests_pass(tmp_path):
    (tmp_path / "test_agent.py").write_text(BLOCK + FIXTURE)
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "1 passed" in done.stdout, done.stdout
