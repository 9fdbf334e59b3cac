# shellcheck shell=bash
# A second cluster, for waves: an API server with a prefix of its own in the lab's etcd, a controller manager, a scheduler
# and one simulated node (kwok). It has no kubelet and no gateway. Its administrator's kubeconfig is $LAB_STATE/cluster2/admin.conf.
CLUSTER2_PORT=6445

cluster2_install() { nodes_install; }

cluster2_start() {
  local config=$LAB_STATE/cluster2/admin.conf pki=$LAB_STATE/pki
  local client=(--kubeconfig "$config" --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400)
  mkdir -p "$LAB_STATE/cluster2"
  sed -E "s#(server: https://[0-9.]+):[0-9]+#\1:$CLUSTER2_PORT#" "$LAB_STATE/admin.conf" >"$config"
  background cluster2-apiserver "$LAB_STATE/apiserver" --secure-port $CLUSTER2_PORT --etcd-prefix /cluster2 \
    --etcd-compaction-interval 0 --endpoint-reconciler-type none
  await kube --kubeconfig "$config" get --raw /readyz
  background cluster2-controllers kube-controller-manager "${client[@]}" --root-ca-file "$pki/ca.crt" \
    --controllers deployment,replicaset,statefulset,endpointslice,garbagecollector,serviceaccount,namespace,nodelifecycle
  background cluster2-scheduler kube-scheduler "${client[@]}"
  kube kustomize "$(go -C "$LAB_DIR/tools/kwok" list -m -f '{{.Dir}}' "$KWOK_MODULE")/kustomize/stage/fast" >"$LAB_STATE/cluster2/kwok.yaml"
  background cluster2-kwok "$(go_tool_dir kwok)/kwok" --kubeconfig "$config" --config "$LAB_STATE/cluster2/kwok.yaml" --manage-all-nodes \
    --cidr 10.201.0.1/16 --node-lease-duration-seconds 40
  kube --kubeconfig "$config" create -f - <<YAML
apiVersion: v1
kind: Node
metadata: {name: sim-1, labels: {lab/simulated: "true"}}
status:
  allocatable: {cpu: 64, memory: 256Gi, pods: 2000}
  capacity: {cpu: 64, memory: 256Gi, pods: 2000}
YAML
  await kube --kubeconfig "$config" wait node/sim-1 --for condition=Ready --timeout 1s
  await kube --kubeconfig "$config" get serviceaccount default
}
