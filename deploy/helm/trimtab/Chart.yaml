apiVersion: v2
name: trimtab
description: A resource scheduler for OpenStack, with Watcher's API
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
