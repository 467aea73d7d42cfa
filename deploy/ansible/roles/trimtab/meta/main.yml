galaxy_info:
  author: The trimtab contributors
  description: Install trimtab's service beside Kolla-Ansible or OpenStack-Ansible
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
