- name: Prepare MariaDB
  when: (trimtab_database_admin_password ~ trimtab_database_admin_socket) | length > 0
  vars:
    login: &mariadb
      login_host: "{{ trimtab_database_host }}"
      login_port: "{{ trimtab_database_port }}"
      login_user: "{{ trimtab_database_admin_user }}"
      login_password: "{{ trimtab_database_admin_password }}"
      login_unix_socket: "{{ trimtab_database_admin_socket or omit }}"
  block:
    - name: Create the database
      community.mysql.mysql_db:
        <<: *mariadb
        name: "{{ trimtab_database_name }}"
        encoding: utf8mb4

    - name: Create the database's user
      community.mysql.mysql_user:
        <<: *mariadb
        name: "{{ trimtab_database_user }}"
        password: "{{ trimtab_database_password }}"
        host: "%"
        priv: "{{ trimtab_database_name }}.*:ALL"
        column_case_sensitive: true

- name: Create the user and the endpoints in Keystone
  trimtab_keystone:
    auth_url: "{{ trimtab_auth_url }}"
    interface: "{{ trimtab_interface }}"
    region: "{{ trimtab_region }}"
    ca_file: "{{ trimtab_ca_file }}"
    admin_user: "{{ trimtab_keystone_admin_user }}"
    admin_password: "{{ trimtab_keystone_admin_password }}"
    admin_project: "{{ trimtab_keystone_admin_project }}"
    user: "{{ trimtab_username }}"
    password: "{{ trimtab_password }}"
    project: "{{ trimtab_project }}"
    endpoints: "{{ trimtab_endpoints }}"
  when: trimtab_keystone_admin_password | string | length > 0
