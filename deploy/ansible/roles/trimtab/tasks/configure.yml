- name: Copy the scheduler's nova.conf
  when: trimtab_nova_conf | length > 0
  block:
    - name: Read nova.conf
      ansible.builtin.slurp:
        src: "{{ trimtab_nova_conf }}"
      register: trimtab_nova
      delegate_to: "{{ trimtab_nova_conf_host }}"
      run_once: true
      no_log: true

    - name: Write nova.conf
      ansible.builtin.copy:
        content: "{{ trimtab_nova.content | b64decode }}"
        dest: "{{ trimtab_etc }}/nova.conf"
        group: "{{ trimtab_group }}"
        mode: "0640"
      no_log: true
      diff: false
      notify: Restart trimtab

- name: Write trimtab.conf
  ansible.builtin.template:
    src: trimtab.conf.j2
    dest: "{{ trimtab_etc }}/trimtab.conf"
    group: "{{ trimtab_group }}"
    mode: "0640"
  diff: false  # It holds passwords.
  notify: Restart trimtab

- name: Write the systemd unit
  ansible.builtin.template:
    src: trimtab.service.j2
    dest: "{{ trimtab_units }}/trimtab.service"
    mode: "0644"
  notify: Restart trimtab
