"""A refreshed snapshot keeps what only the configuration could have told."""

from tests.support.clouds import Cloud
from trimtab.config.overlay import carried_over, configured
from trimtab.config.settings import Settings


def as_read():
    return Cloud("A", "B", filters=[]).snapshot()


def test_filters_and_cells_stay_until_they_are_stated_anew():
    first = Settings(cells={"one": ("A",)}, stated_scheduler={"enabled_filters": ("RamFilter",)})
    previous = configured(as_read(), first, fresh=True)
    assert carried_over(as_read(), previous, Settings()) == previous
    second = Settings(cells={"two": ("B",)}, stated_scheduler={"enabled_filters": ("DiskFilter",)})
    assert carried_over(as_read(), previous, second) == configured(as_read(), second, fresh=True)


def test_an_assumed_list_is_still_said_to_be_assumed():
    previous = configured(as_read(), Settings(), fresh=True)
    assert previous.warnings
    assert carried_over(as_read(), previous, Settings()) == previous
