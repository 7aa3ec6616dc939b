"""Our end of a pseudo-terminal that a real process writes to."""

import os
import select
from contextlib import suppress


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor = descriptor
        self.process = process
        self._seen = b""

    @property
    def text(self):
        # Linux reports the closing of the other end as an error.
        with suppress(OSError):
            while select.select([self.descriptor], [], [], 0)[0] and (
                chunk := os.read(self.descriptor, 4096)
            ):
                self._seen += chunk
        return self._seen.decode(errors="replace")
