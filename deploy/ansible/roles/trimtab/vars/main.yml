trimtab_home: "{{ trimtab_prefix }}/opt/trimtab"
trimtab_etc: "{{ trimtab_prefix }}/etc/trimtab"
trimtab_units: "{{ trimtab_prefix }}/etc/systemd/system"
# Each wheel has an environment of its own, so a failed install leaves the running one whole.
trimtab_venv: "{{ trimtab_home }}/releases/{{ trimtab_wheel_file.stat.checksum[:12] }}"

trimtab_login:
  auth_type: password
  auth_url: "{{ trimtab_auth_url }}"
  username: "{{ trimtab_username }}"
  password: "{{ trimtab_password }}"
  project_name: "{{ trimtab_project }}"
  user_domain_id: default
  project_domain_id: default
  region_name: "{{ trimtab_region }}"
  interface: "{{ trimtab_interface }}"

trimtab_own_config:
  DEFAULT:
    nova_conf: "{{ 'nova.conf' if trimtab_nova_conf else '' }}"
  api:
    host: "{{ trimtab_bind_address }}"
    port: "{{ trimtab_port }}"
  database:
    connection: >-
      mysql+pymysql://{{ trimtab_database_user }}:{{ trimtab_database_password | urlencode | replace('/', '%2F')
      }}@{{ ('[%s]' if ':' in trimtab_database_host else '%s') | format(trimtab_database_host)
      }}:{{ trimtab_database_port }}/{{ trimtab_database_name }}
  keystone_authtoken: "{{ trimtab_login | combine({'cafile': trimtab_ca_file}) }}"
  service_credentials: "{{ trimtab_login | combine({'cacert': trimtab_ca_file}) }}"
  coordination:
    backend_url: "{{ trimtab_coordination_url }}"
