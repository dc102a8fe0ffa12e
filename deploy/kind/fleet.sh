#!/usr/bin/env bash
# A manager and two workers under kind, with fleetq on each. docs/drills.md describes it.
set -euo pipefail

self=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/$(basename "${BASH_SOURCE[0]}")
root=$(cd "$(dirname "$self")/../.." && pwd)
image=fleetq:kind
workers=(worker1 worker2)
# Its own file, so that your kubeconfig and its current context stay as they are.
kubeconfig=$root/target/kind/kubeconfig

usage() {
    cat <<TEXT
Usage: $0 [COMMAND]

  (none)         up, and then every drill
  up             Make the clusters, build the image, install fleetq and register the workers
  drill [ARG..]  Run 'fleetq-lab drill' there, by default with --all
  cut WORKER     Drop every packet between the manager and ${workers[0]} or ${workers[1]}
  heal WORKER    Undo that
  down           Delete the clusters
TEXT
}

fail() {
    echo "error: $*" >&2
    exit 1
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || fail "$program is not on PATH"
    done
}

# Runs kubectl on a cluster.
on() {
    kubectl --kubeconfig "$kubeconfig" --context "kind-fleetq-$1" "${@:2}"
}

make_cluster() {
    local name=fleetq-$1 existing
    existing=$(kind get clusters)
    if grep -qx "$name" <<<"$existing"; then
        kind export kubeconfig --name "$name" --kubeconfig "$kubeconfig"
    else
        kind create cluster --name "$name" --kubeconfig "$kubeconfig" --wait 5m
    fi
    kind load docker-image "$image" --name "$name"
}

install() {
    local cluster=$1 side=$2 deployment=deployment/$3 values=("${@:4}") before
    on "$cluster" apply --server-side --force-conflicts --filename "$root/deploy/crds/$side"
    on "$cluster" wait --for condition=Established --timeout 1m --filename "$root/deploy/crds/$side"
    before=$(on "$cluster" --namespace kueue-system get "$deployment" --ignore-not-found --output name)
    helm upgrade --install "fleetq-$side" "$root/deploy/charts/fleetq-$side" \
        --kubeconfig "$kubeconfig" --kube-context "kind-fleetq-$cluster" --namespace kueue-system --create-namespace \
        --set "image.repository=${image%:*},image.tag=${image#*:},image.pullPolicy=Never" "${values[@]}"
    on "$cluster" label --overwrite namespace kueue-system pod-security.kubernetes.io/{enforce,warn}=restricted
    if [[ -n $before ]]; then
        # The image is new, though its name is not.
        on "$cluster" --namespace kueue-system rollout restart "$deployment"
    fi
    on "$cluster" --namespace kueue-system rollout status "$deployment" --timeout 5m
}

# Gives the manager a kubeconfig for the worker's address among the containers. The token passes through pipes only.
register() {
    local worker=$1 internal token
    internal=$(kind get kubeconfig --internal --name "fleetq-$worker")
    token=$(on "$worker" --namespace kueue-system create token fleetq-dispatcher --duration 8760h)
    printf '%s\n' \
        'apiVersion: v1' \
        'kind: Config' \
        'current-context: worker' \
        'contexts: [{name: worker, context: {cluster: worker, user: dispatcher}}]' \
        "users: [{name: dispatcher, user: {token: $token}}]" \
        'clusters:' \
        '- name: worker' \
        '  cluster:' \
        "$(grep -E '^    (server|certificate-authority-data):' <<<"$internal")" |
        on manager --namespace kueue-system create secret generic "$worker-secret" \
            --from-file kubeconfig=/dev/stdin --dry-run=client --output yaml |
        on manager apply --server-side --force-conflicts --filename -
}

up() {
    local cluster tries=1
    need docker helm kind kubectl
    mkdir -p "$(dirname "$kubeconfig")"
    docker build --tag "$image" --file "$root/deploy/Dockerfile" "$root"
    for cluster in manager "${workers[@]}"; do
        make_cluster "$cluster"
    done
    # Short, so that a failover can be watched, yet longer than a takeover.
    install manager manager fleetq-manager --set config.multiKueue.workerLostTimeout=20s
    for cluster in "${workers[@]}"; do
        install "$cluster" worker fleetq-worker-shim
        register "$cluster"
    done
    # The webhooks' Service leads to a pod only a moment after that is ready.
    until on manager apply --server-side --force-conflicts --filename "$root/deploy/examples/fleet.yaml"; do
        ((tries++ < 15)) || fail "the manager does not take deploy/examples/fleet.yaml"
        sleep 2
    done
    on manager wait --for condition=Active --timeout 2m multikueuecluster "${workers[@]}"
    printf '\nThe fleet is up. To use it:\n\n    export KUBECONFIG=%q\n' "$kubeconfig"
    printf '    kubectl --context kind-fleetq-manager get multikueueclusters\n\n'
}

drill() {
    local worker flags=(--yes --kubeconfig "$kubeconfig" --manager-context kind-fleetq-manager)
    [[ -f $kubeconfig ]] || fail "there is no fleet; run '$0 up' first"
    need docker cargo
    for worker in "${workers[@]}"; do
        flags+=(--worker-context "$worker=kind-fleetq-$worker")
    done
    # The drill's shell expands these.
    flags+=(--cut-command "\"\$KIND_FLEET\" cut \"\$1\"" --heal-command "\"\$KIND_FLEET\" heal \"\$1\"")
    KIND_FLEET=$self exec cargo run --locked --manifest-path "$root/Cargo.toml" --package fleetq-lab -- \
        drill "${flags[@]}" "${@:---all}"
}

# A pod's packets leave its node under the node's address. Yours come from the bridge's, so kubectl still gets through.
firewall() {
    local action=$1 worker=${2-} manager
    [[ $# -eq 2 && ($worker == "${workers[0]}" || $worker == "${workers[1]}") ]] ||
        fail "name one worker: ${workers[0]} or ${workers[1]}"
    need docker
    manager=$(docker inspect --format '{{.NetworkSettings.Networks.kind.IPAddress}}' fleetq-manager-control-plane)
    set_rule "$action" "$worker" INPUT --source "$manager" --jump DROP
    set_rule "$action" "$worker" OUTPUT --destination "$manager" --jump DROP
}

# Harmless to repeat. It fails unless the node can be reached, so that no cut is taken for healed.
set_rule() {
    local action=$1 iptables=(docker exec "fleetq-$2-control-plane" iptables --wait) rule=("${@:3}")
    "${iptables[@]}" --list-rules >/dev/null
    if "${iptables[@]}" --check "${rule[@]}" 2>/dev/null; then
        [[ $action == cut ]] || "${iptables[@]}" --delete "${rule[@]}"
    else
        [[ $action == heal ]] || "${iptables[@]}" --insert "${rule[@]}"
    fi
}

down() {
    local cluster
    need kind
    mkdir -p "$(dirname "$kubeconfig")"
    for cluster in manager "${workers[@]}"; do
        kind delete cluster --name "fleetq-$cluster" --kubeconfig "$kubeconfig"
    done
    rm -f "$kubeconfig"
}

case ${1-} in
    '')
        need cargo
        up
        drill
        ;;
    up | down)
        [[ $# -eq 1 ]] || fail "$1 takes no arguments"
        "$1"
        ;;
    drill) drill "${@:2}" ;;
    cut | heal) firewall "$@" ;;
    -h | --help) usage ;;
    *)
        usage >&2
        exit 2
        ;;
esac
