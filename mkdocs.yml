# The manual as a site: `mkdocs build` writes it to build/site, and `mkdocs serve` shows it.
site_name: trimtab
site_description: A resource scheduler (DRS) for OpenStack
site_dir: build/site
use_directory_urls: false # So that the site also opens from a folder.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: "*.py"
not_in_nav: /repository/
hooks: [tools/manual_links.py]
theme:
  name: readthedocs
  highlightjs: false # It would be loaded from another site.
extra_css: [site.css]
markdown_extensions:
  - sane_lists
  - pymdownx.superfences # For code in the steps of a list.

nav:
  - index.md
  - Tutorial:
      - tutorial.md
  - How-to guides:
      - installing.md
      - production.md
      - choosing-thresholds.md
      - patch-night.md
      - dead-host.md
      - no-valid-host.md
      - alerting.md
      - leaving-watcher.md
      - top.md
      - history.md
      - capacity.md
      - power.md
      - custom-metrics.md
      - sharing.md
      - extending.md
  - Reference:
      - commands.md
      - configuration.md
      - Strategies:
          - strategies/README.md
          - strategies/workload_balance.md
          - strategies/workload_stabilization.md
          - strategies/noisy_neighbor.md
          - strategies/host_maintenance.md
          - strategies/zone_migration.md
          - strategies/policy_repair.md
          - strategies/defragment.md
          - strategies/basic.md
          - strategies/vm_workload_consolidation.md
          - strategies/node_resource_consolidation.md
          - strategies/saving_energy.md
          - strategies/actuator.md
          - strategies/dummy.md
      - applying.md
      - service.md
      - automation.md
      - dashboard.md
      - filters.md
      - metrics.md
      - reading-a-cloud.md
      - replay.md
      - reports.md
      - sandbox.md
      - tenant-terms.md
      - formats.md
      - limits.md
      - coming-from-watcher.md
      - benchmarks.md
  - Concepts:
      - host-grouping.md
      - failover.md
      - failure-domains.md
      - numa.md
      - forecast.md
      - unblocking.md
      - architecture.md
      - search-engine.md
