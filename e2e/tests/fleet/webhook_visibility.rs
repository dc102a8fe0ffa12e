//! Kueue's visibility API, through the API server's aggregation.

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetq_client::Api;
use fleetq_lab::{Job, Process, Queue, Tenant, User, eventually, kueue_object};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::harness::{shared, standard};
use crate::webhook_upkeep::trusted;

const GROUP: &str = "visibility.kueue.x-k8s.io";

pub(crate) fn api_services(t: &Tenant<'_>) -> Api {
    t.client().api::<APIService>(None)
}

async fn summary(t: &Tenant<'_>, user: User, queue: &str, query: &str) -> Result<Value> {
    let path = format!("/apis/{GROUP}/{queue}/pendingworkloads{query}");
    let output = t.manager().kubectl_as(user, &["get", "--raw", &path], "").await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Each as its job's name, its position in the ClusterQueue and that in its LocalQueue. `queue` starts with the version.
pub(crate) async fn pending(t: &Tenant<'_>, user: User, queue: &str, query: &str) -> Result<Vec<String>> {
    let place = |item: &Value| {
        let job = item["metadata"]["ownerReferences"][0]["name"].as_str().unwrap_or_default();
        format!("{job} {} {}", item["positionInClusterQueue"], item["positionInLocalQueue"])
    };
    Ok(summary(t, user, queue, query).await?["items"].as_array().unwrap().iter().map(place).collect())
}

/// Asks one replica for a ClusterQueue's line, and names `user` in the headers as the front proxy does.
pub(crate) async fn ask_replica(t: &Tenant<'_>, replica: &Process, is_proxy: bool, user: User) -> Result<Value> {
    let bundle = BASE64_STANDARD.decode(trusted(t).await?.as_str().unwrap_or_default())?;
    let mut config = kube::Config::new(t.manager().webhook_url(replica)?.parse()?);
    config.root_cert = Some(CertificateDer::pem_slice_iter(&bundle).flatten().map(|it| it.to_vec()).collect());
    config.default_retry = false;
    if is_proxy {
        let (certificate, key) = t.manager().front_proxy();
        config.auth_info.client_certificate = Some(certificate.display().to_string());
        config.auth_info.client_key = Some(key.display().to_string());
    }
    let request = http::Request::get(format!("/apis/{GROUP}/v1beta2/clusterqueues/{}/pendingworkloads", t.name("q")))
        .header("X-Remote-User", user.name())
        .header("X-Remote-Group", if user == User::Admin { "system:masters" } else { "unprivileged" });
    Ok(kube::Client::try_from(config)?.request(request.body(Vec::new())?).await?)
}

fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, expected: &str) {
    let message = format!("{:#}", outcome.expect_err("it is refused"));
    assert!(message.contains(expected), "{message}");
}

#[test]
fn pending_workloads_show_in_the_order_in_which_they_start_to_those_who_may_see_them() {
    shared(standard(), async |t| {
        t.nodes(&[1]).await?;
        t.queue(Queue::new("q", 8)).await?;
        t.create(kueue_object("LocalQueue", "side", json!({"clusterQueue": t.name("q")}))).await?;
        t.create(json!({"kind": "WorkloadPriorityClass", "metadata": {"name": t.name("high")}, "value": 5})).await?;
        t.create(Job::new("running", "q").gpus(8)).await?;
        t.wait_running("running", 1).await?;
        // Within one second, and against the order of their names.
        for job in [Job::new("z", "q"), Job::new("y", "side"), Job::new("x", "side").priority(&t.name("high"))] {
            t.create(job.gpus(8)).await?;
        }
        let whole = format!("v1beta2/clusterqueues/{}", t.name("q"));
        let side = format!("v1beta1/namespaces/{}/localqueues/side", t.namespace());
        let line = async || pending(t, User::Admin, &whole, "").await;
        eventually("all three wait", line, |line| *line == ["x 0 0", "z 1 0", "y 2 1"]).await?;
        assert_eq!(pending(t, User::Admin, &whole, "?offset=1&limit=1").await?, ["z 1 0"]);
        assert_eq!(pending(t, User::Admin, &side, "?offset=1").await?, ["y 2 1"]);

        let (shown, workload) = (summary(t, User::Admin, &side, "?limit=1").await?, t.workload("x").await?);
        let (stored, job) = (&workload["metadata"], t.get("Job", "x").await?);
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "x", "uid": job["metadata"]["uid"]});
        let metadata = json!({
            "name": stored["name"], "namespace": t.namespace(), "creationTimestamp": stored["creationTimestamp"],
            "ownerReferences": [owner],
        });
        let item = json!({
            "metadata": metadata, "priority": 5, "localQueueName": "side",
            "positionInClusterQueue": 0, "positionInLocalQueue": 0,
        });
        let version = format!("{GROUP}/v1beta1");
        assert_eq!(
            shown,
            json!({"apiVersion": version, "kind": "PendingWorkloadsSummary", "metadata": {}, "items": [item]})
        );
        assert_fails(summary(t, User::Admin, &format!("{whole}-not"), "").await, "(NotFound)");
        assert_fails(summary(t, User::Admin, &whole, "?limit=many").await, "(BadRequest)");

        assert_fails(summary(t, User::Guest, &side, "").await, "(Forbidden)");
        let rule = json!({"apiGroups": [GROUP], "resources": ["localqueues/pendingworkloads"], "verbs": ["get"]});
        t.create(json!({"kind": "Role", "metadata": {"name": "viewer"}, "rules": [rule]})).await?;
        let (viewer, guest) = (json!({"kind": "Role", "name": "viewer"}), json!({"kind": "User", "name": "guest"}));
        t.create(
            json!({"kind": "RoleBinding", "metadata": {"name": "viewer"}, "roleRef": viewer, "subjects": [guest]}),
        )
        .await?;
        let own = async || pending(t, User::Guest, &side, "").await;
        eventually("the guest sees its LocalQueue", own, |line| *line == ["x 0 0", "y 2 1"]).await?;
        assert_fails(summary(t, User::Guest, &whole, "").await, "(Forbidden)");

        let manager = t.manager().fleetq();
        assert_fails(ask_replica(t, manager, false, User::Admin).await, "only the API server's front proxy");
        assert_fails(ask_replica(t, manager, true, User::Guest).await, "may not get clusterqueues/pendingworkloads");

        let discovered = t.manager().kubectl_as(User::Admin, &["api-resources"], "").await?;
        assert_eq!(String::from_utf8(discovered.stderr)?, "");
        assert!(t.manager().kubectl(&["get", "clusterqueue", &t.name("q")]).await?.contains("PENDING WORKLOADS"));
        t.create(json!({"kind": "Namespace", "metadata": {"name": t.name("doomed")}})).await?;
        t.delete("Namespace", &t.name("doomed")).await?;

        for (ends, starts) in [("running", "x"), ("x", "z")] {
            t.end(ends, 0);
            t.wait_running(starts, 1).await?;
        }
        assert_eq!(line().await?, ["y 0 0"]);
        t.wait_gone("Namespace", &t.name("doomed")).await
    });
}
