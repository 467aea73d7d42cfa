# docs/production.md has a playbook for Kolla-Ansible and one for OpenStack-Ansible.

# These must be set.
trimtab_wheel: ""  # On the machine that runs Ansible. `make dist` builds it.
trimtab_auth_url: ""
trimtab_password: ""  # Of trimtab's user in Keystone.
trimtab_database_host: ""
trimtab_database_password: ""

# With this password, the role creates trimtab's user in Keystone, and its endpoints.
trimtab_keystone_admin_password: ""
trimtab_keystone_admin_user: admin
trimtab_keystone_admin_project: admin
trimtab_username: trimtab
trimtab_project: service
trimtab_region: RegionOne
trimtab_interface: internal
trimtab_ca_file: ""
# For example, {public: "https://cloud.example.org:9322"}. Leave it empty while Watcher is in the catalogue.
trimtab_endpoints: {}

# With this password or this socket, the role creates the database and its user in MariaDB.
trimtab_database_admin_password: ""
trimtab_database_admin_socket: ""
trimtab_database_admin_user: root
trimtab_database_port: 3306
trimtab_database_name: trimtab
trimtab_database_user: trimtab

# The role copies the scheduler's nova.conf from this path on this host.
trimtab_nova_conf: ""
trimtab_nova_conf_host: "{{ inventory_hostname }}"

trimtab_bind_address: 127.0.0.1
trimtab_port: 9322
# Several hosts need it. For example, etcd3+http://10.0.0.10:2379
trimtab_coordination_url: ""
# Any other sections and options of trimtab.conf. For example, {automation: {max_moves: 5}}
trimtab_config: {}

trimtab_python: python3  # 3.11 or later, with its venv module.
trimtab_pip_args: ""
trimtab_prefix: ""  # Put before /opt and /etc.
trimtab_user: trimtab
trimtab_group: "{{ trimtab_user }}"
trimtab_manage_user: true
trimtab_manage_service: true  # If false, the systemd unit is written but not started.
