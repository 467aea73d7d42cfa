- name: Find the wheel
  ansible.builtin.stat:
    path: "{{ trimtab_wheel }}"
    follow: true
    checksum_algorithm: sha256
  register: trimtab_wheel_file
  failed_when: not trimtab_wheel_file.stat.exists
  delegate_to: localhost
  become: false
  run_once: true

- name: Create the system user
  ansible.builtin.user:
    name: "{{ trimtab_user }}"
    system: true
    home: /var/lib/trimtab
    create_home: false
    shell: /usr/sbin/nologin
  when: trimtab_manage_user | bool

- name: Create the folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: ["{{ trimtab_venv }}", "{{ trimtab_etc }}", "{{ trimtab_units }}"]

- name: Copy the wheel
  ansible.builtin.copy:
    src: "{{ trimtab_wheel }}"
    dest: "{{ trimtab_venv }}/"
    mode: "0644"

- name: Look for a finished install
  ansible.builtin.stat:
    path: "{{ trimtab_venv }}/bin/trimtab"
  register: trimtab_program

- name: Install trimtab in a virtual environment
  ansible.builtin.pip:
    name: "trimtab[server,redfish] @ file://{{ trimtab_venv }}/{{ trimtab_wheel | basename }}"
    virtualenv: "{{ trimtab_venv }}"
    virtualenv_command: "{{ trimtab_python }} -m venv"
    extra_args: "{{ trimtab_pip_args }}"
    umask: "0022"
  when: not trimtab_program.stat.exists
