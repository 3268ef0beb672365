"""Run as a module, this is `rfold-fast` followed by a line with the process's peak memory."""

import re
import resource
import sys
from pathlib import Path

from rfold_fast.cli import main


def _peak_bytes() -> int:
    if sys.platform == "linux":
        # getrusage would count the memory of the process that started this one.
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    try:
        main()
    finally:
        print(_peak_bytes())
