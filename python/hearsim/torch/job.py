"""What the groups of one job share: settings, the report's counts and the recording."""

import functools

from hearsim import _native
from hearsim.errors import InputError
from hearsim.torch.notices import say
from hearsim.torch.recording import Recorder
from hearsim.torch.report import Tally


class Job:
    """Shared by the default group and all later groups.

    If the default group has another backend, each encrypted group has a Job of its own.
    """

    def __init__(self, *, has_default_group: bool) -> None:
        self.settings = _native.Settings.read()
        self.has_default_group = has_default_group
        self.tally = Tally()
        self.recorder: Recorder | None = None
        self.choose_scheme = functools.lru_cache(1024)(self.settings.choose_scheme)
        if not has_default_group and (self.settings.report_path or self.settings.record_path):
            raise InputError(
                'HEAR_REPORT and HEAR_RECORD cover a whole job; use init_process_group("hear"), '
                "or unset them"
            )

    def announce(self) -> None:
        for warning in self.settings.warnings():
            say(f"warning: {warning}")
        for setting in _native.settings():
            if setting["help"].startswith("MPI:") and setting["value"] != setting["default"]:
                say(f"warning: {setting['name']} is for MPI jobs, and has no effect on PyTorch")
        if self.settings.quiet:
            return
        if not self.has_default_group:
            scope = " in this group; groups of other backends are in the clear"
        elif self.settings.unprotected_policy == "abort":
            scope = "; no other backend is allowed"
        else:
            scope = "; allowed in the clear: groups of other backends"
        say(f"reductions, messages and collectives are encrypted{scope}. {self.settings.summary()}")
