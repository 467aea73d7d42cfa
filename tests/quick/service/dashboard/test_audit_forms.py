"""Create, preview, edit, pause and stop audits of every type."""

import enum
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
import pytest
from werkzeug.datastructures import MultiDict

from trimtab.service.dashboard.audits.parameter_fields import (
    fields_of,
    given_parameters,
    typed_parameters,
)
from trimtab.service.goals import strategies
from trimtab.service.store.tables import Audit
from trimtab.strategies.parameters import Parameters, about, parse_parameters

REPEATING = {"audit_type": "CONTINUOUS", "interval": "0 22 * * *", "name": "night"}


@pytest.fixture
def create(admin, service):
    service.tick()
    return lambda **fields: admin.submit(admin.get("/new-audit"), "new-audit", **fields)


class Pace(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Odd(Parameters, frozen=True, kw_only=True):
    needed: Annotated[bool, about("No default.")]
    on: bool = True
    maybe: bool | None = None
    pace: Pace = Pace.SLOW
    level: Literal[1, 2] = 1
    limit: float | None = 90.0
    label: str | None = "x"
    names: tuple[str, ...] = ("a",)
    sizes: list[int] = msgspec.field(default_factory=list)
    weights: dict[Literal["cpu", "ram"], float] = msgspec.field(default_factory=lambda: {"cpu": 1})
    nested: dict[str, list[int]] = msgspec.field(default_factory=dict)
    open: dict[Literal["a"] | str, int] = msgspec.field(default_factory=dict)
    either: str | dict[str, list[int]] = "x"
    renamed: int = msgspec.field(default=0, name="re-named")


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"on": False, "maybe": False, "pace": "fast", "level": 2, "limit": None, "label": None},
        {"names": ["a,b", "c"], "sizes": [1, 2], "weights": {"ram": 0.5}, "nested": {"a": [1]}},
        {"open": {"a": 1, "b": 2}, "either": {"a": [1]}},
        {"names": [], "weights": {}, "re-named": 3, "limit": 12.5, "label": "5"},
    ],
)
def test_any_strategys_values_come_back_from_their_form(values):
    meant, fields = parse_parameters(Odd, {"needed": False} | values, "odd"), fields_of(Odd)
    form = MultiDict(typed_parameters(fields, msgspec.to_builtins(meant)))
    assert parse_parameters(Odd, given_parameters(fields, form), "odd") == meant


@pytest.mark.parametrize("name", strategies())
def test_each_strategy_has_a_field_for_each_parameter_and_an_untouched_form_gives_defaults(
    admin, service, name
):
    page, kind = admin.get(f"/new-audit?strategy={name}"), strategies()[name].parameters_type
    keys = {given.get("name", "").removeprefix("p.").partition(".")[0] for _, given in page.tags}
    assert keys >= set(kind.__struct_encode_fields__)
    reply = admin.submit(page, "new-audit")
    if reply.status == 303:
        assert parse_parameters(kind, service.store.find(Audit)[0].parameters, name) == kind()
    else:
        with pytest.raises((TypeError, ValueError)):
            kind()


def test_a_preview_says_what_is_covered_and_when_and_saves_nothing(create, admin, service):
    admin.post("/automation", {"paused": "true"})
    scope = {"aggregates": "fast", "exclude_instances": "a1\r\na2\r\n"}
    page = create(
        **REPEATING, **scope, start_time="2040-01-01T00:00", auto_trigger="true", do="preview"
    )
    assert "It has 2 hosts with 4 guests, of which 2 must stay in place." in page.text
    assert "first runs are at 2040-01-01 22:00 UTC, 2040-01-02 22:00 UTC" in page.text
    assert "do not start by themselves now: automation is paused" in page.text
    assert not service.store.find(Audit)
    trial = admin.submit(page, "new-audit", do="try")
    service.tick()
    assert (
        "Recommended" in admin.follow(trial).text
        and "without guests a1, a2" in admin.follow(trial).text
    )
    assert [(a.audit_type, a.auto_trigger) for a in service.store.find(Audit)] == [
        ("ONESHOT", False)
    ]


@pytest.mark.parametrize("fields", [{}, REPEATING])
def test_a_double_click_makes_one_audit_and_a_new_form_another(admin, service, fields):
    page = admin.get("/new-audit")
    assert len({admin.submit(page, "new-audit", **fields).location for _ in range(2)}) == 1
    other = admin.submit(page, "new-audit", **fields, **{"p.threshold": "30"})
    again = admin.submit(admin.get("/new-audit"), "new-audit", **fields)
    assert [other.status, again.status] == [409 if fields else 303] * 2  # A name is used once.
    assert len(service.store.find(Audit)) == (1 if fields else 3)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"p.threshold": "0.3"}, "Did you mean 30?"),
        ({"audit_type": "CONTINUOUS"}, "needs an interval"),
        (REPEATING | {"interval": "daily"}, "expected seconds, or a cron line"),
        (REPEATING | {"end_time": "soon"}, "Until: expected a time"),
        ({"exclude_hosts": "of"}, "Did you mean 'off'?"),
        ({"exclude_metadata": "tier"}, "expected KEY=VALUE"),
    ],
)
def test_a_refused_form_names_the_cause_and_keeps_what_was_typed(create, service, fields, cause):
    page = create(**fields)
    assert (page.status, service.store.find(Audit)) == (400, []) and cause in page.text
    assert set(fields.values()) <= {given.get("value") for _, given in page.tags}


def test_an_edit_changes_only_what_was_edited(create, admin, service):
    given = {"p.thresholds.instance_ram_usage": "85", "p.wake_hosts": "false", "p.minimize": "ram"}
    scope = {"zones": "nova", "exclude_metadata": "tier=gold", "exclude_hosts": "c"}
    path = create(**REPEATING, **given, **scope, end_time="2040-01-01T00:00").location
    service.tick()
    (before,) = service.store.find(Audit)
    assert before.end_time == datetime(2040, 1, 1, tzinfo=UTC) and before.next_run_time
    assert admin.submit(admin.get(f"{path}/edit"), "edit", name="evening").location == path
    kept = ("parameters", "scope", "next_run_time", "end_time", "auto_trigger")
    after = service.fresh(before)
    assert [getattr(after, name) for name in kept] == [getattr(before, name) for name in kept]
    changes = {
        "p.thresholds.instance_ram_usage": "70",
        "end_time": "",
        "zones": [],
        "interval": "600",
    }
    assert admin.submit(admin.get(f"{path}/edit"), "edit", **changes).location == path
    after = service.fresh(before)
    assert after.parameters == before.parameters | {
        "threshold": 70,
        "thresholds": {"instance_ram_usage": 70},
    }
    assert (after.name, after.end_time, after.interval) == ("evening", None, "600")
    assert "Scope: the whole cloud; without host c; without guests" in admin.get(path).text
    admin.submit(admin.get(f"/new-audit?like={before.uuid}"), "new-audit")
    copy = service.store.find(Audit)[1]
    assert (copy.parameters, copy.scope, copy.interval) == (after.parameters, after.scope, "600")


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("kind", ["CONTINUOUS", "EVENT"])
def test_an_audit_that_repeats_is_paused_resumed_and_stopped(create, admin, service, kind, has_run):
    path = create(audit_type=kind, interval="600").location
    (audit,) = service.store.find(Audit)
    if has_run:
        admin.post(f"{path}/run")
        service.tick()
    assert "It is paused" in admin.follow(admin.post(f"{path}/pause")).text
    service.tick(601)
    assert len(service.plans(audit)) == has_run
    assert "Active" in admin.follow(admin.post(f"{path}/resume")).text
    service.tick()
    assert len(service.plans(audit)) == has_run + (kind == "CONTINUOUS")
    assert "Stopped" in admin.follow(admin.submit(admin.get(f"{path}/stop"), "stop")).text
    for verb in ("pause", "resume", "run", "edit"):
        assert "Nothing was changed" in admin.follow(admin.post(f"{path}/{verb}")).text


def test_the_list_says_when_each_runs_next_and_what_holds_it_back(create, admin, service):
    create(**REPEATING, start_time="2040-01-01T00:00", auto_trigger="true")
    create(audit_type="EVENT", name="alarm")
    service.set(service.planned(), state="PENDING", audit_uuid=service.store.find(Audit)[1].uuid)
    admin.post("/automation", {"paused": "true", "reason": "upgrade"})
    text = admin.get("/audits").text
    assert "starts its plans 2040-01-01 22:00 UTC" in text and "When its webhook is called" in text
    assert "automation is paused (upgrade)" in text and "It does not run while its plan" in text
