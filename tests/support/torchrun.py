import subprocess
import sys

from tests.support.commands import build_user_environment
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.site import reserve_port


def run_torchrun(*arguments, cwd):
    """Run a script or module as two processes that talk over loopback."""
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={reserve_port()}"]
    environment = build_user_environment(GLOO_SOCKET_IFNAME="lo", PYTHONPATH=REPOSITORY_ROOT)
    result = subprocess.run(
        [*launch, *arguments], cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return result
