"""The documents from which a client finds its way."""

from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.api.versions import NEWEST

routes = Routes()
_LINKED_SINCE = {
    **dict.fromkeys(("audit_templates", "audits", "action_plans", "actions"), 0),
    **dict.fromkeys(("services", "scoring_engines"), 0),
    "data_model": 3,
    "webhooks": 4,
}


@routes("GET", "/", None)
def show_versions(call: Call) -> Fields:
    """List the API's versions."""
    version = {"id": "v1", "status": "CURRENT", "min_version": "1.0", "max_version": f"1.{NEWEST}"}
    described = {**version, "links": call.links("")[:1]}
    return {
        "name": "trimtab",
        "description": "A resource scheduler for OpenStack, behind Watcher's API.",
        "versions": [described],
        "default_version": described,
    }


@routes("GET", "/v1", "version:get")
def show_v1(call: Call) -> Fields:
    """List the resources of version 1."""
    media_type = {"base": "application/json", "type": "application/vnd.openstack.watcher.v1+json"}
    document = {"href": f"{call.base_url}/v1/openapi.json", "rel": "describedby"}
    return {
        "id": "v1",
        "media_types": [media_type],
        "links": [call.links("")[0], document],
        **{n: call.links(n) for n, since in _LINKED_SINCE.items() if since <= call.version},
    }
