# The `ansible` package has it. With ansible-core alone, run `ansible-galaxy collection install -r` on this file.
collections:
  - name: community.mysql
