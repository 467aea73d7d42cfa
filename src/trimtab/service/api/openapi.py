"""The OpenAPI document, made from the routes."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from trimtab.service.api.listing import LONGEST_PAGE
from trimtab.service.api.routes import ApiRoute, Fields
from trimtab.service.api.versions import HEADER, NEWEST, SERVICE_TYPE

_TEXT = {"type": "string"}
_QUERY_SCHEMAS: dict[str, Fields] = {
    "limit": {"type": "integer", "minimum": 1, "default": LONGEST_PAGE},
    "sort_dir": {"enum": ["asc", "desc"]},
    "data_model_type": {"enum": ["compute"]},
}
_VERSIONS = [f"{SERVICE_TYPE} {v}" for v in (*(f"1.{n}" for n in range(NEWEST + 1)), "latest")]
_ERROR_BODY = {"type": "object", "properties": {"error_message": _TEXT}}


def openapi_document(routes: Sequence[ApiRoute], base_url: str) -> Fields:
    bodies, schemas = msgspec.json.schema_components(
        [route.body or Any for route in routes], ref_template="#/components/schemas/{name}"
    )
    paths: dict[str, Fields] = {}
    for route, body in zip(routes, bodies, strict=True):
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, body)
    token = {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "trimtab", "version": f"1.{NEWEST}"},
        "servers": [{"url": base_url}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"keystone": token}},
    }


def _operation(route: ApiRoute, body: Fields) -> Fields:
    parameters: list[Fields] = [{"name": HEADER, "in": "header", "schema": {"enum": _VERSIONS}}]
    for name in re.findall(r"{(\w+)}", route.path):
        parameters.append({"name": name, "in": "path", "required": True, "schema": _TEXT})
    for name in route.query:
        parameters.append({"name": name, "in": "query", "schema": _QUERY_SCHEMAS.get(name, _TEXT)})
    refusal = {"description": "error_message is JSON whose faultstring names the cause."}
    operation: Fields = {
        "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", route.path)]),
        "summary": route.handler.__doc__,
        "parameters": parameters,
        "security": [{"keystone": []}] if route.rule else [],
        "responses": {
            str(route.status): {"description": "Done."},
            "default": refusal | _json(_ERROR_BODY),
        },
    }
    if route.rule:
        operation["description"] = f"The policy's rule is `{route.rule}`."
    if route.body:
        operation["requestBody"] = {"required": route.body is not Any, **_json(body)}
    return operation


def _json(schema: Fields) -> Fields:
    return {"content": {"application/json": {"schema": schema}}}
