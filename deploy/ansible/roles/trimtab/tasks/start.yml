- name: Find the release that is in use
  ansible.builtin.stat:
    path: "{{ trimtab_home }}/bin"
  register: trimtab_link

# No instance of the old release may run while the tables change.
- name: Stop the old release
  ansible.builtin.systemd_service:
    name: trimtab
    state: stopped
  when:
    - trimtab_manage_service | bool
    - trimtab_link.stat.islnk | default(false)
    - trimtab_link.stat.lnk_target != trimtab_venv ~ '/bin'
  any_errors_fatal: true

- name: Use the new release
  ansible.builtin.file:
    src: "{{ trimtab_venv }}/bin"
    dest: "{{ trimtab_home }}/bin"
    state: link
    follow: false
  notify: Restart trimtab

- name: Create or upgrade the tables
  ansible.builtin.command:
    argv: ["{{ trimtab_home }}/bin/trimtab", db, upgrade, --config, "{{ trimtab_etc }}/trimtab.conf"]
  register: trimtab_upgrade
  changed_when: "'The tables were changed' in trimtab_upgrade.stdout"
  run_once: true

- name: Restart after a change
  ansible.builtin.meta: flush_handlers

- name: Start the service, now and at boot
  ansible.builtin.systemd_service:
    name: trimtab
    state: started
    enabled: true
  when: trimtab_manage_service | bool
