#!/usr/bin/python
"""An Ansible module that gives trimtab its user, its role and its endpoints in Keystone.

The openstack.cloud collection works only with some releases of openstacksdk, and pip chooses the
one in trimtab's environment. So this calls Keystone's API through keystoneauth.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule
from keystoneauth1.adapter import Adapter
from keystoneauth1.exceptions import ClientException, NotFound, Unauthorized
from keystoneauth1.identity.generic import Password
from keystoneauth1.session import Session

NAMES = ("auth_url", "interface", "region", "admin_user", "admin_project", "user", "project")
ARGUMENTS = {
    **{name: {"required": True} for name in NAMES},
    "admin_password": {"required": True, "no_log": True},
    "password": {"required": True, "no_log": True},
    "ca_file": {},
    "endpoints": {"type": "dict", "required": True},
}


class Registration:
    """The calls to Keystone. `changes` lists those that changed something."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given
        self.changes: list[str] = []
        admin = self.session(given["admin_user"], given["admin_password"], given["admin_project"])
        self.keystone = Adapter(
            admin,
            service_type="identity",
            version="3",
            interface=given["interface"],
            region_name=given["region"],
        )

    def session(self, user: str, password: str, project: str) -> Session:
        login = Password(
            self.given["auth_url"],
            username=user,
            password=password,
            project_name=project,
            user_domain_id="default",
            project_domain_id="default",
        )
        return Session(login, verify=self.given["ca_file"] or True, timeout=120)

    def find(self, kind: str, **query: str) -> Any:
        found = self.keystone.get(f"/{kind}s", params=query).json()[f"{kind}s"]
        return found[0] if found else None

    def id_of(self, kind: str, **query: str) -> str:
        if not (found := self.find(kind, **query)):
            raise NotFound(f"There is no {kind} named {query['name']}")
        return str(found["id"])

    def change(self, method: str, path: str, body: object = None) -> Any:
        self.changes.append(f"{method} {path}")
        return self.keystone.request(path, method, json=body)

    def create(self, kind: str, **fields: str) -> Any:
        return self.change("POST", f"/{kind}s", {kind: fields}).json()[kind]

    def add_user(self) -> None:
        name, password, project = (self.given[key] for key in ("user", "password", "project"))
        project_id = self.id_of("project", name=project, domain_id="default")
        keys = {"name": name, "domain_id": "default"}
        user = self.find("user", **keys) or self.create("user", **keys, password=password)
        grant = f"/projects/{project_id}/users/{user['id']}/roles/"
        grant += self.id_of("role", name="admin")
        try:
            self.keystone.head(grant)
        except NotFound:
            self.change("PUT", grant)
        try:
            self.session(name, password, project).get_token()
        except Unauthorized:
            self.change("PATCH", f"/users/{user['id']}", {"user": {"password": password}})

    def add_endpoints(self) -> None:
        named = {"name": "trimtab", "type": "infra-optim"}
        service = self.find("service", **named) or self.create("service", **named)
        for interface, url in self.given["endpoints"].items():
            keys = {"service_id": service["id"], "interface": interface}
            keys["region_id"] = self.given["region"]
            endpoint = self.find("endpoint", **keys) or self.create("endpoint", **keys, url=url)
            if endpoint["url"] != url:
                self.change("PATCH", f"/endpoints/{endpoint['id']}", {"endpoint": {"url": url}})


def main() -> None:
    module = AnsibleModule(ARGUMENTS)
    registration = Registration(module.params)
    try:
        registration.add_user()
        if module.params["endpoints"]:
            registration.add_endpoints()
    except ClientException as error:
        module.fail_json(msg=f"Keystone: {error}", changes=registration.changes)
    module.exit_json(changed=bool(registration.changes), changes=registration.changes)


if __name__ == "__main__":
    main()
