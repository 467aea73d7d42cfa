# docs/production.md shows how to install this chart.

image:
  # No image is published. Build one from the Containerfile, and push it to your registry.
  repository: localhost/trimtab
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs config.coordination.backend_url.
replicas: 1

# A Secret that you create. Each of its keys is an OS_SECTION__OPTION variable. It needs
# OS_DATABASE__CONNECTION, OS_KEYSTONE_AUTHTOKEN__PASSWORD and OS_SERVICE_CREDENTIALS__PASSWORD.
secretName: trimtab

# The sections and options of trimtab.conf. They go into a ConfigMap, so give no password here.
config:
  api:
    host: 0.0.0.0
    port: 9322
  keystone_authtoken: &login
    auth_type: password
    auth_url: http://keystone-api:5000/v3
    username: trimtab
    project_name: service
    user_domain_name: Default
    project_domain_name: Default
    interface: internal
  service_credentials: *login
  coordination:
    # For example, etcd3+http://etcd:2379
    backend_url: ""

service:
  type: ClusterIP
  port: 9322

# It needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 60s
  labels: {}

# For other files, such as a CA or the scheduler's nova.conf.
extraVolumes: []
extraVolumeMounts: []

resources:
  requests:
    cpu: 500m
    memory: 1Gi
nodeSelector: {}
tolerations: []
