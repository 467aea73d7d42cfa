- name: Check that the required variables are set
  ansible.builtin.assert:
    that: lookup('ansible.builtin.vars', item) | string | length > 0
    fail_msg: "Set {{ item }}."
    quiet: true
  loop:
    - trimtab_wheel
    - trimtab_auth_url
    - trimtab_password
    - trimtab_database_host
    - trimtab_database_password

- name: Check that several hosts can find each other
  ansible.builtin.assert:
    that: ansible_play_hosts_all | length == 1 or trimtab_coordination_url | length > 0
    fail_msg: Several hosts need etcd. Set trimtab_coordination_url.
    quiet: true

- name: Install
  ansible.builtin.import_tasks: install.yml

- name: Register
  ansible.builtin.import_tasks: register.yml
  run_once: true
  vars:
    # trimtab's own environment has keystoneauth and PyMySQL.
    ansible_python_interpreter: "{{ trimtab_venv }}/bin/python"

- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Start
  ansible.builtin.import_tasks: start.yml
