//! The end-to-end tests. They are one binary, with a module for each subject, so that they can share fleets.
//!
//! A test is a plain `#[test]` that passes a [`Plan`](fleetq_lab::Plan) and an async closure to the harness:
//!
//! ```text
//! #[test]
//! fn a_job_runs_once_on_a_worker() {
//!     shared(standard(), async |t| {
//!         t.nodes(&[1]).await?;                   // on every worker, one rack of one 8-GPU node
//!         t.queue(Queue::new("q", 16)).await?;    // LocalQueue `q`, ClusterQueue `t.name("q")`
//!         t.create(Job::new("train", "q").gpus(8)).await?;
//!         t.wait_running("train", 1).await?;
//!         t.end("train", 0);
//!         t.wait_true("Job", "train", "Complete").await?;
//!         assert_eq!(t.runs("train").len(), 1);
//!         Ok(())
//!     });
//! }
//! ```
//!
//! `t` is a [`Tenant`](fleetq_lab::Tenant): a namespace, a flavor and nodes that no other test uses. Name any other
//! cluster-scoped object with `t.name(..)`. The tenant's jobs, queues and nodes are removed afterwards.
//!
//! | Call | For a test that | Afterwards the fleet is |
//! |---|---|---|
//! | `shared` | keeps to its tenant | used on, by others at the same time too |
//! | `exclusive` | kills processes, cuts links, edits the workers' registration or counts requests | restored |
//! | `destructive` | does other harm, such as deleting a CRD | thrown away |
//! | `without_fleet` | starts its own | not there |
//!
//! Only one fleet is alive at a time, and it stays until a test wants another plan. Starting one takes seconds for each
//! cluster, and the harness chooses among the next tests by name, as many as `.cargo/config.toml` gives threads. So
//! keep to `standard()`, `Plan::bare()` and `Plan::lone_worker(&[])`, use one plan throughout a module, and name
//! modules so that those with one plan are neighbours.
//!
//! A failed test prints the end of our binaries' logs, and keeps all logs in `target/tmp/logs`.

mod harness;
mod plugin;

mod bare_charts;
mod bare_client;
mod bare_crds;
mod bare_job_mirror;
mod bare_lab;
mod bare_plugin;
mod bare_pod_requests;
mod bare_v1beta1;
mod lab_bench;
mod lab_chaos;
mod lab_command;
mod lab_examples;
mod manual;
mod replicas;
mod shim;
mod webhook_conversion;
mod webhook_jobs;
mod webhook_upkeep;
mod webhook_visibility;
mod whole;
mod worker_connections;
