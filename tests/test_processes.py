"""What helper processes inherit."""

import subprocess
import sys

# A new interpreter, since a pool's first start also starts multiprocessing's resource tracker.
SCRIPT = """
import signal, loky
from crawlproject import processes

with loky.ProcessPoolExecutor(1) as pool:
    with processes.interrupts_blocked():
        interrupted = pool.submit(signal.raise_signal, signal.SIGINT)
    print(interrupted.exception(), signal.pthread_sigmask(signal.SIG_BLOCK, ()))
"""


def test_ctrl_c_reaches_no_process_of_a_pool_even_before_it_is_set_up():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=60, check=True)
    assert (done.stdout, done.stderr) == ("None set()\n", "")
