"""Whether the startd has fresh values. top measures for itself, so its figures cannot tell."""

from __future__ import annotations

import math
import time

from condor_io_hook.common.errors import Problem
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.startd import ask_startd
from condor_io_hook.node.publish.freshness import (
    MISSING,
    STALE,
    TIMES,
    Hook,
    hook_at,
    since_last_sample,
)

ASK_EVERY_S = 30  # a question costs the startd a millisecond for each slot
FIRST_PATIENCE_S = 3


class HookWatch:
    """The startd is asked in a thread, since in a flood it can take many seconds to answer."""

    def __init__(self, config: Config) -> None:
        self._config, self._asked_at = config, -math.inf
        self._worker: Worker[None] = Worker()
        self._answer = Hook(), "the startd has not answered yet"

    def look(self) -> tuple[Hook, str]:
        """Return the hook's health, and a sentence for the admin unless all is well."""
        if time.monotonic() - self._asked_at >= ASK_EVERY_S:
            is_first, self._asked_at = self._asked_at < 0, time.monotonic()
            self._worker.begin(self._ask)
            self._worker.ends_within(FIRST_PATIENCE_S if is_first else 0)
        hook, problem = self._answer
        if hook.health not in (STALE, MISSING):
            return hook, problem and f"Whether the hook runs is unknown: {problem}."
        what = "absent" if hook.age_s is None else f"stale ({since_last_sample(hook.age_s)})"
        return hook, (
            f"The hook is {what}. These figures are top's own: HTCondor does not see them, and "
            "refuses or evicts no job for them. Run condor-io-hook doctor."
        )

    def _ask(self) -> None:
        try:
            ads = ask_startd(self._config, TIMES)
        except Problem as error:
            self._answer = Hook(), str(error)
            return
        hooks = [hook_at(*(str(ad.get(name.lower())) for name in TIMES)) for ad in ads]
        ages = {hook: abs(hook.age_s) for hook in hooks if hook.age_s is not None}
        self._answer = min(ages, key=ages.__getitem__, default=Hook(MISSING)), ""
