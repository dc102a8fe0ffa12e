//! `kubectl fleetq join`, `cordon`, `drain`, `uncordon` and `doctor`.

use fleetq_lab::{FLEET_CONFIG, Job, Queue, SYSTEM_NAMESPACE, kueue_object};
use serde_json::json;

use super::super::{only_on, start, wait_rerun};
use super::wait_printed;
use crate::harness::{exclusive, standard};
use crate::plugin::fleetq;

#[test]
fn a_worker_joins_with_few_rights_and_is_cordoned_drained_and_examined() {
    exclusive(standard(), async |t| {
        let (first, second, system) = (t.worker(0), t.worker(1), t.in_namespace(SYSTEM_NAMESPACE));
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 16)).await?;
        t.patch("MultiKueueConfig", FLEET_CONFIG, json!({"spec": {"clusters": ["worker1"]}})).await?;
        t.delete("MultiKueueCluster", "worker2").await?;

        // The lab's binding has the name that `join` uses, and is for a user.
        let mut binding = second.get("ClusterRoleBinding", "fleetq-dispatcher").await?;
        second.delete("ClusterRoleBinding", "fleetq-dispatcher").await?;
        binding["metadata"] = json!({"name": t.name("dispatcher")});
        second.create(binding).await?;
        let join = format!(
            "join worker2 --kubeconfig {} --worker-context worker2 --config {FLEET_CONFIG}",
            t.fleet().kubeconfig().display()
        );
        for join in [format!("{join} --label zone=b"), join.clone()] {
            assert_eq!(fleetq(t, &join).await?.cleanly()?, "multikueuecluster.kueue.x-k8s.io/worker2 joined\n");
        }
        for slip in [join.replace("join worker2", "join worker1"), join.replace("context worker2", "context worker1")] {
            fleetq(t, &slip).await?.assert_fails(1, "or add --replace");
        }
        let role = second.get("ClusterRole", "fleetq-dispatcher").await?;
        assert_eq!(role["rules"], json!(kubectl_fleetq::workers::join::rules(true)), "the chart's role is the same");
        let run = start(t, Job::new("tied", "q").cluster_selector("zone=b")).await?;
        assert_eq!(run.cluster, "worker2");
        wait_printed(t, "logs tied -n ~", &["started on worker2"]).await?;

        assert!(fleetq(t, "cordon worker2").await?.cleanly()?.ends_with("worker2 cordoned\n"));
        wait_printed(t, "clusters", &["worker2 Active,Cordoned 1 "]).await?;
        let moving = start(t, Job::new("moving", "q")).await?;
        assert_eq!((&*moving.cluster, t.running("tied").len()), ("worker1", 1));
        fleetq(t, "uncordon worker2").await?.cleanly()?;
        let drained = fleetq(t, "drain worker1 --timeout 1m").await?;
        assert!(drained.out.ends_with("worker1 drained\n") && !t.runs("moving")[0].is_running(), "{drained:?}");
        assert_eq!(wait_rerun(t, &moving).await?.cluster, "worker2");
        assert!(fleetq(t, "cordon worker1").await?.cleanly()?.ends_with("by a drain\n"));
        t.create(only_on(first, Job::new("held", "q"))).await?;
        wait_printed(t, "explain held -n ~", &["it is cordoned", "kubectl fleetq uncordon worker1"]).await?;
        fleetq(t, "uncordon worker1").await?.cleanly()?;
        t.wait_running("held", 1).await?;

        let lonely = t.in_namespace(&t.name("lonely"));
        t.create(json!({"kind": "Namespace", "metadata": {"name": lonely.namespace()}})).await?;
        lonely.create(kueue_object("LocalQueue", "q", json!({"clusterQueue": t.name("q")}))).await?;
        t.create(kueue_object("ResourceFlavor", &t.name("h900"), json!({"nodeLabels": {"model": "h900"}}))).await?;
        t.queue(Queue::new("rare", 8).flavor(&t.name("h900"))).await?;
        system.delete("Secret", "worker2-kubeconfig").await?;
        let findings = [
            "Problem: MultiKueueCluster worker2: BadKubeConfig",
            "Problem: ResourceFlavor @h900: no node of worker1, worker2 has its labels: model=h900\nMend: correct",
            "Problem: MultiKueueCluster worker1: it lacks namespaces whose queues send jobs there: @lonely\nMend: create",
        ];
        wait_printed(t, "doctor", &findings).await?;
        fleetq(t, "doctor").await?.assert_fails(3, "Problems: ");
        let on_worker = format!("doctor --kubeconfig {} --context worker1", t.fleet().kubeconfig().display());
        fleetq(t, &on_worker).await?.assert_fails(3, "it lacks the CRDs of");

        first.restart_fleetq_with(&["--create-namespaces"]).await?;
        lonely.create(Job::new("first", "q").seconds(0)).await?;
        lonely.wait_true("Job", "first", "Complete").await?;
        lonely.delete("Job", "first").await?;
        lonely.delete("LocalQueue", "q").await?;
        t.delete("MultiKueueCluster", "worker2").await
    });
}
