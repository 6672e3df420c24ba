apiVersion: v2
name: askfirst-inbox
description: The central inbox for a fleet of askfirst sidecars on PostgreSQL
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
