"""When a continuous audit runs. Its interval is a number of seconds, or a cron line in UTC."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError

from trimtab.errors import InputError
from trimtab.service.watcher_cron import plain_fields

LONGEST = 10**8  # Seconds.
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def check_interval(interval: str) -> None:
    """Raises InputError."""
    run_after(interval, datetime.now(UTC))


def first_run(interval: str, start: datetime) -> datetime:
    if _is_seconds(interval):
        return start
    return run_after(interval, start - timedelta(seconds=1))


def run_after(interval: str, moment: datetime) -> datetime:
    shown = f"interval {interval[:60]!r}"
    if _is_seconds(interval):
        if len(interval) > 20 or not 1 <= int(interval) <= LONGEST:
            raise InputError(f"{shown}: expected from 1 to {LONGEST:,} seconds")
        return moment + timedelta(seconds=int(interval))
    fields = plain_fields(_ALIASES.get(interval.strip().lower(), interval).split())
    # With six fields, Watcher reads the seconds from the last and cronsim from the first.
    line = " ".join(fields[-1:] + fields[:-1] if len(fields) == 6 else fields)
    try:
        return next(CronSim(line, moment))
    except (CronSimError, ValueError, OverflowError) as error:
        cause = f"expected seconds, or a cron line such as */5 * * * * ({error})"
        raise InputError(f"{shown}: {cause}") from None
    except StopIteration:
        raise InputError(f"{shown}: that time never comes") from None


def _is_seconds(interval: str) -> bool:
    return interval.isascii() and interval.strip().isdecimal()
