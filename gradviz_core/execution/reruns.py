"""Every reason for which a build runs a context a second time. The build's log names each such run.

Only a race can make code run again that has written a file, made a folder or started a program.
"""

from enum import Enum


class Rerun(Enum):
    RACE = "it raced another block for a file"
    SHARED_LIBRARY = "a library had been loaded ahead of it, and that could have changed its result"
    USED_WORKER = "it failed in a worker that another block had used"

    def said(self, detail: str = "") -> str:
        reason = f"{self.value} ({detail})" if detail else self.value
        return f"This code ran again, because {reason}."
