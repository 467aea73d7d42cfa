- name: Restart trimtab
  ansible.builtin.systemd_service:
    name: trimtab
    state: restarted
    daemon_reload: true
  when: trimtab_manage_service | bool
