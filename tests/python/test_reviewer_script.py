"""The reviewer that the manual prints works as printed."""

import os
import signal
import subprocess
from pathlib import Path

from daemon import clean_environment, run, serve
from generate import ROOT

SCRIPT = ROOT / "examples/reviewer.sh"


def test_the_script_approves_small_refunds_only(binary: Path, folder: Path) -> None:
    others = [("refund", '{"amount": 51}'), ("refund", '{"amount": "5"}'), ("refund", "{}"), ("pay", '{"amount": 5}')]
    with serve(binary, folder) as daemon:

        def check(*arguments: str) -> str:
            return run(binary, "check", "--addr", daemon.address, *arguments).stdout

        for other in others:
            assert check("--wait", "0s", *other).startswith("pending")
        settings = {"ASKFIRST_REVIEW_ADDR": daemon.review_address, "ASKFIRST_REVIEW_TOKEN": daemon.owner_token}
        environment = clean_environment() | settings | {"no_proxy": "127.0.0.1"}
        with subprocess.Popen([SCRIPT], env=environment, start_new_session=True) as script:
            try:
                assert check("refund", '{"amount": 50}').startswith("allow")
            finally:
                os.killpg(script.pid, signal.SIGKILL)
        # The script goes oldest first, so it has seen these.
        for other in others:
            assert check("--wait", "0s", *other).startswith("pending")
