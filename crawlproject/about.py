"""Facts about this installation and this process, which any layer may import."""

import time

VERSION = "0.2.0"

IMPORTED_AT = time.monotonic()
"""About when the process started."""
