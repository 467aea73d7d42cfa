"""The failures that a user can act on. Each message names the place and the cause."""


class TrimtabError(Exception):
    """A failure that is shown as one message, with no traceback."""

    exit_status = 2


class InputError(TrimtabError):
    """A file, flag, option or parameter cannot be used."""


class CloudError(TrimtabError):
    """The cloud cannot be read. The message names the call."""

    exit_status = 3


class MetricsError(CloudError):
    """The metrics cannot be read, or hold no sample at all."""


class PlanningError(TrimtabError):
    """A strategy's moves failed the final check, so there is no plan."""

    exit_status = 70


class NoSamplesError(MetricsError):
    """The source answered, and has nothing usable on any guest."""
