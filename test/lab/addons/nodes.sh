# shellcheck shell=bash
# Three simulated nodes (kwok), for DaemonSets. Only pods that tolerate lab/simulated land there, and they run nothing.
KWOK_MODULE=sigs.k8s.io/kwok

nodes_install() {
  go -C "$LAB_DIR/tools/kwok" mod download $KWOK_MODULE
  go_install kwok kwok $KWOK_MODULE/cmd/kwok
}

nodes_start() {
  local i
  kube kustomize "$(go -C "$LAB_DIR/tools/kwok" list -m -f '{{.Dir}}' $KWOK_MODULE)/kustomize/stage/fast" >"$LAB_STATE/kwok.yaml"
  background kwok "$(go_tool_dir kwok)/kwok" --config "$LAB_STATE/kwok.yaml" --manage-nodes-with-label-selector lab/simulated=true \
    --cidr 10.200.128.1/17 --node-lease-duration-seconds 40
  for i in 1 2 3; do
    cat <<YAML
---
apiVersion: v1
kind: Node
metadata: {name: sim-$i, labels: {lab/simulated: "true", kubernetes.io/hostname: sim-$i}}
spec: {taints: [{key: lab/simulated, effect: NoSchedule}]}
status:
  allocatable: {cpu: 64, memory: 256Gi, pods: 2000}
  capacity: {cpu: 64, memory: 256Gi, pods: 2000}
YAML
  done | kube create -f -
  await kube wait node -l lab/simulated --for condition=Ready --timeout 1s
}
