"""Audit templates."""

from typing import Any

from msgspec.structs import asdict

from trimtab.service.api import definitions
from trimtab.service.api.bodies import Body, Line, Name, Patch, patched
from trimtab.service.api.errors import ApiError
from trimtab.service.api.listing import lists, stored, stored_page
from trimtab.service.api.names import offered
from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.api.versions import FIELD_SINCE, require_version
from trimtab.service.goals import strategies
from trimtab.service.store.history import record_event
from trimtab.service.store.tables import AuditTemplate
from trimtab.strategies.parameters import parse_values

routes = Routes()
_ONE = "/v1/audit_templates/{identity}"


class NewTemplate(Body, kw_only=True):
    """The body of a request that creates an audit template."""

    name: Name
    goal: str
    strategy: str | None = None
    description: Line | None = None
    scope: list[Any] | None = None
    default_parameters: dict[str, Any] | None = None


@lists(routes, "audit_templates", "audit_template", definitions.BRIEF, *definitions.FILTERS)
def _templates(call: Call) -> list[Fields]:
    keys = definitions.definition_sort_keys(AuditTemplate, "description")
    page = stored_page(
        call, AuditTemplate, keys, definitions.definition_filters(call, AuditTemplate)
    )
    return [_fields(call, template) for template in page]


@routes("GET", _ONE, "audit_template:get")
def show_template(call: Call, identity: str) -> Fields:
    """Show an audit template."""
    with call.store.reading() as session:
        return _fields(call, stored(session, AuditTemplate, identity))


@routes("POST", "/v1/audit_templates", "audit_template:create", body=NewTemplate, status=201)
def create_template(call: Call) -> Fields:
    """Create an audit template."""
    template = AuditTemplate(parameters={})
    _revise(call, template, asdict(call.body))
    with call.store.writing() as session:
        definitions.save(session, template)
        record_event(session, call.actor, "created", template)
    return _fields(call, template)


@routes("PATCH", _ONE, "audit_template:update", body=Patch)
def update_template(call: Call, identity: str) -> Fields:
    """Change an audit template."""
    changes = patched(call.body, NewTemplate, required=("name", "goal"))
    with call.store.writing() as session:
        template = stored(session, AuditTemplate, identity, lock=True)
        before = definitions.settings_of(template)
        _revise(call, template, changes)
        definitions.save(session, template)
        definitions.record_changes(session, call, template, before)
    return _fields(call, template)


@routes("DELETE", _ONE, "audit_template:delete", status=204)
def delete_template(call: Call, identity: str) -> None:
    """Delete an audit template. Its audits stay."""
    with call.store.writing() as session:
        template = stored(session, AuditTemplate, identity, lock=True)
        record_event(session, call.actor, "deleted", template)
        session.delete(template)


def _revise(call: Call, template: AuditTemplate, changes: Fields) -> None:
    before = template.strategy
    definitions.revise(template, changes)
    template.description = changes.get("description", template.description)
    if "default_parameters" in changes:
        template.parameters = given = changes["default_parameters"] or {}
        if given:
            require_version(call.version, FIELD_SINCE["default_parameters"], "default_parameters")
            definitions.require_strategy_for(given, template)
            name = offered("strategy", template.strategy or "", 400)
            parse_values(strategies()[name].parameters_type, given, name)
    elif template.parameters and template.strategy != before:
        raise ApiError(409, f"default_parameters are for {before}: replace or remove them too.")


def _fields(call: Call, template: AuditTemplate) -> Fields:
    own = {"description": template.description, "default_parameters": template.parameters}
    return call.in_version(definitions.definition_fields(call, template) | own)
