apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# The guest has neither systemd nor iptables.
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
# The kubelet's port is not forwarded out of the guest.
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }
# How soon an edited ConfigMap reaches its volume. The default is a minute.
syncFrequency: 10s
