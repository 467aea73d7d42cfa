"""Check the login, its roles, and the APIs that it reaches."""

from collections.abc import Iterator

from keystoneauth1.identity.base import BaseIdentityPlugin

from trimtab.cloud.client.api import dotted
from trimtab.cloud.client.connection import OLDEST_COMPUTE, OLDEST_PLACEMENT, Connection
from trimtab.cloud.reading.guests import HINTS_FROM
from trimtab.doctor.finding import Finding, ok, problem, sentence, warning
from trimtab.errors import CloudError
from trimtab.text import listed

_ENDPOINT = "Check `openstack endpoint list`, and the region and interface of the login."


def failed_login(error: CloudError) -> Finding:
    remedy = "Check the address, user, password and CA. Try them with `openstack token issue`."
    return problem("login", sentence(error), remedy)


def check_login(connection: Connection) -> Iterator[Finding]:
    auth = connection.session.auth
    if not isinstance(auth, BaseIdentityPlugin):
        remedy = "Make sure that Nova and Placement treat these calls as an administrator's."
        yield warning("login", "The login does not use Keystone, so it shows no roles.", remedy)
        return
    access = auth.get_access(connection.session)
    if not access.project_scoped:
        text = f"The login of {access.username} names no project. Nova refuses such a token."
        remedy = "Set project_name, and remove system_scope. In Kolla-Ansible, use kolla-admin."
        yield problem("login", text, remedy)
        return
    roles = sorted(access.role_names or ())
    text = f"The user {access.username} has these roles in the project {access.project_name}: "
    text += f"{listed(roles, 10)}."
    if "admin" in map(str.lower, roles):
        yield ok("login", text)
    else:
        remedy = (
            "By default, Nova lets only an admin list hosts and choose a guest's destination. Run "
            f"`openstack role add --user {access.user_id} --project {access.project_id} admin`."
        )
        yield warning("login", text, remedy)


def check_apis(connection: Connection) -> Iterator[Finding]:
    for name, oldest in (("compute", OLDEST_COMPUTE), ("placement", OLDEST_PLACEMENT)):
        try:
            api = getattr(connection, name)
        except CloudError as error:
            remedy = f"{_ENDPOINT} The API must offer microversion {dotted(oldest)} or later."
            yield problem("api", sentence(error), remedy)
            continue
        text = f"trimtab uses microversion {dotted(api.version)} of {api.name}."
        if name == "compute" and api.version < HINTS_FROM:
            text += " It hides the guests' scheduler hints, so Nova may refuse some moves."
            remedy = (
                f"Upgrade to a Nova with microversion {dotted(HINTS_FROM)}. Until then, set "
                "optimize=false on the guests that were started with a hint."
            )
            yield warning("api", text, remedy)
        else:
            yield ok("api", text)
    for name, api, unseen in (
        ("Neutron", connection.network, "SR-IOV ports"),
        ("Cinder", connection.volume, "encrypted volumes"),
    ):
        if api is None:
            text = f"The catalogue has no {name}, so trimtab cannot see {unseen}."
            yield warning("api", text, f"Ignore this if the cloud has no {name}. {_ENDPOINT}")
