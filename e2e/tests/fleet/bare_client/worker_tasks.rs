//! The one API server is both the manager's and the worker's here, and the test writes what a shim would.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_crds::fleet::{AssignmentSpec, SHIM_HEARTBEAT};
use fleetq_lab::{Link, PATIENCE, Plan, Tenant, User};
use fleetq_manager::workers::{Source, WorkerEvent, Workers};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::kubeconfig;
use super::middlebox::{Front, Passes};
use crate::harness::{exclusive, shared};

const WORKER: &str = "west";

struct Bench {
    workers: Workers,
    events: mpsc::Receiver<(Arc<str>, WorkerEvent)>,
    folder: TempDir,
}

impl Bench {
    fn new(t: &Tenant<'_>, source: Source) -> Result<Self> {
        let (folder, (sender, events)) = (TempDir::new()?, mpsc::channel(4));
        let (namespace, period) = (t.namespace().to_owned(), Duration::from_millis(200));
        let workers = Workers::new(t.client().clone(), namespace, folder.path().to_owned(), period, sender);
        workers.ensure(WORKER, source);
        Ok(Self { workers, events, folder })
    }

    /// Follows the Secret `west`, which starts out as `kubeconfig`.
    async fn with(t: &Tenant<'_>, kubeconfig: &Value) -> Result<Self> {
        store(t, WORKER, "kubeconfig", kubeconfig).await?;
        Self::new(t, Source::Secret(WORKER.to_owned()))
    }

    /// The events up to and including the first that starts with `last`. `answered` is left out unless it is awaited.
    async fn until(&mut self, last: &str) -> Result<Vec<String>> {
        let mut seen: Vec<String> = Vec::new();
        let reading = async {
            while seen.last().is_none_or(|event| !event.starts_with(last)) {
                let event = describe(self.events.recv().await.unwrap().1);
                seen.extend((event != "answered" || last == "answered").then_some(event));
            }
        };
        timeout(PATIENCE, reading).await.with_context(|| format!("no {last} after {seen:?}"))?;
        Ok(seen)
    }

    /// The next event must be `Unusable`, for this reason and with this in its message.
    async fn unusable(&mut self, reason: &str, text: &str) -> Result<()> {
        let seen = self.until(reason).await?;
        assert!(seen.len() == 1 && seen[0].contains(text), "{seen:?}");
        Ok(())
    }
}

fn describe(event: WorkerEvent) -> String {
    match event {
        WorkerEvent::Unusable { reason, message } => format!("{reason}: {message}"),
        WorkerEvent::Listed => "listed".to_owned(),
        WorkerEvent::Beat(spec) => format!("beat {}", spec.beat),
        WorkerEvent::Answered | WorkerEvent::Overheard => "answered".to_owned(),
        WorkerEvent::Assignment(assignment) => format!("+assignment {}", assignment.metadata.name.unwrap()),
        WorkerEvent::AssignmentDeleted { name } => format!("-assignment {name}"),
        WorkerEvent::Slice(slice) => format!("+slice {}", slice.metadata.name.unwrap()),
        WorkerEvent::SliceDeleted { name } => format!("-slice {name}"),
    }
}

async fn store(t: &Tenant<'_>, name: &str, key: &str, kubeconfig: &Value) -> Result<Value> {
    let data = json!({key: BASE64_STANDARD.encode(kubeconfig.to_string())});
    t.apply(json!({"kind": "Secret", "metadata": {"name": name}, "data": data})).await
}

async fn put(t: &Tenant<'_>, kind: &str, name: &str, spec: Value) -> Result<Value> {
    t.apply(json!({"kind": kind, "metadata": {"name": name}, "spec": spec})).await
}

async fn beat(t: &Tenant<'_>, beat: i64) -> Result<Value> {
    put(t, "Heartbeat", SHIM_HEARTBEAT, json!({"beat": beat})).await
}

fn direct(t: &Tenant<'_>, user: User) -> Value {
    kubeconfig(t, user, t.manager().address())
}

#[test]
fn a_cut_worker_is_unusable_once_and_comes_back_with_what_changed() {
    exclusive(Plan::bare(), async |t| {
        let link = Link::to(t.manager().address()).await?;
        beat(t, 1).await?;
        let mut bench = Bench::with(t, &kubeconfig(t, User::Dispatcher, link.address())).await?;
        assert_eq!(bench.until("listed").await?, ["listed"]);
        assert_eq!(bench.until("answered").await?, ["answered"], "a beat that was there before is no news");
        // The schema allows this number, and our type does not.
        let mut undecodable = serde_json::to_value(AssignmentSpec::default())?;
        undecodable["podSets"] =
            json!([{"name": "main", "requests": {}, "nodes": [{"name": "n", "pods": 1_u64 << 40}]}]);
        put(t, "Assignment", "undecodable", undecodable).await?;
        put(t, "Assignment", "a", serde_json::to_value(AssignmentSpec::default())?).await?;
        assert_eq!(bench.until("+").await?, ["+assignment a"]);

        link.reset();
        beat(t, 2).await?;
        assert_eq!(bench.until("beat").await?, ["beat 2"], "watches that resume are no failure");

        link.cut();
        t.delete("Assignment", "a").await?;
        put(t, "CapacitySlice", "s", json!({"nodes": []})).await?;
        beat(t, 3).await?;
        bench.unusable("ClientConnectionFailed", "does not answer").await?;
        // The next attempt fails in another way, which is the same cause.
        link.reset();
        sleep(Duration::from_millis(200)).await;
        link.heal();
        let mut seen = bench.until("listed").await?;
        seen.sort();
        assert_eq!(seen, ["+slice s", "-assignment a", "listed"]);

        t.delete("CapacitySlice", "s").await?;
        assert_eq!(bench.until("-").await?, ["-slice s"]);
        beat(t, 4).await?;
        assert_eq!(bench.until("beat").await?, ["beat 4"]);
        t.delete("Assignment", "undecodable").await?;
        t.delete("Heartbeat", SHIM_HEARTBEAT).await
    });
}

#[test]
fn a_worker_whose_watches_deliver_nothing_is_unusable_until_a_beat_gets_through() {
    exclusive(Plan::bare(), async |t| {
        let front = Front::start(t, User::Dispatcher).await?;
        let mut bench = Bench::with(t, &front.kubeconfig).await?;
        bench.until("listed").await?;
        front.passes.send_replace(Passes::Headers);
        beat(t, 1).await?;
        bench.unusable("ClientConnectionFailed", "buffering").await?;
        assert!(timeout(Duration::from_secs(1), bench.events.recv()).await.is_err());

        front.passes.send_replace(Passes::All);
        let beating = async {
            for count in 2.. {
                beat(t, count).await?;
                sleep(Duration::from_millis(200)).await;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            seen = bench.until("beat") => assert_eq!(seen?[0], "listed"),
            failed = beating => failed?,
        }
        t.delete("Heartbeat", SHIM_HEARTBEAT).await
    });
}

#[test]
fn a_worker_that_turns_watches_away_is_unusable_only_if_that_lasts() {
    shared(Plan::bare(), async |t| {
        let front = Front::start(t, User::Dispatcher).await?;
        front.turns_away.store(1, Ordering::Relaxed);
        assert_eq!(Bench::with(t, &front.kubeconfig).await?.until("listed").await?, ["listed"]);
        assert_eq!(front.turns_away.swap(usize::MAX, Ordering::Relaxed), 0);
        Bench::with(t, &front.kubeconfig).await?.unusable("ClientConnectionFailed", "answers with errors").await
    });
}

#[test]
fn a_secret_takes_effect_when_it_is_created_changed_or_deleted() {
    shared(Plan::bare(), async |t| {
        let good = direct(t, User::Dispatcher);
        let mut insecure = good.clone();
        insecure["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = true.into();
        let mut bench = Bench::new(t, Source::Secret(WORKER.to_owned()))?;
        bench.unusable("BadKubeConfig", "does not exist").await?;
        store(t, WORKER, "config", &good).await?;
        bench.unusable("BadKubeConfig", "no key `kubeconfig`").await?;

        for is_deleted in [false, true] {
            store(t, WORKER, "kubeconfig", &good).await?;
            assert_eq!(bench.until("listed").await?, ["listed"]);
            assert!(bench.workers.client(WORKER).is_some());
            if is_deleted {
                t.delete("Secret", WORKER).await?;
                bench.unusable("BadKubeConfig", "does not exist").await?;
            } else {
                store(t, WORKER, "kubeconfig", &insecure).await?;
                bench.unusable("InsecureKubeConfig", "insecure-skip-tls-verify").await?;
            }
            assert!(bench.workers.client(WORKER).is_none());
        }
        Ok(())
    });
}

#[test]
fn a_file_takes_effect_when_it_changes_and_so_does_another_source() {
    shared(Plan::bare(), async |t| {
        let mut bench = Bench::new(t, Source::Path(WORKER.to_owned()))?;
        bench.unusable("BadKubeConfig", "does not exist").await?;
        let folder = bench.folder.path().to_owned();
        let replace = |text: String| {
            std::fs::write(folder.join("next"), text)?;
            std::fs::rename(folder.join("next"), folder.join(WORKER))
        };
        replace(direct(t, User::Dispatcher).to_string())?;
        assert_eq!(bench.until("listed").await?, ["listed"]);
        replace("users: 'unfinished".to_owned())?;
        bench.unusable("BadKubeConfig", "YAML").await?;

        bench.workers.ensure(WORKER, Source::ClusterProfile(WORKER.to_owned()));
        bench.unusable("MultiKueueClusterProfileFeatureDisabled", "kubeConfig").await?;
        store(t, "other", "kubeconfig", &direct(t, User::Dispatcher)).await?;
        bench.workers.ensure(WORKER, Source::Secret("other".to_owned()));
        assert_eq!(bench.until("listed").await?, ["listed"]);
        Ok(())
    });
}

#[test]
fn each_refusal_by_the_worker_names_its_mend() {
    shared(Plan::bare(), async |t| {
        let mut bench = Bench::with(t, &direct(t, User::Guest)).await?;
        bench.unusable("Unauthorized", "grant it those rights").await?;
        // Under this prefix the real server has no kinds at all.
        let nowhere = json!(format!("https://{}/nowhere", t.manager().address()));
        for (field, value, reason, mend) in [
            ("/users/0/user/token", json!("revoked"), "Unauthorized", "renew"),
            ("/clusters/0/cluster/certificate-authority-data", json!(""), "ClientConnectionFailed", "certificate"),
            ("/clusters/0/cluster/server", nowhere, "ShimNotInstalled", "fleetq-worker-shim crds"),
        ] {
            let mut kubeconfig = direct(t, User::Manager);
            *kubeconfig.pointer_mut(field).unwrap() = value;
            store(t, WORKER, "kubeconfig", &kubeconfig).await?;
            bench.unusable(reason, mend).await?;
        }
        Ok(())
    });
}

#[test]
fn the_events_of_a_removed_worker_are_not_mistaken_for_those_of_its_successor() {
    shared(Plan::bare(), async |t| {
        let mut bench = Bench::with(t, &direct(t, User::Dispatcher)).await?;
        let (old, _) = timeout(PATIENCE, bench.events.recv()).await?.unwrap();
        assert!(bench.workers.is_current(&old));
        bench.workers.remove(WORKER);
        assert!(bench.workers.client(WORKER).is_none());
        while bench.events.try_recv().is_ok() {}

        bench.workers.ensure(WORKER, Source::Secret(WORKER.to_owned()));
        assert!(!bench.workers.is_current(&old));
        for _ in 0..3 {
            let (cluster, _) = timeout(PATIENCE, bench.events.recv()).await?.unwrap();
            assert!(bench.workers.is_current(&cluster));
        }
        Ok(())
    });
}
