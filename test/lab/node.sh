# shellcheck shell=bash
# The lab's first process: it seals the namespaces, then runs the control plane and the node.
NODE_IP=10.200.0.1
# For the daemons that carry an endpoint's removal to the gateway. On a busy machine, starting other pods would hold
# that up for longer than a terminating pod serves.
URGENT=(nice -n -10)

daemon() { local name=$1; shift; "$@" >"$LAB_STATE/log/$name.log" 2>&1 9>&- & }

seal() {
  hostname lab
  ip link set lo up
  ip link add cni0 type bridge
  ip addr add $NODE_IP/16 dev cni0
  ip link set cni0 up promisc on
  ip route add default dev cni0
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
  for dir in /run /var/log /var/lib/cni /opt/containerd; do mkdir -p $dir; mount -t tmpfs tmpfs $dir; done
  # The kubelet sets these machine-wide. Give it files that already hold what it wants.
  for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local file=/run/sysctl-$(basename "${pair%=*}")
    echo "${pair#*=}" >"$file"
    [ ! -e "/proc/sys/${pair%=*}" ] || mount --bind "$file" "/proc/sys/${pair%=*}"
  done
  # Remount cgroups so that the pods' groups nest under the caller's.
  if [ "$(stat -fc %T /sys/fs/cgroup)" = tmpfs ]; then
    local mounts; mounts=$(awk '$3=="cgroup"{sub(/^rw,(relatime,)?/,"",$4); print $2, $4}' /proc/self/mounts)
    umount -R /sys/fs/cgroup; mount -t tmpfs tmpfs /sys/fs/cgroup
    while read -r dir options; do mkdir -p "$dir"; mount -t cgroup -o "$options" cgroup "$dir"; done <<<"$mounts"
  fi
  mount --make-rshared /
}

configure() {
  kubeadm init phase certs all --cert-dir "$LAB_STATE/pki" --apiserver-advertise-address $NODE_IP --kubernetes-version "$KUBERNETES_VERSION"
  kubeadm init phase kubeconfig super-admin --cert-dir "$LAB_STATE/pki" --kubeconfig-dir "$LAB_STATE" \
    --apiserver-advertise-address $NODE_IP --kubernetes-version "$KUBERNETES_VERSION"
  mv "$LAB_STATE/super-admin.conf" "$KUBECONFIG"
  mkdir -p "$LAB_STATE/cni"
  cat >"$LAB_STATE/cni/10-lab.conflist" <<EOF
{"cniVersion":"1.0.0","name":"lab","plugins":[{"type":"bridge","bridge":"cni0","ipam":{"type":"host-local",
 "ranges":[[{"subnet":"10.200.0.0/16","rangeStart":"10.200.1.1","gateway":"$NODE_IP"}]],"routes":[{"dst":"0.0.0.0/0","gw":"$NODE_IP"}]}}]}
EOF
  cat >"$LAB_STATE/containerd.toml" <<EOF
version = 2
root = "$LAB_STATE/containerd"
state = "/run/containerd"
[grpc]
address = "$LAB_STATE/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.local/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
# crun starts a container in a fraction of runc's CPU time.
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "crun"}
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$LAB_STATE/cni"
EOF
  cat >"$LAB_STATE/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$LAB_STATE/containerd.sock
authentication: {x509: {clientCAFile: $LAB_STATE/pki/ca.crt}}
cgroupDriver: cgroupfs
failSwapOn: false
eventRecordQPS: 1
eventBurst: 1
maxPods: 250
kubeAPIQPS: 200
kubeAPIBurst: 400
serializeImagePulls: false
# The default watch has one second to sync. On a busy machine that is a CreateContainerConfigError, on which Tekton ends the run.
configMapAndSecretChangeDetectionStrategy: Get
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
localStorageCapacityIsolation: false
resolvConf: ""
# Each update in place doubles a pod's back-off, and some tests make many.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 10s}
volumePluginDir: $LAB_STATE/volume-plugins
EOF
}

# A script, so that a test can start a second API server on the same data.
write_apiserver() {
  local pki=$LAB_STATE/pki
  cat >"$LAB_STATE/apiserver" <<EOF
#!/bin/sh
exec "$KUBERNETES_DIR/bin/kube-apiserver" --etcd-servers http://127.0.0.1:2379 --advertise-address $NODE_IP \
  --service-cluster-ip-range 10.96.0.0/16 --authorization-mode Node,RBAC --allow-privileged --enable-priority-and-fairness=false \
  --client-ca-file "$pki/ca.crt" --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
  --service-account-key-file "$pki/sa.pub" --service-account-signing-key-file "$pki/sa.key" \
  --service-account-issuer https://kubernetes.default.svc --enable-aggregator-routing \
  --kubelet-client-certificate "$pki/apiserver-kubelet-client.crt" --kubelet-client-key "$pki/apiserver-kubelet-client.key" \
  --kubelet-preferred-address-types InternalIP "\$@"
EOF
  chmod +x "$LAB_STATE/apiserver"
}

boot() {
  export KUBECONFIG=$LAB_STATE/admin.conf
  seal
  configure
  write_apiserver
  local pki=$LAB_STATE/pki
  daemon containerd containerd -c "$LAB_STATE/containerd.toml"
  daemon etcd "${URGENT[@]}" "$(go_tool_dir etcd)/etcd" --data-dir /run/etcd --log-level warn
  daemon apiserver "${URGENT[@]}" "$LAB_STATE/apiserver"
  await kubectl get --raw /readyz
  kubectl create clusterrolebinding apiserver-kubelet --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client
  daemon controllers "${URGENT[@]}" kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file "$pki/ca.crt" --service-account-private-key-file "$pki/sa.key" --kube-api-qps 200 --kube-api-burst 400 \
    --flex-volume-plugin-dir "$LAB_STATE/volume-plugins"
  daemon scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400
  daemon kubelet kubelet --config "$LAB_STATE/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$LAB_STATE/kubelet" \
    --cert-dir "$LAB_STATE/kubelet/pki" --node-ip $NODE_IP --housekeeping-interval 60s
  daemon proxy kube-proxy --kubeconfig "$KUBECONFIG" --conntrack-max-per-core 0 --oom-score-adj 0 --cluster-cidr 10.200.0.0/16
  while :; do wait; sleep 1; done
}
