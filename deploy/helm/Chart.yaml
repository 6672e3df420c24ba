apiVersion: v2
name: askfirst-inbox
description: The central inbox for a fleet of askfirst sidecars on PostgreSQL
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
