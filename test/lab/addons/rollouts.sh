# shellcheck shell=bash
# The Argo Rollouts controller, for every namespace. The benchmark races it, so it is built optimised, logs little, and
# is not held back by its client's rate limit.
ROLLOUTS_MODULE=github.com/argoproj/argo-rollouts

rollouts_install() {
  go -C "$LAB_DIR/tools/rollouts" mod download $ROLLOUTS_MODULE
  go_install rollouts rollouts-controller $ROLLOUTS_MODULE/cmd/rollouts-controller go_build_fast
}

rollouts_start() {
  kube apply --server-side -k "$(go -C "$LAB_DIR/tools/rollouts" list -m -f '{{.Dir}}' $ROLLOUTS_MODULE)/manifests/crds"
  await kube wait crd --all --for condition=Established
  background rollouts "$(go_tool_dir rollouts)/rollouts-controller" --leader-elect=false --loglevel warn \
    --qps 1000 --burst 2000 --metricsPort 8190 --healthzPort 8191
  await inside busybox wget -q -O - http://127.0.0.1:8191/healthz
}
